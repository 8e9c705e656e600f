#include "tools/shared/policy.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/verdict/answer.h"
#include "tools/shared/exit_status.h"

namespace replaycheck::tools {
namespace {

bool AnyMeets(const std::vector<Verdict>& verdicts, const std::string& condition) {
  return std::ranges::any_of(verdicts,
                             [&](const Verdict& verdict) { return Meets(verdict, condition); });
}

std::optional<std::string> FirstMet(const std::vector<std::string>& conditions,
                                    const std::vector<Verdict>& verdicts) {
  for (const std::string& condition : conditions) {
    if (AnyMeets(verdicts, condition)) return condition;
  }
  return std::nullopt;
}

int StatusFor(const std::vector<std::string>& fail_on, const std::vector<Verdict>& verdicts) {
  if (fail_on.empty() ? AnyMeets(verdicts, "unsafe") : FirstMet(fail_on, verdicts).has_value())
    return kExitUnsafe;
  return AnyMeets(verdicts, "inconclusive") ? kExitInconclusive : kExitSafe;
}

}  // namespace

void SayThatGateFails(const std::string& condition, const std::vector<Verdict>& verdicts) {
  // The report may leave these findings out, as it does those about other replay modes.
  std::set<std::string> rules;
  for (const Verdict& verdict : verdicts) {
    for (const verdict::Finding& finding : verdict.findings) {
      if (Meets(finding, condition)) rules.insert(finding.rule);
    }
  }
  text::Complain(absl::StrCat("failing, as --fail-on ", condition, " holds",
                              rules.empty() ? "" : " for ", absl::StrJoin(rules, ", ")));
}

int Policy::Judge(const std::vector<Verdict>& verdicts) const {
  if (const std::optional<std::string> condition = FirstMet(fail_on, verdicts))
    SayThatGateFails(*condition, verdicts);
  return StatusFor(fail_on, verdicts);
}

int Policy::StatusOf(std::vector<Verdict> verdicts) const {
  verdict::Suppressions uncounted = suppressions;
  for (Verdict& verdict : verdicts) uncounted.Apply(verdict);
  return StatusFor(fail_on, verdicts);
}

int Policy::JudgeNothingSeen() const {
  text::Complain("inconclusive: no kernel was seen");
  if (std::ranges::count(fail_on, "inconclusive") == 0) return kExitInconclusive;
  SayThatGateFails("inconclusive", {});
  return kExitUnsafe;
}

std::shared_ptr<Policy> AddPolicyOptions(CLI::App& command) {
  auto policy = std::make_shared<Policy>();
  const auto read_conditions = [policy](const std::string& text) {
    policy->fail_on = absl::StrSplit(absl::AsciiStrToLower(text), ',');
    for (std::string& word : policy->fail_on) {
      absl::StripAsciiWhitespace(&word);
      if (word.empty())
        throw CLI::ValidationError("--fail-on", "a word is missing; put no space after a comma");
      if (!verdict::IsCondition(word))
        throw CLI::ValidationError("--fail-on",
                                   word + " is not unsafe, inconclusive, a confidence or a mode");
    }
  };
  const auto read_file = [policy](const std::string& path) {
    if (path.empty()) throw CLI::ValidationError("--suppressions", "the file's name is empty");
    const absl::StatusOr<std::string> bytes = platform::ReadWhole(path);
    absl::StatusOr<verdict::Suppressions> read =
        bytes.ok() ? verdict::Suppressions::Parse(*bytes) : bytes.status();
    if (!read.ok()) throw CLI::ValidationError(path, std::string(read.status().message()));
    policy->suppressions = std::move(*read);
  };
  command
      .add_option_function<std::string>("--fail-on", read_conditions,
                                        "Exit with 1 on any of these: unsafe, inconclusive, a "
                                        "confidence or more, or a mode that breaks")
      ->type_name("WHAT,...");
  command
      .add_option_function<std::string>("--suppressions", read_file,
                                        "Lines of rule:pattern, for findings that do not count")
      ->type_name("FILE");
  return policy;
}

}  // namespace replaycheck::tools
