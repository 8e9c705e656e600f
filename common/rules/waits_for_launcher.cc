// A kernel waits for a store by the thread that launched it.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void WaitsForLauncher(const Evidence& evidence, Findings& findings) {
  for (const ExplainedStall& stall : evidence.stalls) {
    if (!stall.OfLaunch() || stall.release.releaser != model::Releaser::kLauncher) continue;
    findings.push_back(stall.Begin(Rule::kWaitsForLauncher));
    findings.back()
        .outcomes.Add(ncu::WhereSerialised(Outcome::kHang))
        .Add(ncu::WhereRangeRepeated(Outcome::kHang, stall.wait->waiter->range != 0));
  }
}

}  // namespace replaycheck::rules
