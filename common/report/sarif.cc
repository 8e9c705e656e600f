#include "common/report/sarif.h"

#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/report/sentences.h"
#include "common/rules/table.h"
#include "common/text/escape.h"
#include "common/text/json.h"
#include "common/types/names.h"
#include "common/verdict/answer.h"
#include "common/verdict/findings.h"

namespace replaycheck::report {
namespace {

using text::Json;

// Square brackets would make a link, and braces a placeholder.
Json Message(const std::string& words) {
  return {{"text", absl::StrReplaceAll(
                       text::ForTerminal(words),
                       {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {"{", "{{"}, {"}", "}}"}})}};
}

std::string UriOf(std::string text) {
  const bool has_drive = text.size() > 2 && text[1] == ':' && (text[2] == '\\' || text[2] == '/');
  if (has_drive) std::ranges::replace(text, '\\', '/');
  const std::filesystem::path file(text);
  std::error_code error;
  const std::filesystem::path relative =
      file.is_absolute() ? file.lexically_relative(std::filesystem::current_path(error))
                         : file.lexically_normal();
  const bool outside = file.is_absolute() ? relative.empty() || *relative.begin() == ".."
                                          : has_drive || text.starts_with('/');
  const std::string drive = outside && has_drive ? text.substr(0, 2) : "";
  std::string uri = absl::StrCat(outside ? "file://" : "", drive.empty() ? "" : "/", drive);
  for (const char c : (outside ? file : relative).generic_string().substr(drive.size())) {
    const bool plain =
        absl::ascii_isalnum(c) || std::string_view("/._-~").find(c) != std::string_view::npos;
    uri += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return uri;
}

// FNV-1a, which is the same in every release.
std::string Fingerprint(const std::string& text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return absl::StrFormat("%016x", hash);
}

Json LocationOf(const verdict::Party& party) {
  Json location = {{"logicalLocations", {{{"name", text::ForTerminal(NameOf(party))}}}},
                   {"message", Message(std::string(Name(party.role)) + " " + NameOf(party))}};
  if (const verdict::Location& at = party.location; !at.file.empty()) {
    location["physicalLocation"] = {{"artifactLocation", {{"uri", UriOf(at.file)}}},
                                    {"region", {{"startLine", std::max<uint32_t>(at.line, 1)}}}};
  }
  return location;
}

const char* LevelOf(const verdict::Finding& finding) {
  if (AnswerFor(finding.outcomes[Mode::kKernel]) == Answer::kUnsafe) return "error";
  return IsRoutine(finding) ? "note" : "warning";
}

Json ResultOf(const verdict::Finding& finding, const Verdict& verdict) {
  Json result = {{"ruleId", finding.rule},
                 {"level", LevelOf(finding)},
                 {"message", Message(MessageOf(finding))},
                 {"partialFingerprints", {{"replaycheck/v1", Fingerprint(IdentityOf(finding))}}},
                 {"properties", {{"confidence", Name(finding.confidence)}}}};
  for (const Mode mode : kModes)
    result["properties"]["outcomes"][Name(mode)] = Name(finding.outcomes[mode]);
  size_t related = 0;
  for (const verdict::Party& party : finding.parties) {
    Json location = LocationOf(party);
    if (!result.contains("locations") && !party.location.file.empty()) {
      result["locations"].push_back(location);
    } else {
      location["id"] = related++;
      result["relatedLocations"].push_back(location);
    }
  }
  // Code scanning takes no result without a file, so the program stands in.
  if (!result.contains("locations") && !verdict.run.command.empty())
    result["locations"].push_back(
        {{"physicalLocation", {{"artifactLocation", {{"uri", UriOf(verdict.run.command[0])}}}}}});
  if (finding.suppressed) result["suppressions"].push_back({{"kind", "external"}});
  return result;
}

}  // namespace

std::string Sarif(const std::vector<Verdict>& verdicts) {
  Json rules = Json::array();
  for (const rules::Rule* rule : rules::AllRules()) {
    rules.push_back({{"id", std::string(rule->id)},
                     {"shortDescription", {{"text", std::string(rule->what)}}},
                     {"fullDescription", {{"text", std::string(rule->under_ncu)}}},
                     {"help", {{"text", std::string(rule->way_out)}}}});
  }
  Json results = Json::array();
  Json notes = Json::array();
  bool conclusive = true;
  for (const Verdict& verdict : verdicts) {
    for (const verdict::Finding& finding : verdict.findings)
      results.push_back(ResultOf(finding, verdict));
    std::vector<std::string> limits = Limits(verdict);
    if (AnswerOf(verdict) == Answer::kInconclusive) {
      conclusive = false;
      limits.push_back("Inconclusive: " + verdict.summary);
    }
    const bool needs_name = verdicts.size() > 1 && !verdict.journal.empty();
    for (const std::string& limit : limits) {
      const std::string text = needs_name ? limit + " (" + verdict.journal + ")" : limit;
      const Json note = {{"level", "warning"}, {"message", Message(text)}};
      if (std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(note);
    }
  }
  const Json run = {
      {"tool",
       {{"driver", {{"name", "replaycheck"}, {"version", REPLAYCHECK_VERSION}, {"rules", rules}}}}},
      {"invocations",
       Json::array({{{"executionSuccessful", conclusive}, {"toolExecutionNotifications", notes}}})},
      {"results", results}};
  return text::Dump({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                     {"version", "2.1.0"},
                     {"runs", Json::array({run})}});
}

}  // namespace replaycheck::report
