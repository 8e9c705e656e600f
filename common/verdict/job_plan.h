// Fits a plan's commands to a job of several ranks.
#pragma once

#include "common/verdict/plan.h"

namespace replaycheck {

// Whether a kernel's wait for a peer breaks, or may break, the command.
bool WaitsForPeer(const Verdict& verdict);

// Puts the steps under the user's launcher. Most then profile this verdict's rank alone.
void UnderLauncher(const Verdict& verdict, Plan& plan);

// Adds what there is for the kernels that wait for a peer: ncu's lockstep, or else nsys.
void AddCollective(const Verdict& verdict, const PlanRequest& request, const ncu::Command& base,
                   Plan& plan);

}  // namespace replaycheck
