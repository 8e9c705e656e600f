// What a capsule says of its launch. docs/capsules.md describes the files. The fields are encoded
// as those of the journal are, so a new one goes at the end of its list.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/types/access.h"

namespace replaycheck::capsule {

// Memory is read, compressed and shared in blocks of this size.
inline constexpr uint64_t kBlockSize = uint64_t{4} << 20U;

struct Block {
  // The number that names its file; zero for a block of zeros, which has none.
  uint32_t file = 0;
  // Of the compressed bytes.
  uint32_t checksum = 0;
  static auto Fields(auto& e) { return std::tie(e.file, e.checksum); }
};

struct Blob {
  uint64_t size = 0;
  std::vector<Block> blocks;
  static auto Fields(auto& e) { return std::tie(e.size, e.blocks); }
};

// An allocation, or a variable of the kernel's module.
struct Region {
  Address address = 0;
  MemoryKind kind = MemoryKind::kDevice;
  // Other processes can use it.
  bool shared = false;
  // The symbol of a variable. A replay has that at another address.
  std::string variable;
  Blob before;
  // The exclusive or of its contents before and after the launch.
  Blob change;
  static auto Fields(auto& e) {
    return std::tie(e.address, e.kind, e.shared, e.variable, e.before, e.change);
  }

  // The host or a peer can write it, with no work of this process.
  bool WritableFromOutside() const { return shared || HostCanWrite(kind); }
};

// A CUlaunchAttribute.
struct Attribute {
  uint32_t id = 0;
  std::string value;
  static auto Fields(auto& e) { return std::tie(e.id, e.value); }
};

struct Manifest {
  std::string symbol;
  std::string gpu;
  uint32_t sm = 0;
  Blob cubin;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;
  std::string arguments;
  std::vector<Attribute> attributes;
  std::vector<Region> regions;
  // Its code has a wait loop, which reads these words as far as they are known.
  bool waits = false;
  std::vector<MemoryAccess> polls;
  // Between two events around the launch, with any waiting.
  Time duration = 0;
  // Another stream was busy, the program went on before the kernel ended, or its graph has a
  // parallel branch. So other work may have a part in the changes.
  bool beside_others = false;
  // For a kernel that waits: what other nodes of its graph write, and work that was issued as it
  // ran.
  std::vector<MemoryAccess> writes_of_others;
  static auto Fields(auto& e) {
    return std::tie(e.symbol, e.gpu, e.sm, e.cubin, e.grid, e.block, e.shared_bytes, e.arguments,
                    e.attributes, e.regions, e.waits, e.polls, e.duration, e.beside_others,
                    e.writes_of_others);
  }
};

// Some bytes of a region, which is given by its index.
struct Span {
  uint32_t region = 0;
  uint64_t offset = 0;
  uint64_t size = 0;

  bool operator==(const Span&) const = default;
  static auto Fields(auto& e) { return std::tie(e.region, e.offset, e.size); }
};
using Spans = std::vector<Span>;

// What lets a kernel that waits run alone.
struct Answers {
  // What others wrote, and is in place from the start.
  Spans spans;
  // No such bytes free it, so its wait loops are cut to one round each.
  bool cuts_waits = false;
  static auto Fields(auto& e) { return std::tie(e.spans, e.cuts_waits); }
};

// The contents of each region.
using State = std::vector<std::string>;

// Turns a change into the later contents, or one state into its change to another. Both have one
// size.
inline void ExclusiveOr(std::string_view state, std::string& other) {
  // The compiler turns a loop of a fixed length into vector instructions.
  constexpr size_t kStep = 64;
  char* const bytes = other.data();
  const size_t size = other.size();
  size_t at = 0;
  for (std::array<char, kStep> step{}; at + kStep <= size; at += kStep) {
    for (size_t i = 0; i < kStep; ++i) step[i] = static_cast<char>(bytes[at + i] ^ state[at + i]);
    std::memcpy(&bytes[at], step.data(), kStep);
  }
  for (; at < size; ++at) bytes[at] = static_cast<char>(bytes[at] ^ state[at]);
}

}  // namespace replaycheck::capsule
