// `replaycheck check`: runs the program of an ncu command without ncu, and judges that command.
#include "common/analysis/check.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/journal/open.h"
#include "common/ncu/prefix.h"
#include "common/options/paths.h"
#include "common/platform/process.h"
#include "common/platform/words.h"
#include "common/text/console.h"
#include "common/verdict/answer.h"
#include "common/verdict/jobs.h"
#include "tools/commands/commands.h"
#include "tools/shared/aftermath.h"
#include "tools/shared/launch.h"
#include "tools/shared/ncu_command.h"
#include "tools/shared/policy.h"
#include "tools/shared/results.h"
#include "tools/shared/show.h"

namespace replaycheck::tools {
namespace {

constexpr const char* kCheckUsage =
    "replaycheck check [options] [LAUNCHER...] ncu [NCU OPTION...] PROGRAM [ARGUMENT...]";

// Runs count from 1. A path without %p would be the same for each.
std::string OutputOfRun(const std::string& pattern, uint32_t run) {
  const bool needs_number = run > 1 && ExpandOutput(pattern, 1) == ExpandOutput(pattern, 2);
  return needs_number ? WithProcessId(pattern, run) : pattern;
}

// A run may never start, and the verdict of an earlier check must not pass for it.
void ReplaceVerdictsOfLaterRuns(const std::vector<std::string>& program, Options options,
                                uint32_t runs) {
  const std::string pattern = options.output;
  for (uint32_t run = 2; run <= runs; ++run) {
    options.output = OutputOfRun(pattern, run);
    ReplaceEarlierVerdict(program, options, platform::WallClock());
  }
}

// Whether the process that the check starts is the one that ncu would start, and not a launcher.
bool StartsProgramItself(const ncu::Command& command) {
  return std::ranges::all_of(command.prefix, [](const std::string& word) {
    return word == "sudo" || word == "env" || word.starts_with('-') || absl::StrContains(word, '=');
  });
}

absl::Status NeedsShell(const std::string& word) {
  return absl::InvalidArgumentError(word + " needs a shell; leave out the quotes around the line");
}

// Unlike a shell, ncu finds a program in the current folder too.
absl::StatusOr<std::vector<std::string>> ProgramOf(const ncu::PastedLine& line,
                                                   ncu::Command command) {
  if (command.program.empty()) return absl::InvalidArgumentError("the ncu command has no program");
  if (const std::string word = line.UnexpandedIn(command.program); !word.empty())
    return NeedsShell(word);
  std::string& name = command.program[0];
  if (std::error_code error; name == platform::BaseName(name) && !platform::FindOnPath(name) &&
                             std::filesystem::is_regular_file(name, error))
    name = (std::filesystem::path(".") / name).string();
  return ncu::WithoutNcu(command);
}

// The shell has split the line already, unless it was given in quotes.
absl::StatusOr<ncu::PastedLine> LineOf(const std::vector<std::string>& words) {
  const bool quoted = words.size() == 1 && words[0].find_first_of(" \n") != std::string::npos;
  absl::StatusOr<ncu::PastedLine> line =
      quoted ? ncu::PastedLine::FromText(words[0]) : ncu::PastedLine::FromWords(words);
  if (!line.ok()) return line;
  if (line->ncu.empty()) return absl::InvalidArgumentError(absl::StrCat("usage: ", kCheckUsage));
  if (!line->depends_on.empty()) return NeedsShell(line->depends_on);
  return line;
}

// The ranks of the command's jobs that left no journal, as those on other hosts do.
verdict::Ranks UnseenRanks(const Launched& launched) {
  if (!launched.StartedWholeJob()) return {};
  std::map<std::string, verdict::Ranks> unseen_of_jobs;
  for (const ResultPaths& paths : launched.results) {
    const std::optional<JobSeen> job = journal::JobOf(paths.journal);
    if (!job) continue;
    const auto [unseen, is_new] = unseen_of_jobs.try_emplace(job->id);
    if (is_new) unseen->second = verdict::AllRanks(job->size);
    unseen->second.erase(job->rank);
  }
  verdict::Ranks all;
  for (auto& [id, unseen] : unseen_of_jobs) all.merge(unseen);
  return all;
}

// The first of `recorded` is that of `launched`, and any others are compared with it.
absl::StatusOr<Results> JudgeRun(const PlanRequest& request, const Launched& launched,
                                 const std::vector<RecordedRun>& recorded) {
  absl::StatusOr<CheckedCommand> checked = CheckCommand(request, recorded);
  if (!checked.ok()) return checked.status();
  AddNcuFailures(request, checked->processes);
  DropRefusedSteps(request, checked->plan);
  Results results = ResultsOf(checked->Verdicts());
  NoteMissingRanks(UnseenRanks(launched), results);
  return results;
}

// The verdicts of all the runs of a check.
struct JudgedRuns {
  // Those of the first run with a kernel, and of each later one that fails in a new way.
  Results shown;
  // The rest, which would change nothing in the exit status.
  std::vector<Verdict> others;
  // Messages on the runs in which no kernel was seen.
  std::vector<std::string> empty_runs;
};

absl::StatusOr<JudgedRuns> JudgeRuns(const PlanRequest& request, const std::vector<Launched>& runs,
                                     const Policy& policy) {
  std::vector<RecordedRun> recorded;
  for (const Launched& launched : runs) {
    recorded.push_back(
        {.root = StartsProgramItself(request.command) ? launched.pid : std::nullopt});
    for (const ResultPaths& paths : launched.results)
      recorded.back().journals.push_back(paths.journal);
  }
  JudgedRuns judged;
  // A way to end is an exit status, and whether a verdict is unsafe, which the gate may allow.
  std::set<std::pair<int, bool>> known_ways = {{kExitSafe, false}};
  for (size_t run = 0; run < runs.size(); ++run) {
    absl::StatusOr<Results> results =
        JudgeRun(request, runs[run], run == 0 ? recorded : std::vector{recorded[run]});
    if (!results.ok()) return results.status();
    std::vector<Verdict>& verdicts = results->verdicts;
    const std::string name = absl::StrCat("run ", run + 1);
    if (verdicts.empty()) {
      if (run > 0) text::Complain(name + " does not pass");
      judged.empty_runs.push_back("no kernel was seen in " + name);
      continue;
    }
    const int status = policy.StatusOf(verdicts);
    const bool unsafe = std::ranges::count(verdicts, Answer::kUnsafe, verdict::AnswerOf) != 0;
    const bool is_new = known_ways.emplace(status, unsafe).second;
    if (is_new && run > 0)
      text::Complain(name + (status == kExitSafe ? " passes, but is unsafe" : " does not pass"));
    const bool show = is_new || judged.shown.verdicts.empty();
    std::ranges::move(verdicts, std::back_inserter(show ? judged.shown.verdicts : judged.others));
  }
  return judged;
}

// Prints the report, stores each run's verdicts, and returns the exit status. There are fewer runs
// than were asked for if a signal ended the check.
int ReportRuns(const PlanRequest& request, const std::vector<Launched>& runs, size_t asked_for,
               Policy& policy) {
  std::map<std::string, std::string> verdict_beside;
  for (const Launched& launched : runs) {
    if (!launched.pid || !launched.complete) return kExitUsage;
    for (const ResultPaths& paths : launched.results) verdict_beside[paths.journal] = paths.verdict;
  }
  absl::StatusOr<JudgedRuns> judged = JudgeRuns(request, runs, policy);
  if (!judged.ok()) return Refuse(judged.status());
  auto& [shown, others, empty_runs] = *judged;
  if (shown.verdicts.empty()) return policy.JudgeNothingSeen();
  if (runs.size() < asked_for) {
    empty_runs.push_back(absl::StrCat("no kernel was seen after run ", runs.size(), " of ",
                                      asked_for, ", as the check was interrupted"));
  }
  if (!empty_runs.empty())
    NoteLoss("not every run has a result", empty_runs, shown.verdicts.front());
  // Before the report, which gives the hits of each suppression in all runs.
  for (Verdict& verdict : others) policy.suppressions.Apply(verdict);
  const int status = Show(shown, "text", policy);
  for (const Verdict& verdict : shown.verdicts) Rewrite(verdict_beside[verdict.journal], verdict);
  for (const Verdict& verdict : others) Rewrite(verdict_beside[verdict.journal], verdict);
  // An unsafe verdict stays so despite the loss, and --fail-on may allow it.
  return !empty_runs.empty() && status == kExitSafe ? policy.JudgeNothingSeen() : status;
}

int Check(const std::vector<std::string>& words, uint32_t runs, std::optional<Time> timeout,
          Policy& policy) {
  const absl::StatusOr<ncu::PastedLine> line = LineOf(words);
  if (!line.ok()) return Refuse(line.status());
  const absl::StatusOr<PlanRequest> request = ReadCommand(*line);
  if (!request.ok()) return Refuse(request.status());
  const absl::StatusOr<std::vector<std::string>> without_ncu = ProgramOf(*line, request->command);
  if (!without_ncu.ok()) return Refuse(without_ncu.status());
  const std::vector<std::string>& program = *without_ncu;
  if (const absl::Status legal = CheckLegal(*request); !legal.ok()) return Refuse(legal);

  platform::SetVariable("REPLAYCHECK_QUIET", "1");
  std::vector<std::string> problems;
  const Options options = OptionsFromEnvironment(problems);
  ReplaceVerdictsOfLaterRuns(program, options, runs);
  std::vector<Launched> done;
  for (uint32_t run = 1; run <= runs; ++run) {
    if (run > 1) platform::SetVariable("REPLAYCHECK_OUTPUT", OutputOfRun(options.output, run));
    const Launched& launched = done.emplace_back(Launch(program, timeout));
    if (launched.pid && launched.status != 0)
      text::Complain(
          absl::StrCat(program[0], " ends with status ", launched.status, " even without ncu"));
    if (!launched.pid || launched.interrupted) break;
  }
  const int status = ReportRuns(*request, done, runs, policy);
  done.back().PassOnCtrlC();
  return status;
}

}  // namespace

void AddCheck(CLI::App& app, const std::vector<std::string>& words, int& status) {
  CLI::App* command = app.add_subcommand(
      "check", "Run an ncu command's program without ncu, and judge that command");
  command->usage(kCheckUsage);
  const auto timeout = AddLaunchOptions(*command);
  const auto runs = std::make_shared<uint32_t>(1);
  command->add_option("--runs", *runs, "Run it this often, to see whether its launches differ")
      ->type_name("N")
      ->check(CLI::Range(1, 100).description(""));
  command->footer(kStatusHelp);
  const auto policy = AddPolicyOptions(*command);
  command->callback([&words, &status, runs, timeout, policy] {
    status = Check(words, *runs, *timeout, *policy);
  });
}

}  // namespace replaycheck::tools
