// `replaycheck report`: judges saved or live journals.
#include <CLI/CLI.hpp>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/platform/files.h"
#include "common/report/escape.h"
#include "common/report/json.h"
#include "common/report/text.h"
#include "common/verdict/analyser.h"
#include "common/verdict/check.h"
#include "tools/commands.h"
#include "tools/journals.h"

namespace replaycheck::tools {
namespace {

struct Request {
  std::vector<std::string> paths;
  std::string format = "text";
  std::optional<std::string> ncu;
};

int ReportCommand(const std::vector<std::string>& journals, const Request& request) {
  absl::StatusOr<std::vector<std::string>> words = ncu::SplitWords(*request.ncu);
  if (words.ok() && !words->empty() && words->front() == "ncu") words->erase(words->begin());
  const absl::StatusOr<ncu::Command> command =
      words.ok() ? ncu::Command::Parse(*words) : words.status();
  const absl::StatusOr<std::vector<Verdict>> verdicts =
      command.ok() ? JudgeCommand({.command = *command}, {{.journals = journals}})
                   : command.status();
  if (verdicts.ok()) return Show(*verdicts, request.format);
  return Refuse(absl::StrCat("--ncu: ", verdicts.status().message()));
}

int Report(const Request& request) {
  auto [journals, complete] = FindJournals(request.paths);
  if (request.ncu) return complete ? ReportCommand(journals, request) : kExitUsage;
  std::vector<Verdict> verdicts;
  for (const std::string& journal : journals) {
    absl::StatusOr<Verdict> verdict = JudgeJournal(journal);
    if (verdict.ok()) {
      verdicts.push_back(std::move(*verdict));
    } else {
      Refuse(verdict.status());
      complete = false;
    }
  }
  const int status = Show(verdicts, request.format);
  return complete ? status : kExitUsage;
}

}  // namespace

int Show(const std::vector<Verdict>& verdicts, const std::string& format) {
  constexpr platform::Output kOut = platform::Output::kStandard;
  for (const Verdict& verdict : verdicts) {
    if (format == "text" && verdicts.size() > 1) {
      platform::Write(kOut, absl::StrCat(&verdict == verdicts.data() ? "" : "\n", "==> ",
                                         report::ForTerminal(verdict.journal), "\n"));
    }
    platform::Write(kOut, format == "json" ? report::Json(verdict)
                                           : report::FullText(verdict, report::WantsColour(kOut)));
  }
  if (std::ranges::count(verdicts, Answer::kUnsafe, &Verdict::answer) != 0) return kExitUnsafe;
  return std::ranges::count(verdicts, Answer::kInconclusive, &Verdict::answer) != 0
             ? kExitInconclusive
             : kExitSafe;
}

void AddReport(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("report", "Print the verdict of a saved or live journal");
  const auto request = std::make_shared<Request>();
  command->add_option("PATH", request->paths, kPathHelp)->required();
  command->add_option("--format", request->format, "How to print it")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
  command->add_option("--ncu", request->ncu, "Judge ncu with these options, given as one word")
      ->type_name("OPTIONS");
  command->footer(kStatusHelp);
  command->callback([request, &status] { status = Report(*request); });
}

}  // namespace replaycheck::tools
