// Memory is freed while work may still use it. Whether a kernel follows a pointer is not seen.
#include "common/rules/rules.h"

namespace replaycheck::rules {

void FreedInUse(const Evidence& evidence, Findings& findings) {
  for (const Cause cause : {Cause::kFreedUnordered, Cause::kUsedAfterFree})
    AddFaults(evidence, {.rule = Rule::kFreedInUse, .cause = cause}, findings);
}

}  // namespace replaycheck::rules
