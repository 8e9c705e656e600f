// What the kernel says of the mappings in this process's address space.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace replaycheck::platform {

struct Mapping {
  bool shared = false;
  std::string device;
  std::string inode;
  // Empty if no file is behind it.
  std::string path;
};

// Unset if the address is in none.
std::optional<Mapping> MappingAt(uint64_t address);

}  // namespace replaycheck::platform
