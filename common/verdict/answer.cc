#include "common/verdict/answer.h"

#include <algorithm>

#include "common/types/names.h"
#include "common/verdict/findings.h"

namespace replaycheck::verdict {
namespace {

Outcome DecisiveOutcome(const Verdict& verdict) {
  return verdict.ncu ? verdict.ncu->outcome : verdict.modes[Mode::kKernel];
}

// The outcome that the answer would rest on, if the suppressed findings had not been made.
Outcome WithoutSuppressed(const Verdict& verdict) {
  const Mode mode = verdict.ncu ? verdict.ncu->mode : Mode::kKernel;
  const auto suppressed_and_bears = [&](const Finding& finding) {
    return finding.suppressed && finding.outcomes[mode] != Outcome::kOk;
  };
  if (std::ranges::none_of(verdict.findings, suppressed_and_bears)) return DecisiveOutcome(verdict);
  bool open = !verdict.coverage.complete || verdict.coverage.launches == 0 ||
              (verdict.ncu && !verdict.ncu->not_modelled.empty());
  for (const Finding& finding : verdict.findings) {
    if (finding.suppressed) continue;
    if (AnswerFor(finding.outcomes[mode]) == Answer::kUnsafe) return finding.outcomes[mode];
    open = open || finding.outcomes[mode] == Outcome::kUnknown;
  }
  for (const Gap& gap : verdict.coverage.not_judged)
    open = open || gap.outcomes[mode] == Outcome::kUnknown;
  return open ? Outcome::kUnknown : Outcome::kOk;
}

}  // namespace

Answer AnswerOf(const Verdict& verdict) { return AnswerFor(DecisiveOutcome(verdict)); }

void LeaveUnknown(Verdict& verdict) {
  for (const Mode mode : kModes) verdict.modes.Add(mode, Outcome::kUnknown);
  if (verdict.ncu) verdict.ncu->outcome = std::max(verdict.ncu->outcome, Outcome::kUnknown);
}

bool IsCondition(std::string_view word) {
  return Named<Answer>(word).value_or(Answer::kSafe) != Answer::kSafe || Named<Confidence>(word) ||
         Named<Mode>(word);
}

bool Meets(const Verdict& verdict, std::string_view condition) {
  if (const std::optional<Answer> answer = Named<Answer>(condition))
    return AnswerFor(WithoutSuppressed(verdict)) == answer;
  return std::ranges::any_of(verdict.findings,
                             [&](const Finding& finding) { return Meets(finding, condition); });
}

bool Meets(const Finding& finding, std::string_view condition) {
  if (finding.suppressed) return false;
  if (const std::optional<Mode> mode = Named<Mode>(condition))
    return AnswerFor(finding.outcomes[*mode]) == Answer::kUnsafe;
  const std::optional<Confidence> least = Named<Confidence>(condition);
  return least && !IsRoutine(finding) && finding.confidence >= *least;
}

}  // namespace replaycheck::verdict
