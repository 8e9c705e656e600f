// Runs another program in this one's place: same streams, same terminal, same signals.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace replaycheck::platform {

struct ChildResult {
  uint32_t pid = 0;
  // As a shell reports it: 128 plus the number for a signal.
  int status = 0;
  // The name of the signal that ended it, if one did.
  std::string signal;
};

// Finds the program through PATH, and waits for it. Fails with NotFound if there is none.
absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command);

}  // namespace replaycheck::platform
