// Tells which results count, and which of them are the ranks of one job.
#pragma once

#include <vector>

#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

// One process of a job, and not the merge of them.
inline bool IsRank(const Verdict& verdict) { return verdict.run.job && !verdict.job; }
inline const Membership& MembershipOf(const Verdict& rank) { return *rank.run.job; }
Ranks AllRanks(uint32_t size);
// It launched nothing and ended well. A rank may well leave the GPU to the others.
bool IsIdle(const Verdict& rank);

// Drops the processes that launched nothing, ended well, and ran beside one that counts. mpirun and
// torchrun start CUDA to count the GPUs, and so do the workers of a compiler. An idle process of
// another run stays, so that an earlier result cannot pass for that run's. It drops no rank.
//
// Tests that run side by side tend to have a folder each, so a process whose `file` is in another
// folder counts only if it is a rank of the same command.
void DropIdleHelpers(std::vector<Verdict>& verdicts);
// For results that are judged one by one: drops the idle ranks of each job in which another works.
void DropIdleRanks(std::vector<Verdict>& verdicts);

// The latest job comes last. The ranks of each are in their order.
std::vector<std::vector<Verdict>> SplitIntoJobs(std::vector<Verdict> ranks);
// The same where their files are in several folders. A job can be spread over them, but with no id
// of its own, two folders that have the same rank are of different jobs.
std::vector<std::vector<Verdict>> JobsInFolders(std::vector<Verdict> ranks);
// Of one rank or more, leaves out those of the jobs that a later run has replaced. The latest job
// counts. So does any that shares its command with one that counts, or is known to have run after
// such a command began.
std::vector<Verdict> WithoutStale(std::vector<Verdict> ranks);

}  // namespace replaycheck::verdict
