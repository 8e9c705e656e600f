// Range replay calls a host function in every pass. Whether that matters cannot be seen.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void RangeRepeatsHostFunc(const Evidence& evidence, Findings& findings) {
  const model::Markers::Seen& seen = evidence.model.markers().host_functions();
  if (seen.count == 0) return;
  findings.push_back({.rule = Rule::kRangeRepeatsHostFunc,
                      .confidence = Confidence::kPossible,
                      .outcomes = ncu::WhereRangeRepeated(Outcome::kUnknown, true),
                      .parties = {seen.party},
                      .count = seen.count});
}

}  // namespace replaycheck::rules
