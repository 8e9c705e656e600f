#include "common/capsule/files.h"

#include <zstd.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "absl/strings/str_cat.h"
#include "common/capsule/parallel.h"
#include "common/journal/format.h"
#include "common/platform/files.h"

namespace replaycheck::capsule {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "\x89RCC\r\n\x1a\n";
constexpr uint32_t kVersion = 1;
constexpr const char* kAnswersFile = "answers";
// Of a manifest, or of the answers.
constexpr uint64_t kLargestList = uint64_t{16} << 20U;
// No address of a GPU has more bits, and no sum of such sizes overflows.
constexpr uint64_t kAddressLimit = uint64_t{1} << 57U;
constexpr size_t kAttributeSize = 64;
// The fastest: the program waits meanwhile, and floating-point data gains little from any level.
constexpr int kCompressionLevel = 1;

struct Header {
  uint32_t version = kVersion;
  uint32_t checksum = 0;
};

struct StoredAnswers {
  // The checksum of the whole manifest.
  uint32_t capsule = 0;
  Answers answers;
  static auto Fields(auto& e) { return std::tie(e.capsule, e.answers); }
};

uint32_t ChecksumOf(std::string bytes) {
  const auto size = static_cast<uint32_t>(bytes.size());
  bytes.resize((bytes.size() + journal::kWord - 1) / journal::kWord * journal::kWord);
  return journal::Checksum(size, bytes);
}

absl::Status Damaged(const std::string& what) {
  return absl::DataLossError("it is damaged: " + what);
}

template <class T>
std::string Encoded(const T& value) {
  std::string fields;
  auto put = [&](char byte) { fields += byte; };
  journal::Encode(value, put);
  return Seal(std::move(fields));
}

template <class T>
absl::StatusOr<T> Decoded(std::string_view bytes) {
  Header header;
  if (!bytes.starts_with(kMagic)) return absl::InvalidArgumentError("it is not a capsule");
  if (bytes.size() < kMagic.size() + sizeof header) return Damaged("its manifest is cut short");
  std::memcpy(&header, &bytes[kMagic.size()], sizeof header);
  bytes.remove_prefix(kMagic.size() + sizeof header);
  if (header.version != kVersion)
    return absl::UnimplementedError(
        absl::StrCat("it has format ", header.version, ", which needs a later replaycheck"));
  T value;
  if (header.checksum != ChecksumOf(std::string(bytes)) || !journal::Decode(bytes, value))
    return Damaged("its manifest fails its checksum");
  return value;
}

size_t BlocksFor(uint64_t size) { return (size + kBlockSize - 1) / kBlockSize; }

bool IsWhole(const Blob& blob) {
  return blob.size != 0 && blob.size < kAddressLimit && blob.blocks.size() == BlocksFor(blob.size);
}

bool IsWhole(const Region& region) {
  return region.address < kAddressLimit && IsWhole(region.before) && IsWhole(region.change) &&
         region.change.size == region.before.size;
}

// Asking for the size also refuses a pipe or a device in the file's place.
absl::StatusOr<std::string> ReadUpTo(uint64_t limit, const std::string& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) return absl::NotFoundError(error.message());
  if (size > limit) return absl::OutOfRangeError("it is too large");
  return platform::ReadWhole(path);
}

std::string BlockPath(const std::string& folder, uint32_t file) {
  return absl::StrCat(folder, "/", file, ".zst");
}

// `bytes` must hold zeros.
absl::Status Unpack(const std::string& folder, const Block& block, std::span<char> bytes) {
  if (block.file == 0) return absl::OkStatus();
  const absl::StatusOr<std::string> packed =
      ReadUpTo(ZSTD_compressBound(kBlockSize), BlockPath(folder, block.file));
  if (!packed.ok())
    return Damaged(absl::StrCat(block.file, ".zst cannot be read: ", packed.status().message()));
  if (ChecksumOf(*packed) != block.checksum ||
      ZSTD_decompress(bytes.data(), bytes.size(), packed->data(), packed->size()) != bytes.size())
    return Damaged(absl::StrCat(block.file, ".zst fails its checksum"));
  return absl::OkStatus();
}

// Leaves `packed` empty if all the bytes are zero.
absl::Status Pack(std::string_view bytes, std::string& packed) {
  // Each byte equals the next. One comparison is far quicker than a search.
  if (bytes.front() == '\0' && bytes.starts_with(bytes.substr(1))) return absl::OkStatus();
  packed.resize(ZSTD_compressBound(bytes.size()));
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) return absl::InternalError(ZSTD_getErrorName(size));
  packed.resize(size);
  return absl::OkStatus();
}

}  // namespace

std::string Seal(std::string fields) {
  const Header header{.checksum = ChecksumOf(fields)};
  fields.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  return fields.insert(0, kMagic);
}

std::string EncodeManifest(const Manifest& manifest) { return Encoded(manifest); }

absl::StatusOr<Manifest> DecodeManifest(std::string_view bytes) {
  absl::StatusOr<Manifest> manifest = Decoded<Manifest>(bytes);
  if (!manifest.ok()) return manifest;
  const bool whole = IsWhole(manifest->cubin) &&
                     std::ranges::all_of(manifest->regions,
                                         [](const Region& region) { return IsWhole(region); }) &&
                     std::ranges::all_of(manifest->attributes, [](const Attribute& attribute) {
                       return attribute.value.size() == kAttributeSize;
                     });
  if (!whole) return Damaged("the sizes in its manifest do not agree");
  return manifest;
}

absl::StatusOr<Manifest> ReadManifest(const std::string& folder) {
  const absl::StatusOr<std::string> bytes = ReadUpTo(kLargestList, folder + "/" + kManifestFile);
  if (!bytes.ok())
    return absl::NotFoundError(
        absl::StrCat("it is not a capsule's folder, as its manifest cannot be read: ",
                     bytes.status().message()));
  return DecodeManifest(*bytes);
}

absl::Status ReadPart(const std::string& folder, const Blob& blob, uint64_t offset, uint64_t size,
                      std::string& bytes) {
  bytes.assign(size, '\0');
  return ForEachInParallel(BlocksFor(size), [&](size_t index) {
    const uint64_t at = index * kBlockSize;
    return Unpack(folder, blob.blocks[(offset + at) / kBlockSize],
                  {&bytes[at], std::min(kBlockSize, size - at)});
  });
}

absl::StatusOr<std::string> ReadBlob(const std::string& folder, const Blob& blob) {
  std::string bytes;
  if (absl::Status status = ReadPart(folder, blob, 0, blob.size, bytes); !status.ok())
    return status;
  return bytes;
}

std::optional<Answers> ReadAnswers(const std::string& folder, const Manifest& manifest) {
  const absl::StatusOr<StoredAnswers> stored =
      Decoded<StoredAnswers>(ReadUpTo(kLargestList, folder + "/" + kAnswersFile).value_or(""));
  if (!stored.ok() || stored->capsule != ChecksumOf(Encoded(manifest))) return std::nullopt;
  const auto fits = [&](const Span& span) {
    if (span.region >= manifest.regions.size()) return false;
    const uint64_t size = manifest.regions[span.region].before.size;
    return span.offset <= size && span.size <= size - span.offset;
  };
  if (!std::ranges::all_of(stored->answers.spans, fits)) return std::nullopt;
  return stored->answers;
}

absl::Status WriteAnswers(const std::string& folder, const Manifest& manifest,
                          const Answers& answers) {
  const std::string path = folder + "/" + kAnswersFile;
  // A link of that name must not be followed.
  std::error_code error;
  fs::remove(path, error);
  if (error) return absl::PermissionDeniedError(error.message());
  return platform::WriteWhole(
      path, Encoded(StoredAnswers{.capsule = ChecksumOf(Encoded(manifest)), .answers = answers}));
}

Writer::~Writer() {
  if (std::error_code error; !finished_) fs::remove_all(folder_, error);
}

absl::Status Writer::Start() const {
  std::error_code error;
  fs::create_directory(folder_, error);
  if (!error) fs::permissions(folder_, fs::perms::owner_all, error);
  return error ? absl::UnavailableError(error.message()) : absl::OkStatus();
}

absl::StatusOr<Block> Writer::WriteBlock(const std::string& packed) {
  if (packed.empty()) return Block();
  const Block block{.file = ++files_, .checksum = ChecksumOf(packed)};
  const std::string path = BlockPath(folder_, block.file);
  // With a hard link, each capsule stays whole when another is moved or removed.
  std::string& earlier = written_[block.checksum];
  if (!earlier.empty() && platform::ReadWhole(earlier).value_or("") == packed) {
    std::error_code error;
    fs::create_hard_link(earlier, path, error);
    if (!error) return block;
  }
  earlier = path;
  if (absl::Status status = platform::WriteWhole(path, packed); !status.ok()) return status;
  return block;
}

absl::Status Writer::Append(std::string_view bytes, Blob& blob) {
  std::vector<std::string> packed(BlocksFor(bytes.size()));
  absl::Status status = ForEachInParallel(packed.size(), [&](size_t index) {
    return Pack(bytes.substr(index * kBlockSize, kBlockSize), packed[index]);
  });
  if (!status.ok()) return status;
  for (const std::string& each : packed) {
    const absl::StatusOr<Block> block = WriteBlock(each);
    if (!block.ok()) return block.status();
    blob.blocks.push_back(*block);
  }
  blob.size += bytes.size();
  return absl::OkStatus();
}

absl::Status Writer::Finish(const Manifest& manifest) {
  absl::Status status =
      platform::WriteWhole(folder_ + "/" + kManifestFile, EncodeManifest(manifest));
  finished_ = status.ok();
  return status;
}

}  // namespace replaycheck::capsule
