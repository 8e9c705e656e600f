// Runs another program in this one's place: same streams, same terminal, same signals. No process
// that it starts outlives the call.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace replaycheck::platform {

// The functions are asked many times a second.
struct Supervision {
  // Whether to end the program and all that it has started, now.
  std::function<bool()> should_end;
  // Once the program has exited: whether a process that it left behind is worth waiting for.
  std::function<bool()> still_working = [] { return false; };
  // An existing file to which the program's output and errors are added. It then has no input.
  std::string output;
};

struct ChildResult {
  uint32_t pid = 0;
  // As a shell reports it: 128 plus the number for a signal.
  int status = 0;
  // What ended it, if that was a signal or a crash.
  std::string signal;
  // `should_end` ended it, or what it left behind.
  bool was_ended = false;
  // It had exited by then, so only what it left behind was ended.
  bool had_exited = false;
  // The processes that it left behind, and that had to be ended.
  size_t leftovers = 0;
  // This process was asked to end meanwhile.
  bool interrupted = false;
  // SIGINT came to the whole process group, and the program died of it.
  bool ended_by_ctrl_c = false;
};

// Finds the program through PATH, and waits for it. Fails with NotFound if there is none.
absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command,
                                     const Supervision& supervision);

// Whether Ctrl-C has interrupted any call of RunChild, however its program then ended. It is never
// true on Windows, where no process ends by a signal.
bool CtrlCInterruptedAnyChild();

// Runs another program in this process, and returns only if that fails. It always fails on Windows.
void ReplaceProcess(const std::vector<std::string>& command);

// The first file of that name in a folder of PATH.
std::optional<std::string> FindOnPath(const std::string& name);

struct Captured {
  int status = 0;
  std::string output;
};

// Runs a program for what it prints, and ends it after `patience`.
absl::StatusOr<Captured> Capture(const std::vector<std::string>& command,
                                 std::chrono::seconds patience);

}  // namespace replaycheck::platform
