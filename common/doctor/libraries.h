// The CUDA libraries of this process, and where a CUPTI for it can be found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/types/events.h"

namespace replaycheck::doctor {

struct Candidate {
  std::string path;
  // Unset where the process has it already, or the loader looks for it.
  std::optional<Origin> origin;
};

// The best first. With `named`, there is no other.
std::vector<Candidate> CuptiCandidates(const std::string& named, int driver_version);

// Unset unless the loaded library is the driver, the runtime or CUPTI.
std::optional<LibrarySeen> Identify(const std::string& path);

}  // namespace replaycheck::doctor
