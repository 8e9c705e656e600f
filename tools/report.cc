// `replaycheck report`: judges saved or live journals.
#include <CLI/CLI.hpp>
#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/platform/files.h"
#include "common/report/escape.h"
#include "common/report/json.h"
#include "common/report/text.h"
#include "common/verdict/analyser.h"
#include "tools/commands.h"
#include "tools/journals.h"

namespace replaycheck::tools {
namespace {

struct Request {
  std::vector<std::string> paths;
  std::string format = "text";
};

int Report(const Request& request) {
  constexpr platform::Output kOut = platform::Output::kStandard;
  std::set<int> statuses;
  const auto [journals, complete] = FindJournals(request.paths);
  if (!complete) statuses.insert(kExitUsage);
  for (const std::string& journal : journals) {
    const absl::StatusOr<Verdict> verdict = JudgeJournal(journal);
    if (!verdict.ok()) {
      report::Complain(absl::StrCat("cannot read ", journal, ": ", verdict.status().message()));
      statuses.insert(kExitUsage);
      continue;
    }
    if (verdict->answer != Answer::kSafe)
      statuses.insert(verdict->answer == Answer::kUnsafe ? kExitUnsafe : kExitInconclusive);
    if (request.format == "json") {
      platform::Write(kOut, report::Json(*verdict));
      continue;
    }
    if (journals.size() > 1)
      platform::Write(kOut, absl::StrCat(&journal == journals.data() ? "" : "\n", "==> ",
                                         report::ForTerminal(journal), "\n"));
    platform::Write(kOut, report::FullText(*verdict, report::WantsColour(kOut)));
  }
  for (const int status : {kExitUsage, kExitUnsafe, kExitInconclusive}) {
    if (statuses.contains(status)) return status;
  }
  return kExitSafe;
}

}  // namespace

void AddReport(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("report", "Print the verdict of a saved or live journal");
  const auto request = std::make_shared<Request>();
  command->add_option("PATH", request->paths, kPathHelp)->required();
  command->add_option("--format", request->format, "How to print it")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  command->footer(
      "Exit status: 0 safe, 1 unsafe, 2 wrong usage or unreadable input, 3 inconclusive.");
  command->callback([request, &status] { status = Report(*request); });
}

}  // namespace replaycheck::tools
