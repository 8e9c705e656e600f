// The program's profiler markers give the range modes nothing that they can profile.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void RangeMissing(const Evidence& evidence, Findings& findings) {
  const model::Model& model = evidence.model;
  const model::Markers& markers = model.markers();
  // In an incomplete recording, the markers may be in the part that is missing.
  if (model.totals().launches == 0 || !model.run().ended || !model.run().lost.empty() ||
      model.run().Windowed())
    return;
  const auto add = [&](const Outcomes& outcomes, std::vector<Party> parties, uint64_t count = 1) {
    findings.push_back({.rule = Rule::kRangeMissing,
                        .confidence = Confidence::kConfirmed,
                        .outcomes = outcomes,
                        .parties = std::move(parties),
                        .count = count});
  };
  const model::Markers::Seen& empty = markers.empty();
  if (empty.count != 0)
    add(ncu::WhereRangeRepeated(Outcome::kError, true), {empty.party}, empty.count);
  if (const Party* start = markers.left_open()) {
    add(ncu::WhereMarked(Outcome::kError), {*start});
  } else if (markers.with_launches() == 0 && empty.count == 0) {
    add(ncu::WhereMarked(Outcome::kEmpty), {});
  }
}

}  // namespace replaycheck::rules
