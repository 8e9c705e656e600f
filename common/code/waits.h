// Finds the loads and atomics on which a kernel waits, and the stores that it always makes.
#pragma once

#include <cstdint>
#include <vector>

#include "common/code/flow.h"
#include "common/code/interpreter.h"
#include "common/code/values.h"

namespace replaycheck::code {

// The steps that read memory in a loop, where what they read steers that loop. Counters that hand
// out tickets, and compare-and-swap retries, make progress by themselves and are left out.
std::vector<uint32_t> FindPolls(const Flow& flow, const std::vector<StepValues>& steps,
                                const Values& values);

// Whether the step is outside every loop, and only a thread's place in the grid decides if it runs.
bool AlwaysRuns(const Flow& flow, const std::vector<StepValues>& steps, uint32_t step);

}  // namespace replaycheck::code
