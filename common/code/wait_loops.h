// Reads what ends a wait loop: which value of each polled word, and which time limit. With that,
// reading the word before a launch tells whether the kernel will have to wait at all.
//
//   while (*flag < n && clock64() - start < limit);
//
// ends once `*flag >= n`, or after `limit` cycles. Both come from the conditions for staying in the
// loop at each of its exits. If any of those is not understood, the limit is WaitLimit::kUnknown,
// as the loop may then end for any reason.
#pragma once

#include <span>
#include <vector>

#include "common/code/conditions.h"
#include "common/code/formulas.h"
#include "common/code/waits.h"

namespace replaycheck::code {

class WaitLoopReader {
 public:
  WaitLoopReader(const Flow& flow, const std::vector<StepValues>& steps, Values& values,
                 const Structure& structure, const Conditions& conditions, FormulaWriter& formulas)
      : flow_(flow),
        steps_(steps),
        values_(values),
        structure_(structure),
        conditions_(conditions),
        formulas_(formulas) {}

  // All the polls must be of one loop. The caller fills in WaitLoop::site.
  WaitLoop Read(std::span<const Poll> polls);

 private:
  struct Exit {
    // The branch, and whether a thread leaves the loop by taking it.
    uint32_t step = 0;
    bool when_taken = false;
    // What must hold for a thread to stay in the loop here.
    PathCondition to_stay;
    // Every iteration passes this exit.
    bool always_passed = false;
  };

  // In the order of their steps.
  std::vector<Exit> ExitsOf(const Loop& loop) const;
  // Takes the first exit after the poll for the one that tests what was read. Unset if changing
  // its guard would not be enough to leave the loop.
  std::optional<WayOut> WayOutAfter(const Poll& poll, const std::vector<Exit>& exits) const;
  // Sets the word's condition, if the test is on what this poll read.
  bool ReadCondition(const Test& to_leave, const Poll& poll, PolledWord& word);
  // Sets the loop's ticks, if the test compares a clock with an earlier reading of it.
  bool ReadTimeLimit(const Test& test, const Loop& loop, WaitLoop& wait);
  void FindTimeLimit(const Loop& loop, WaitLoop& wait);
  bool IsOnlyAbout(const Test& test, std::span<const Poll> polls) const;

  const Flow& flow_;
  const std::vector<StepValues>& steps_;
  Values& values_;
  const Structure& structure_;
  const Conditions& conditions_;
  FormulaWriter& formulas_;
  // The value behind the ticks of the loop that is being read.
  ValueId ticks_ = ValueId::kData;
};

}  // namespace replaycheck::code
