// A worker's wait took another record of its event than seems meant. That is legal, so it is a
// warning.
#include "common/rules/rules.h"

namespace replaycheck::rules {

void EventMisuse(const Evidence& evidence, Findings& findings) {
  for (const Cause cause : {Cause::kWaitBeforeRecord, Cause::kRecordedAgain})
    AddFaults(evidence, {.rule = Rule::kEventMisuse, .cause = cause}, findings);
}

}  // namespace replaycheck::rules
