// The program marks no range with a launch in it, so the range modes profile nothing.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void RangeMissing(const Evidence& evidence, Findings& findings) {
  const model::Model& model = evidence.model;
  // In an incomplete recording, the markers may be in the part that is missing.
  if (model.markers().with_launches() != 0 || model.totals().launches == 0 || !model.run().ended ||
      !model.run().lost.empty()) {
    return;
  }
  findings.push_back({.rule = Rule::kRangeMissing,
                      .confidence = Confidence::kConfirmed,
                      .outcomes = ncu::WhereMarked(Outcome::kEmpty)});
}

}  // namespace replaycheck::rules
