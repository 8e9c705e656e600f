// A kernel stays running while others are launched, or until the program ends.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void ResidentKernel(const Evidence& evidence, Findings& findings) {
  using model::Releaser;
  for (const ExplainedStall& stall : evidence.stalls) {
    const model::Release& release = stall.release;
    const model::Work* launched = stall.HeldLaunch();
    if (launched != nullptr && release.writer && launched->id == release.writer->id) continue;
    const bool needs_program =
        release.releaser == Releaser::kLaterWork || release.releaser == Releaser::kLauncher;
    if (!stall.OfLaunch() ||
        (release.releaser != Releaser::kNever && !(needs_program && launched != nullptr))) {
      continue;
    }
    Finding finding{.rule = Rule::kResidentKernel,
                    .confidence = release.confidence,
                    .parties = {release.waiter.As(Role::kWaiter)},
                    .memory = release.place,
                    .enclosing = Enclosing(*stall.wait->waiter, release.time),
                    .extents = {stall.WaitExtent()}};
    if (launched != nullptr) finding.parties.push_back(launched->As(Role::kLaunched));
    // A run that was cut short does not show that the kernel would have stayed.
    if (!needs_program && !evidence.model.run().ended) finding.confidence = Confidence::kPossible;
    const Outcome outcome =
        finding.confidence == Confidence::kPossible ? Outcome::kUnknown : Outcome::kHang;
    finding.outcomes = ncu::WhereSerialised(outcome, stall.Awaited());
    if (!needs_program && stall.HeldMarker() != nullptr)
      finding.outcomes.Add(ncu::WhereMarked(outcome));
    findings.push_back(finding);
  }
}

}  // namespace replaycheck::rules
