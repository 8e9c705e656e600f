// Joins the verdicts of several processes into one.
#pragma once

#include <cstddef>
#include <vector>

#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

// For kernels of one symbol: those of several ranks, or an autotuner's variants.
void AddLaunches(const Kernel& more, Kernel& total);

// One process of a job, and not the merge of them.
inline bool IsRank(const Verdict& verdict) { return verdict.run.job && !verdict.job; }
// Drops the processes that launched nothing, ended well, and ran beside one that counts. mpirun and
// torchrun start CUDA to count the GPUs, and so do the workers of a compiler. An idle process of
// another run stays, so that an earlier result cannot pass for that run's.
//
// `folders` has the folder of each verdict. Tests that run side by side tend to have one each, so a
// process in another folder counts only if it is a rank of the same command.
void DropIdleHelpers(std::vector<Verdict>& verdicts, const std::vector<std::string>& folders);

// One verdict for unrelated processes or jobs, with the gravest answer. It holds each of them too.
Verdict Sum(const std::vector<Verdict>& verdicts);

// Both of these take one rank or more, and nothing else.

// Keeps those of the latest job, in the order of their ranks, and returns the others.
std::vector<Verdict> TakeEarlierJobs(std::vector<Verdict>& ranks);
// The result also has `job`, and `ranks` in each finding.
Verdict Merge(const std::vector<Verdict>& ranks, size_t stale);

}  // namespace replaycheck::verdict
