#include "common/capsule/files.h"

#include <zstd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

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

uint32_t ChecksumOf(std::string_view bytes) {
  return journal::Checksum(static_cast<uint32_t>(bytes.size()), bytes);
}

absl::Status Damaged(const std::string& what) {
  return absl::DataLossError("it is damaged: " + what);
}

template <class T>
std::string Encoded(const T& value) {
  return Seal(journal::Encode(value));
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
  if (header.checksum != ChecksumOf(bytes) || !journal::Decode(bytes, value))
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

bool IsAllZeros(std::string_view bytes) {
  // Each byte equals the next. One comparison is far quicker than a search.
  return bytes.front() == '\0' && bytes.starts_with(bytes.substr(1));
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

absl::Status ReadBlock(const std::string& folder, const Blob& blob, size_t index,
                       std::span<char> bytes) {
  const Block& block = blob.blocks[index];
  if (block.file == 0) {
    std::ranges::fill(bytes, '\0');
    return absl::OkStatus();
  }
  const absl::StatusOr<std::string> packed =
      ReadUpTo(ZSTD_compressBound(kBlockSize), BlockPath(folder, block.file));
  if (!packed.ok())
    return Damaged(absl::StrCat(block.file, ".zst cannot be read: ", packed.status().message()));
  if (ChecksumOf(*packed) != block.checksum ||
      ZSTD_decompress(bytes.data(), bytes.size(), packed->data(), packed->size()) != bytes.size())
    return Damaged(absl::StrCat(block.file, ".zst fails its checksum"));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadBlob(const std::string& folder, const Blob& blob) {
  std::string bytes(blob.size, '\0');
  absl::Status status = ForEachInParallel(blob.blocks.size(), [&](size_t index) {
    const uint64_t at = index * kBlockSize;
    return ReadBlock(folder, blob, index, {&bytes[at], std::min(kBlockSize, blob.size - at)});
  });
  if (!status.ok()) return status;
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

absl::StatusOr<Block> Writer::WriteBlock(std::string_view bytes, uint32_t file,
                                         std::string& packed) const {
  if (IsAllZeros(bytes)) return Block();
  packed.resize(std::max(packed.size(), ZSTD_compressBound(bytes.size())));
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) return absl::InternalError(ZSTD_getErrorName(size));
  const std::string_view frame(packed.data(), size);
  const Block block{.file = file, .checksum = ChecksumOf(frame)};
  const std::string path = BlockPath(folder_, file);
  // With a hard link, each capsule stays whole when another is moved or removed.
  const auto earlier = std::as_const(workspace_.written).find(block.checksum);
  if (earlier != workspace_.written.end() &&
      platform::ReadWhole(earlier->second).value_or("") == frame) {
    std::error_code error;
    fs::create_hard_link(earlier->second, path, error);
    if (!error) return block;
  }
  if (absl::Status status = platform::WriteWhole(path, frame); !status.ok()) return status;
  return block;
}

absl::Status Writer::AppendBlocks(std::string_view bytes, const Blob* before, Blob& blob) {
  std::vector<Block> blocks(BlocksFor(bytes.size()));
  workspace_.buffers.resize(kBlocksAtOnce);
  absl::Status status = ForEachInParallel(blocks.size(), [&](size_t index) {
    auto& [plain, packed] = workspace_.buffers[index % kBlocksAtOnce];
    std::string_view part = bytes.substr(index * kBlockSize, kBlockSize);
    if (before != nullptr) {
      plain.resize(part.size());
      absl::Status read = ReadBlock(folder_, *before, blob.blocks.size() + index, plain);
      if (!read.ok()) return read;
      ExclusiveOr(part, plain);
      part = plain;
    }
    const absl::StatusOr<Block> block = WriteBlock(part, files_ + index + 1, packed);
    blocks[index] = block.value_or(Block());
    return block.status();
  });
  if (!status.ok()) return status;
  for (const Block& block : blocks) {
    if (block.file != 0) workspace_.written[block.checksum] = BlockPath(folder_, block.file);
    files_ = std::max(files_, block.file);
    blob.blocks.push_back(block);
  }
  blob.size += bytes.size();
  return absl::OkStatus();
}

absl::Status Writer::Append(std::string_view bytes, Blob& blob) {
  return AppendBlocks(bytes, nullptr, blob);
}

absl::Status Writer::AppendChange(std::string_view now, Region& region) {
  return AppendBlocks(now, &region.before, region.change);
}

absl::Status Writer::Finish(const Manifest& manifest) {
  absl::Status status =
      platform::WriteWhole(folder_ + "/" + kManifestFile, EncodeManifest(manifest));
  finished_ = status.ok();
  return status;
}

}  // namespace replaycheck::capsule
