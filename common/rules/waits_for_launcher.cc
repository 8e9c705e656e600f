// A kernel waits for a store by the thread that launched it.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void WaitsForLauncher(const Evidence& evidence, Findings& findings) {
  for (const ExplainedStall& stall : evidence.stalls) {
    if (!stall.OfLaunch() || stall.release.releaser != model::Releaser::kLauncher) continue;
    findings.push_back(stall.Begin(Rule::kWaitsForLauncher));
    findings.back()
        .outcomes.Add(ncu::WhereSerialised(Outcome::kHang, stall.wait->waiter->profiled))
        .Add(ncu::WhereRangeRepeated(Outcome::kHang, stall.wait->waiter->range != 0));
  }
  // The hold did to it what ncu would, and the program went on. So this is only a warning.
  for (const auto& [key, handshake] : evidence.model.waits().handshakes()) {
    if (handshake.change == Change::kGaveUp)
      findings.push_back(FromHandshake(Rule::kWaitsForLauncher, Role::kWaiter, handshake));
  }
}

}  // namespace replaycheck::rules
