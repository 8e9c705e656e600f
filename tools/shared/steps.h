// Carries out one command of a plan, with the library inside it where it can be.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/plan/chosen_steps.h"
#include "common/plan/profile.h"

namespace replaycheck::tools {

inline constexpr const char* kInterrupted = "the profiling was interrupted";

struct StepSettings {
  ncu::Installed installed;
  // Empty if it cannot go inside ncu.
  std::string library;
  // The reports' path, without a number or an ending.
  std::string name;
  bool overwrite = false;
  bool end_after_last = false;
  bool keep_capsules = false;
  Time patience = 0;
  std::optional<Time> timeout;
  // These three are of the run that was checked. The estimates are made for `process`.
  std::vector<ProcessLaunches> checked;
  RunOutline run;
  const rules::Assessment* process = nullptr;
};

// Gives a step its report and the options that it is run with.
StepResult Prepare(const PlanStep& step, const std::string& report, const StepSettings& settings);
// As a shell would run it.
std::string CommandLine(const StepResult& prepared, const StepSettings& settings);
// Runs it, and verifies what it leaves. False if the user has interrupted it.
bool CarryOut(StepResult& result, const AskedKernels& asked, const StepSettings& settings);

}  // namespace replaycheck::tools
