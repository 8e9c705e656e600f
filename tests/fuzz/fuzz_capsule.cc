// Any bytes as a capsule's manifest, and as its fields behind a right checksum.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "common/capsule/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace capsule = replaycheck::capsule;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (const std::string& file : {bytes, capsule::Seal(bytes)}) {
    const absl::StatusOr<capsule::Manifest> manifest = capsule::DecodeManifest(file);
    if (!manifest.ok()) continue;
    if (!capsule::DecodeManifest(capsule::EncodeManifest(*manifest)).ok()) std::abort();
    // The last block of a blob is the one whose size is worked out.
    for (const capsule::Region& region : manifest->regions) {
      const uint64_t offset = (region.before.blocks.size() - 1) * capsule::kBlockSize;
      const uint64_t rest = region.before.size - offset;
      if (rest == 0 || rest > capsule::kBlockSize) std::abort();
      std::string block(rest, '\0');
      capsule::ReadBlock("none", region.change, offset / capsule::kBlockSize, block).IgnoreError();
    }
  }
  return 0;
}
