// Chooses the ncu command that gives the most detail and still works.
#pragma once

#include <vector>

#include "common/verdict/verdict.h"

namespace replaycheck {

// Empty where no mode is known to work.
std::vector<PlanStep> MakePlan(const Verdict& verdict);

}  // namespace replaycheck
