// The kernels of a run's processes as one table, the longest-running first.
#pragma once

#include <string>
#include <vector>

#include "common/model/usage.h"
#include "common/verdict/verdict.h"

namespace replaycheck::report {

class KernelTable {
 public:
  void Add(const Verdict& verdict, const model::Usage& usage);
  std::string Text() const;

 private:
  struct Row {
    double microseconds = 0;
    uint32_t pid = 0;
    KernelVerdict verdict;
    model::Usage::Kernel usage;
  };

  std::vector<Row> rows_;
};

}  // namespace replaycheck::report
