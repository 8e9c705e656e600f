#include "common/report/job_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/report/document.h"
#include "common/report/escape.h"
#include "common/report/plan_text.h"
#include "common/report/rule_texts.h"

namespace replaycheck::report {

std::string JobText(const Document& merged, bool in_full) {
  std::string text;
  const auto line = [&](const auto&... parts) {
    text +=
        ForTerminal(std::string(absl::StripTrailingAsciiWhitespace(absl::StrCat(parts...)))) + "\n";
  };
  line("replaycheck: job of ", merged.at("job").at("size").get<uint32_t>(),
       " ranks: ", TextAt(merged, "verdict"), ": ", TextAt(merged, "summary"));
  std::string modes;
  for (const char* mode : {"kernel", "application", "range", "app-range"})
    absl::StrAppend(&modes, mode, ": ", TextAt(merged.at("modes").at(mode), "outcome"), "   ");
  line("  ", modes);
  for (const Document& step : merged.at("plan"))
    line("  ", TextAt(step, "description"), ":  ", TextAt(step, "command"));
  if (const auto uncovered = ListAt(merged, "uncovered").get<ncu::Symbols>();
      !uncovered.empty() && merged.at("verdict") == "unsafe")
    line("  No command is known to profile ", ListKernels(uncovered), ".");
  if (merged.contains("trace"))
    line("  Time the waits for a peer with nsys:  ", TextAt(merged.at("trace"), "command"));
  for (const std::string& limit : Limits(merged)) line("  ", limit);
  if (!in_full) return text;
  for (const Document& finding : merged.at("findings")) {
    line("");
    line(TextAt(finding, "rule"), " (", TextAt(finding, "confidence"), ")",
         finding.value("suppressed", false) ? ", suppressed" : "");
    line("  ", TextAt(finding, "message"), " ", JobNote(finding));
    for (const Document& party : finding.at("parties"))
      line(absl::StrFormat("    %-7s  %s  %s", TextAt(party, "role"), NameOf(party), Where(party)));
    if (const RuleText* rule = FindRule(TextAt(finding, "rule"))) {
      line("  ", std::string(rule->under_ncu));
      line("  ", std::string(rule->way_out));
    }
  }
  return text;
}

}  // namespace replaycheck::report
