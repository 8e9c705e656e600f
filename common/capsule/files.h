// A capsule's folder. Its manifest is written last, so a folder without one was never finished.
// A capsule that someone has sent is input: all is checked, and only numbers name its files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/capsule/manifest.h"

namespace replaycheck::capsule {

inline constexpr const char* kManifestFile = "manifest";

std::string EncodeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> DecodeManifest(std::string_view bytes);
// Wraps encoded fields in the header and the checksum that DecodeManifest asks for.
std::string Seal(std::string fields);

absl::StatusOr<Manifest> ReadManifest(const std::string& folder);
// The part starts at a block's start, and ends at a block's end.
absl::Status ReadPart(const std::string& folder, const Blob& blob, uint64_t offset, uint64_t size,
                      std::string& bytes);
absl::StatusOr<std::string> ReadBlob(const std::string& folder, const Blob& blob);

// Unset if none are stored, or they are those of another capsule. They can always be found again.
std::optional<Answers> ReadAnswers(const std::string& folder, const Manifest& manifest);
absl::Status WriteAnswers(const std::string& folder, const Manifest& manifest,
                          const Answers& answers);

// The block files that a process has written, by their checksums.
using WrittenBlocks = std::map<uint32_t, std::string>;

// Removes its folder at the end of its life, unless it was finished.
class Writer {
 public:
  Writer(std::string folder, WrittenBlocks& written)
      : folder_(std::move(folder)), written_(written) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  const std::string& folder() const { return folder_; }

  // Makes the folder, for its owner alone.
  absl::Status Start() const;
  // All that has been added to the blob before must be whole blocks.
  absl::Status Append(std::string_view bytes, Blob& blob);
  absl::Status Finish(const Manifest& manifest);

 private:
  absl::StatusOr<Block> WriteBlock(const std::string& packed);

  std::string folder_;
  WrittenBlocks& written_;
  uint32_t files_ = 0;
  bool finished_ = false;
};

}  // namespace replaycheck::capsule
