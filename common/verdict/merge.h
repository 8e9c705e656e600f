// Joins the verdicts of several processes into one.
#pragma once

#include <cstddef>
#include <vector>

#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

// For kernels of one symbol: those of several ranks, or an autotuner's variants.
void AddLaunches(const Kernel& more, Kernel& total);

// One verdict for unrelated processes or jobs, with the gravest answer. It holds each of them too.
Verdict Sum(const std::vector<Verdict>& verdicts);

// Of one rank or more, all of one job. The result also has `job`, and `ranks` in each finding.
Verdict Merge(const std::vector<Verdict>& ranks, size_t stale);

}  // namespace replaycheck::verdict
