// Compares what a run of ncu left with the run that was checked. ncu can end with status 0 where
// the program failed in some passes, or where a result is of another launch than the one meant.
#pragma once

#include <vector>

#include "common/plan/profile.h"

namespace replaycheck {

struct Evidence {
  const AskedKernels& asked;
  std::vector<ncu::Result> in_report;
  // The processes of the check, and those of all passes under ncu. Both are empty where the library
  // cannot run inside ncu.
  std::vector<ProcessLaunches> checked;
  std::vector<ProcessLaunches> profiled;
  // The exit status of each pass in which a script or launcher around those processes failed.
  std::vector<uint32_t> failed_passes;
};

// Fills in `result`, which has its step, its status and why it was stuck.
void Verify(const Evidence& evidence, StepResult& result);

}  // namespace replaycheck
