// Judges a run for one ncu command, with its filters and its replay mode.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/verdict/plan.h"
#include "common/verdict/verdict.h"

namespace replaycheck {

struct RecordedRun {
  std::vector<std::string> journals;
  // The process that ncu would start, where that is known.
  std::optional<uint32_t> root;
};

// Gives a verdict for each process of the first run in which the command selects a launch, or for
// its busiest process if there is none. Further runs are compared with the first. All the verdicts
// have the one plan that serves the whole run.
absl::StatusOr<std::vector<Verdict>> JudgeCommand(const PlanRequest& given,
                                                  const std::vector<RecordedRun>& runs);

}  // namespace replaycheck
