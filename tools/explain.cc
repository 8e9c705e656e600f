// `replaycheck explain`: says what a rule means.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "absl/strings/str_format.h"
#include "common/platform/files.h"
#include "common/report/rule_texts.h"
#include "common/report/text.h"
#include "tools/commands.h"

namespace replaycheck::tools {
namespace {

int Explain(const std::string& id) {
  std::string text;
  for (const report::RuleText& rule : report::RuleTexts()) {
    if (id.empty()) absl::StrAppendFormat(&text, "%-24s %s\n", rule.id, rule.what);
    if (id != rule.id) continue;
    text = absl::StrFormat("%s\n\n%s\n\nUnder ncu: %s\n\nEvidence: %s\n\nWay out: %s\n", rule.id,
                           rule.what, rule.under_ncu, rule.evidence, rule.way_out);
  }
  if (text.empty()) {
    report::Complain("there is no rule named " + id + "; `replaycheck explain` lists them");
    return kExitUsage;
  }
  platform::Write(platform::Output::kStandard, text);
  return kExitSafe;
}

}  // namespace

void AddExplain(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("explain", "Explain a rule, or list them all");
  const auto id = std::make_shared<std::string>();
  command->add_option("RULE", *id, "A rule's id, as a finding gives it");
  command->callback([id, &status] { status = Explain(*id); });
}

}  // namespace replaycheck::tools
