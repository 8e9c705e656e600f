// The program has a CUPTI client of its own. Under ncu that gets errors, and the program runs on.
#include "common/rules/rules.h"

namespace replaycheck::rules {

void CuptiConflict(const Evidence& evidence, Findings& findings) {
  if (const std::optional<CuptiUsed>& used = evidence.model.run().own_cupti) {
    findings.push_back(
        {.rule = Rule::kCuptiConflict, .confidence = Confidence::kConfirmed, .call = used->call});
  }
}

}  // namespace replaycheck::rules
