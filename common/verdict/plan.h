// Chooses the fewest ncu commands that cover a run's kernels, each with the most detail that works.
#pragma once

#include <string_view>
#include <vector>

#include "common/ncu/command.h"
#include "common/verdict/verdict.h"

namespace replaycheck {

struct PlanRequest {
  // The user's options, which make a valid filter, and the program.
  ncu::Command command;
  ncu::Installed installed;
  // `replaycheck profile` carries it out. That inserts markers, and has a watchdog for what could
  // not be judged.
  bool guarded = false;
};

// Its verdict is that under the request's filter.
struct Process {
  const Verdict* verdict = nullptr;
  std::string_view journal;
};

Plan MakePlan(const std::vector<Process>& processes, const PlanRequest& request);

}  // namespace replaycheck
