// Judges a run for one ncu command, with its filters and its replay mode.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/plan/plan.h"
#include "common/rules/assessment.h"
#include "common/verdict/verdict.h"

namespace replaycheck {

struct RecordedRun {
  std::vector<std::string> journals;
  // The process that ncu would start, where that is known.
  std::optional<uint32_t> root;
};

struct CheckedCommand {
  // Each process of the first run in which the command selects a launch, or the busiest one if
  // there is none.
  std::vector<rules::Assessment> processes;
  // A process that failed before the command selected any launch of it. Unset if one of `processes`
  // failed too.
  std::optional<rules::Assessment> failed_bystander;
  // It serves the whole run.
  Plan plan;

  std::vector<Verdict> Verdicts() const;
};

// Further runs are compared with the first.
absl::StatusOr<CheckedCommand> CheckCommand(const PlanRequest& given,
                                            const std::vector<RecordedRun>& runs);

}  // namespace replaycheck
