// Runs another program in this one's place: same streams, same terminal, same signals. No process
// that it starts outlives the call.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace replaycheck::platform {

// Both are asked many times a second.
struct Supervision {
  // Whether to end the program and all that it has started, now.
  std::function<bool()> should_end;
  // Once the program has exited: whether a process that it left behind is worth waiting for.
  std::function<bool()> still_working;
};

struct ChildResult {
  uint32_t pid = 0;
  // As a shell reports it: 128 plus the number for a signal.
  int status = 0;
  // The name of the signal that ended it, if one did.
  std::string signal;
  // `should_end` ended it, or what it left behind.
  bool was_ended = false;
  // The processes that it left behind, and that had to be ended.
  size_t leftovers = 0;
};

// Finds the program through PATH, and waits for it. Fails with NotFound if there is none.
absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command,
                                     const Supervision& supervision);

}  // namespace replaycheck::platform
