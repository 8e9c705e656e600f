// The program has a CUDA error even without ncu.
#include "common/ncu/replay.h"
#include "common/rules/rules.h"

namespace replaycheck::rules {

void LaunchFailed(const Evidence& evidence, Findings& findings) {
  Finding kind{
      .rule = Rule::kLaunchFailed, .confidence = Confidence::kConfirmed, .cause = Cause::kRefused};
  AddFaults(evidence, kind, findings);
  kind.cause = Cause::kDeviceFault;
  // With a filter, it depends on whether ncu is still profiling when the fault comes.
  kind.outcomes =
      ncu::WhereSerialised(Outcome::kError, evidence.model.totals().profiled != 0 &&
                                                evidence.model.totals().unprofiled == 0);
  AddFaults(evidence, kind, findings);
}

}  // namespace replaycheck::rules
