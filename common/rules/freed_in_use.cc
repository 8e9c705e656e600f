// Memory is freed while work may still use it. Whether a kernel follows a pointer is not seen.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void FreedInUse(const Evidence& evidence, Findings& findings) {
  AddFaults(evidence, {.rule = Rule::kFreedInUse, .cause = Cause::kFreedUnordered}, findings);
  // ncu syncs before a launch, at which a pool gives freed memory back, unless it is set to keep
  // it.
  AddFaults(
      evidence,
      {.rule = Rule::kFreedInUse,
       .outcomes = ncu::WhereSerialised(Outcome::kUnknown, evidence.model.totals().profiled != 0),
       .cause = Cause::kUsedAfterFree},
      findings);
}

}  // namespace replaycheck::rules
