// A capsule's folder. Its manifest is written last, so a folder without one was never finished.
// A capsule that someone has sent is input: all is checked, and only numbers name its files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/capsule/manifest.h"

namespace replaycheck::capsule {

inline constexpr const char* kManifestFile = "manifest";

std::string EncodeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> DecodeManifest(std::string_view bytes);
// Wraps encoded fields in the header and the checksum that DecodeManifest asks for.
std::string Seal(std::string fields);

absl::StatusOr<Manifest> ReadManifest(const std::string& folder);
// Unpacks the block with that index into `bytes`, which has its size.
absl::Status ReadBlock(const std::string& folder, const Blob& blob, size_t index,
                       std::span<char> bytes);
absl::StatusOr<std::string> ReadBlob(const std::string& folder, const Blob& blob);

// Unset if none are stored, or they are those of another capsule. They can always be found again.
std::optional<Answers> ReadAnswers(const std::string& folder, const Manifest& manifest);
absl::Status WriteAnswers(const std::string& folder, const Manifest& manifest,
                          const Answers& answers);

// What the writers of a process share. One of them uses it at a time.
struct Workspace {
  // For one block. They are kept, as fresh memory takes longer to fault in than to compress.
  struct Buffers {
    std::string plain;
    std::string packed;
  };

  // The block files that have been written, by their checksums.
  std::map<uint32_t, std::string> written;
  std::vector<Buffers> buffers;
  // For the memory that is being saved.
  std::string part;
};

// Removes its folder at the end of its life, unless it was finished.
class Writer {
 public:
  Writer(std::string folder, Workspace& workspace)
      : folder_(std::move(folder)), workspace_(workspace) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  // Makes the folder, for its owner alone.
  absl::Status Start() const;
  // All that has been added to the blob before must be whole blocks.
  absl::Status Append(std::string_view bytes, Blob& blob);
  // Appends to the region's change, from the next part of what its memory holds now.
  absl::Status AppendChange(std::string_view now, Region& region);
  absl::Status Finish(const Manifest& manifest);

 private:
  // With `before`, it writes the exclusive or with the same blocks of that.
  absl::Status AppendBlocks(std::string_view bytes, const Blob* before, Blob& blob);
  // Several threads may call it at once.
  absl::StatusOr<Block> WriteBlock(std::string_view bytes, uint32_t file,
                                   std::string& packed) const;

  std::string folder_;
  Workspace& workspace_;
  uint32_t files_ = 0;
  bool finished_ = false;
};

}  // namespace replaycheck::capsule
