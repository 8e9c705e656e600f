// Joins the verdicts of the ranks of a job into one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/report/json.h"

namespace replaycheck::report {

// One process's verdict. A thousand are held at once, so it is kept as text.
struct RankResult {
  explicit RankResult(const Document& verdict, std::string from);

  std::string path;
  std::string json;
  std::string job;
  bool unique = false;
  uint32_t rank = 0;
  uint64_t began_ms = 0;
  uint64_t ended_ms = 0;
};

bool IsRank(const Document& verdict);
// mpirun and torchrun start CUDA to count the GPUs. Beside ranks, such a verdict says nothing.
bool IsBystander(const Document& verdict);

// Keeps those of the latest job, in the order of their ranks, and returns how many it dropped.
size_t DropStale(std::vector<RankResult>& results);

// A verdict that also has `job`, and `ranks` in each finding.
Document Merge(const std::vector<RankResult>& results, size_t stale);

}  // namespace replaycheck::report
