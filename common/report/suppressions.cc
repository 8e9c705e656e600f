#include "common/report/suppressions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/platform/text.h"
#include "common/report/document.h"
#include "common/report/escape.h"
#include "common/report/rule_texts.h"
#include "common/report/sentences.h"

namespace replaycheck::report {
namespace {

// As in the sanitizers: it matches anywhere, * stands for any text, and ^ and $ for the ends.
bool MatchesPattern(std::string pattern, std::string_view text) {
  pattern = pattern.starts_with('^') ? pattern.substr(1) : "*" + pattern;
  pattern = pattern.ends_with('$') ? pattern.substr(0, pattern.size() - 1) : pattern + "*";
  const std::vector<std::string> parts = absl::StrSplit(pattern, '*');
  if (parts.size() == 1) return text == parts[0];
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (size_t i = 1; i + 1 < parts.size(); ++i) {
    const size_t at = text.find(parts[i]);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + parts[i].size());
  }
  return text.ends_with(parts.back());
}

std::vector<std::string> NamesIn(const Document& finding) {
  std::vector<std::string> names = {TextAt(finding, "call")};
  if (finding.at("parties").empty()) names.push_back(TextAt(finding, "message"));
  for (const Document& party : finding.at("parties")) {
    const Document location = party.value("location", Document::object());
    names.insert(names.end(), {TextAt(party, "kernel"), ShortName(TextAt(party, "kernel")),
                               TextAt(party, "nvtx_range"), TextAt(location, "file"),
                               TextAt(location, "function"), Where(party)});
  }
  return names;
}

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace

absl::StatusOr<Suppressions> Suppressions::Parse(std::string_view bytes) {
  const std::string text =
      absl::StrReplaceAll(platform::ToUtf8(bytes), {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  Suppressions suppressions;
  size_t number = 0;
  for (const std::string& whole : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    ++number;
    // A lambda's name has a # with no space before it.
    const std::string line =
        Trimmed(whole.substr(0, std::min(whole.find(" #"), whole.find("\t#"))));
    if (line.empty() || line.starts_with('#')) continue;
    const size_t colon = std::min(line.find(':'), line.size());
    const Line entry{.number = number,
                     .rule = Trimmed(line.substr(0, colon)),
                     .pattern = Trimmed(line.substr(std::min(colon + 1, line.size())))};
    if (entry.pattern.empty())
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", number, " must be rule:pattern, with * for any finding of the rule"));
    if (entry.rule != "*" && FindRule(entry.rule) == nullptr)
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", number, " names no rule: ", entry.rule, "; `replaycheck explain` lists them"));
    suppressions.lines_.push_back(entry);
  }
  return suppressions;
}

void Suppressions::Apply(Document& verdict) {
  for (Document& finding : verdict.at("findings")) finding.erase("suppressed");
  verdict.erase("suppressions");
  for (Line& line : lines_) {
    uint64_t hits = 0;
    for (Document& finding : verdict.at("findings")) {
      if ((line.rule != "*" && line.rule != TextAt(finding, "rule")) ||
          std::ranges::none_of(NamesIn(finding), [&](const std::string& name) {
            return MatchesPattern(line.pattern, name);
          }))
        continue;
      finding["suppressed"] = true;
      ++hits;
    }
    line.hits += hits;
    verdict["suppressions"].push_back(
        {{"line", line.number}, {"rule", line.rule}, {"pattern", line.pattern}, {"hits", hits}});
  }
}

std::string Suppressions::Text() const {
  std::string text;
  for (const Line& line : lines_) {
    absl::StrAppend(&text, "replaycheck: suppression ", ForTerminal(line.rule + ":" + line.pattern),
                    " (line ", line.number, ") ",
                    line.hits == 0 ? "is unused" : "has " + Count(line.hits, "hit", "hits"), "\n");
  }
  return text;
}

}  // namespace replaycheck::report
