// Whether a verdict is safe, and whether it meets a condition of --fail-on.
#pragma once

#include <string_view>

#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

// For the user's ncu command if there is one, and otherwise for plain ncu.
Answer AnswerOf(const Verdict& verdict);

// Takes back each outcome of ok, where evidence turns out to be missing.
void LeaveUnknown(Verdict& verdict);

// A condition is "unsafe", "inconclusive", a confidence or a mode.
bool IsCondition(std::string_view word);
// Suppressed findings do not count.
bool Meets(const Verdict& verdict, std::string_view condition);
// Only a confidence or a mode can be met by one finding.
bool Meets(const Finding& finding, std::string_view condition);

}  // namespace replaycheck::verdict
