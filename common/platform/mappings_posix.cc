#include "common/platform/mappings_posix.h"

#include <fstream>
#include <sstream>

namespace replaycheck::platform {

std::optional<Mapping> MappingAt(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uint64_t start = 0;
    uint64_t end = 0;
    char dash = 0;
    std::string rights;
    std::string offset;
    Mapping mapping;
    std::istringstream(line) >> std::hex >> start >> dash >> end >> rights >> offset >>
        mapping.device >> mapping.inode;
    if (address < start || address >= end) continue;
    mapping.shared = rights.ends_with('s');
    if (const size_t path = line.find('/'); path != std::string::npos)
      mapping.path = line.substr(path);
    return mapping;
  }
  return std::nullopt;
}

}  // namespace replaycheck::platform
