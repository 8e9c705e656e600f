// A kernel waits for a store by another host thread, which replay undoes and does not repeat.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void WaitsForHostThread(const Evidence& evidence, Findings& findings) {
  for (const auto& [key, handshake] : evidence.model.waits().handshakes()) {
    if (handshake.change != Change::kReply && handshake.change != Change::kReplyHidden) continue;
    if (evidence.model.peers().Waits(*handshake.work)) continue;
    const bool seen = handshake.change == Change::kReply;
    Finding finding = FromHandshake(Rule::kWaitsForHostThread, Role::kWaiter, handshake);
    finding.confidence = seen ? Confidence::kConfirmed : Confidence::kPossible;
    // A thread that answers every pass gives a wrong result instead. One run cannot tell which.
    finding.outcomes =
        ncu::WhereRepeated(seen ? Outcome::kHang : Outcome::kUnknown, *handshake.work);
    findings.push_back(finding);
  }
  for (const ExplainedStall& stall : evidence.stalls) {
    const model::Releaser releaser = stall.release.releaser;
    if (!stall.OfLaunch() ||
        (releaser != model::Releaser::kOtherThread && releaser != model::Releaser::kSomeThread)) {
      continue;
    }
    // The store came after the hold, so it may have needed the launching thread to go on.
    findings.push_back(stall.Begin(Rule::kWaitsForHostThread));
    findings.back()
        .outcomes.Add(ncu::WhereSerialised(Outcome::kUnknown, stall.Awaited()))
        .Add(ncu::WhereRepeated(Outcome::kHang, *stall.wait->waiter));
  }
}

}  // namespace replaycheck::rules
