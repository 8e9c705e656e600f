// A range holds a driver call that range replay cannot capture.
#include "common/ncu/range_calls.h"
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void RangeUnsupportedApi(const Evidence& evidence, Findings& findings) {
  for (const auto& [call, seen] : evidence.model.markers().calls()) {
    const ncu::RangeSupport support = ncu::SupportInRange(call);
    if (support == ncu::RangeSupport::kAccepted) continue;
    const bool refused = support == ncu::RangeSupport::kRefused;
    findings.push_back(
        {.rule = Rule::kRangeUnsupportedApi,
         .confidence = refused ? Confidence::kConfirmed : Confidence::kPossible,
         .outcomes = ncu::WhereRangeRepeated(refused ? Outcome::kError : Outcome::kUnknown, true),
         .parties = {seen.party},
         .call = call,
         .count = seen.count});
  }
}

}  // namespace replaycheck::rules
