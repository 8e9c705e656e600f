// Writes the verdicts that the processes of a command could not write themselves.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/options/options.h"
#include "common/options/paths.h"
#include "common/platform/child.h"

namespace replaycheck::tools {

// A command that has ended.
struct Aftermath {
  const Options& options;
  const platform::ChildResult& child;
  Time began = 0;
  bool timed_out = false;
  // A journal that is not analysed by then gets an inconclusive verdict.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

// The library writes nothing for a program that never starts CUDA.
void PublishNothingSeen(const std::vector<std::string>& program, const Aftermath& end);
// Where the user has said where the verdict goes, an earlier one must not pass for this run's.
void PublishNotStarted(const std::vector<std::string>& program, const Options& options, int status);
// Likewise before the program starts, in case this command is killed before CUDA starts.
void ReplaceEarlierVerdict(const std::vector<std::string>& program, const Options& options,
                           Time began);

// A process that was killed, or could not wait for its analysis, has no verdict yet. And none can
// know that the command failed after it had ended. Fails if a journal is needed and unreadable.
absl::Status CompleteVerdict(const ResultPaths& paths, const Aftermath& end);

}  // namespace replaycheck::tools
