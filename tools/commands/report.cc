// `replaycheck report`: judges saved or live journals.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/analysis/check.h"
#include "common/journal/open.h"
#include "common/options/job.h"
#include "common/platform/words.h"
#include "common/text/console.h"
#include "common/verdict/jobs.h"
#include "tools/commands/commands.h"
#include "tools/shared/journals.h"
#include "tools/shared/ncu_command.h"
#include "tools/shared/policy.h"
#include "tools/shared/results.h"
#include "tools/shared/show.h"

namespace replaycheck::tools {
namespace {

struct Request {
  std::vector<std::string> paths;
  std::string format = "text";
  std::optional<std::string> ncu;
  bool verbose = false;
};

bool CouldBeProgram(const std::string& word, const model::Run& run) {
  const std::string name = platform::ProgramName(word);
  // A run of `python` is often recorded as one of python3.12.
  const auto is_recorded = [&](const std::string& own) {
    return platform::ProgramName(own).starts_with(name);
  };
  return name != word || platform::FindOnPath(word) ||
         std::ranges::any_of(run.start.command, is_recorded);
}

bool IsOptionOfNcu(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  const auto option = ncu::FindOption(name.starts_with("--") ? name.substr(2) : "");
  return word == "-k" || (option.ok() && "--" + option->name == name &&
                          option->effect != ncu::OptionEffect::kNotModelled);
}

// ncu takes the first word that is no option for the program, and gives it all that follow. The
// recorded command shows where that cannot be meant.
absl::Status CheckProgramStart(const std::vector<std::string>& program, const model::Run& run) {
  if (program.empty() || StartsJob(program)) return absl::OkStatus();
  const auto fail = [&](const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat("ncu would take ", program[0],
                                                   " for the program, ", why,
                                                   "; if that is meant, put -- before it"));
  };
  for (const std::string& word : program) {
    if (IsOptionOfNcu(word) && std::ranges::count(run.start.command, word) == 0)
      return fail(absl::StrCat("and pass ", word, " on to it"));
  }
  return CouldBeProgram(program[0], run) ? absl::OkStatus() : fail("which is not that of this run");
}

absl::StatusOr<CheckedCommand> CheckLine(const std::string& text, const RecordedRun& run) {
  const absl::StatusOr<ncu::PastedLine> line = ncu::PastedLine::FromText(text);
  if (!line.ok()) return line.status();
  absl::StatusOr<PlanRequest> request = ReadCommand(*line);
  if (!request.ok()) return request.status();
  const std::vector<std::string> program = request->command.program;
  const bool after_dashes =
      program.size() < line->rest.size() && line->rest.rbegin()[program.size()] == "--";
  // The recorded command then takes its place, as a plan would quote what a shell must replace.
  if (!line->UnexpandedIn(program).empty()) request->command.program.clear();
  absl::StatusOr<CheckedCommand> checked = CheckCommand(*request, {run});
  if (!checked.ok() || checked->processes.empty()) return checked;
  const model::Run& recorded = checked->processes.front().run;
  if (absl::Status start = CheckProgramStart(program, recorded); !start.ok() && !after_dashes)
    return start;
  if (absl::Status legal = CheckLegal(*request, &recorded); !legal.ok()) return legal;
  DropRefusedSteps(*request, checked->plan);
  return checked;
}

verdict::Ranks RanksWithNoWholeResult(const std::vector<Verdict>& verdicts) {
  verdict::Ranks ranks;
  for (const Verdict& verdict : verdicts) {
    if (!verdict.job) continue;
    ranks.insert(verdict.job->missing.begin(), verdict.job->missing.end());
    ranks.insert(verdict.job->incomplete.begin(), verdict.job->incomplete.end());
    // An earlier job's journals must not pass for those of a job that launched nothing.
    if (verdict.coverage.launches == 0) ranks.merge(verdict::AllRanks(verdict.job->size));
  }
  return ranks;
}

int ReportCommand(const Request& request, Policy& policy) {
  const SavedResults saved = FindResults(WithOtherRanks(request.paths));
  if (!RequireJournals(saved.verdicts) || !saved.problems.empty()) return kExitUsage;
  // Only the merge of a job shows which of its ranks are missing. The command is judged on all
  // journals, those of earlier jobs too.
  const bool has_ranks = std::ranges::any_of(
      saved.journals, [](const std::string& path) { return journal::JobOf(path).has_value(); });
  const Results plain = has_ranks ? ReadResults(request.paths, saved) : Results();
  if (!plain.complete) return kExitUsage;
  const absl::StatusOr<CheckedCommand> checked =
      CheckLine(*request.ncu, {.journals = saved.journals});
  if (!checked.ok()) return Refuse(absl::StrCat("--ncu: ", checked.status().message()));
  if (checked->processes.empty()) return policy.JudgeNothingSeen();
  Results results = ResultsOf(checked->Verdicts());
  NoteMissingRanks(RanksWithNoWholeResult(plain.verdicts), results);
  return Show(results, request.format, policy, request.verbose);
}

int Report(const Request& request, Policy& policy) {
  if (request.ncu) return ReportCommand(request, policy);
  Results results = ReadResults(request.paths);
  if (results.about_stale) text::Complain(*results.about_stale);
  if (results.verdicts.empty()) return kExitUsage;
  const int status = Show(results, request.format, policy, request.verbose);
  return results.complete ? status : kExitUsage;
}

}  // namespace

void AddReport(CLI::App& app, int& status) {
  CLI::App* command = app.add_subcommand("report", "Print the verdict of a saved or live journal");
  const auto request = std::make_shared<Request>();
  command->add_option("PATH", request->paths, kPathHelp)->required();
  command->add_option("--format", request->format, "How to print it")
      ->transform(CLI::IsMember({"text", "json", "html", "sarif", "trace"}, CLI::ignore_case))
      ->capture_default_str();
  command
      ->add_option("--ncu", request->ncu,
                   "Judge ncu with these options, or a whole ncu command, given as one word")
      ->type_name("OPTIONS");
  command->add_flag(
      "-v,--verbose", request->verbose,
      "Add all replay modes, the grounds of the answer and the libraries to the text");
  command->footer(kStatusHelp);
  const auto policy = AddPolicyOptions(*command);
  command->callback([request, policy, &status] { status = Report(*request, *policy); });
}

}  // namespace replaycheck::tools
