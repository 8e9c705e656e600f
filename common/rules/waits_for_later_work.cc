// A kernel waits for work that is issued after it, or for a sibling in its graph.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {
namespace {

// Nothing was held, so the evidence is the addresses and the times at which the two ran.
void FromPair(const model::PairGroup& group, Findings& findings) {
  const model::Pair& pair = group.example;
  // A waiter that ended before the writer began did not need it.
  if (pair.kind == model::PairKind::kConflict || pair.timing() == model::Timing::kInOrder) return;
  const bool sibling = pair.kind == model::PairKind::kSiblingWait;
  const bool likely =
      pair.reach >= model::Reach::kNear && !pair.written_before &&
      (!pair.first_touch.Has(kSelfWritten) ||
       (sibling && pair.timing() == model::Timing::kOverlapped && !pair.first_touch.Has(kAtomic)));
  const Outcome outcome = likely ? Outcome::kHang : Outcome::kUnknown;
  Outcomes outcomes = sibling ? ncu::WhereNodesSerialised(outcome, pair.Serialised())
                              : ncu::WhereSerialised(outcome, pair.Serialised());
  if (pair.first->range != pair.second->range) outcomes.Add(ncu::WhereMarked(outcome));
  findings.push_back({.rule = Rule::kWaitsForLaterWork,
                      .confidence = likely ? Confidence::kLikely : Confidence::kPossible,
                      .outcomes = outcomes,
                      .parties = {pair.first->As(Role::kWaiter), pair.second->As(Role::kWriter)},
                      .memory = pair.place,
                      .enclosing = Enclosing(*pair.first, pair.second->called),
                      .extents = {{.first = pair.first->id, .last = pair.second->id}},
                      .count = group.count});
}

// Range replay does not keep the program's threads apart. It hangs at a sync that came before the
// other thread's write, and crashes where each side is on its own thread's default stream.
Outcome InRangeReplay(const model::Model& model, const ExplainedStall& stall) {
  const model::Work& waiter = stall.release.waiter;
  const model::Work& writer = *stall.release.writer;
  if (waiter.thread == writer.thread) return Outcome::kOk;
  if (model.order().PerThread(waiter.position.stream) &&
      model.order().PerThread(writer.position.stream))
    return Outcome::kError;
  const bool sync_first = std::ranges::any_of(stall.wait->pauses, [&](const model::Pause& pause) {
    return !pause.by_probe && pause.start < writer.issued &&
           (pause.end == 0 || pause.end > writer.issued);
  });
  return sync_first ? Outcome::kHang : Outcome::kOk;
}

}  // namespace

void WaitsForLaterWork(const Evidence& evidence, Findings& findings) {
  for (const ExplainedStall& stall : evidence.stalls) {
    if (!stall.OfLaunch() || stall.release.releaser != model::Releaser::kLaterWork) continue;
    findings.push_back(stall.Begin(Rule::kWaitsForLaterWork));
    findings.back()
        .outcomes.Add(ncu::WhereSerialised(Outcome::kHang, stall.Awaited()))
        .Add(ncu::WhereRangeRepeated(InRangeReplay(evidence.model, stall),
                                     stall.wait->waiter->range != 0));
  }
  for (const model::PairGroup& group : evidence.pairs) FromPair(group, findings);
}

}  // namespace replaycheck::rules
