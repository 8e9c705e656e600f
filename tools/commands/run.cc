// `replaycheck run`: runs a program once, for its verdict.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "common/analysis/analyser.h"
#include "common/journal/open.h"
#include "common/options/job.h"
#include "common/platform/process.h"
#include "common/report/text.h"
#include "common/text/phrases.h"
#include "common/verdict/fold.h"
#include "common/verdict/jobs.h"
#include "common/verdict/json.h"
#include "common/verdict/merge.h"
#include "tools/commands/commands.h"
#include "tools/shared/launch.h"
#include "tools/shared/policy.h"
#include "tools/shared/show.h"

namespace replaycheck::tools {
namespace {

// Otherwise it is a pipe or a device, or could not be written.
bool IsStored(const std::string& verdict_path) {
  std::error_code error;
  return !IsDevice(verdict_path) && std::filesystem::is_regular_file(verdict_path, error);
}

absl::StatusOr<Verdict> VerdictAt(const ResultPaths& paths, Time began, const Policy& policy) {
  absl::StatusOr<Verdict> verdict =
      IsStored(paths.verdict) ? verdict::Load(paths.verdict) : absl::NotFoundError("");
  // Only the journal has the names that a suppression could match in a folded finding.
  if (!verdict.ok() || (!policy.suppressions.empty() && HasFoldedFindings(*verdict)))
    verdict = JudgeJournal(paths.journal);
  if (verdict.ok() && verdict->run.began_ms != began / kMillisecond)
    return absl::DataLossError(paths.verdict +
                               " was replaced by the result of another run, or damaged");
  return verdict;
}

bool AnyRankLeftItsSummary(const Launched& launched) {
  return std::ranges::any_of(launched.results, [](const ResultPaths& paths) {
    return IsSummedUp(journal::JobOf(paths.journal));
  });
}

// Prints one summary for each job. Returns the ranks that have no result here, in any of them.
verdict::Ranks SumUpJobs(std::vector<Verdict> ranks, const Launched& launched) {
  std::erase_if(ranks, [](const Verdict& verdict) { return !IsRank(verdict); });
  std::vector<std::string> problems;
  const bool quiet = OptionsFromEnvironment(problems).quiet;
  const bool must_speak = AnyRankLeftItsSummary(launched);
  verdict::Ranks missing;
  for (const std::vector<Verdict>& results : SplitIntoJobs(std::move(ranks))) {
    const Verdict job = Merge(results, /*stale=*/0);
    missing.insert(job.job->missing.begin(), job.job->missing.end());
    if (quiet || (!must_speak && (results.size() == 1 || !job.job->missing.empty()))) continue;
    constexpr platform::Output kError = platform::Output::kError;
    const std::string folder =
        std::filesystem::path(launched.results[0].verdict).parent_path().string();
    platform::Write(kError, report::Summary(job, folder, text::Style::Of(kError)));
  }
  return missing;
}

// The exit status of the whole command.
int ApplyPolicy(const Launched& launched, Policy& policy) {
  const bool judges = !policy.fail_on.empty() || !policy.suppressions.empty();
  const bool sums_up = launched.results.size() > 1 || AnyRankLeftItsSummary(launched);
  if (!launched.pid || (!judges && !sums_up)) return launched.status;
  bool complete = launched.complete;
  std::vector<Verdict> verdicts;
  for (const ResultPaths& paths : launched.results) {
    absl::StatusOr<Verdict> verdict = VerdictAt(paths, launched.began, policy);
    if (!verdict.ok()) {
      Refuse(verdict.status());
      complete = false;
      continue;
    }
    policy.suppressions.Apply(*verdict);
    if (!policy.suppressions.empty() && IsStored(paths.verdict)) Rewrite(paths.verdict, *verdict);
    verdicts.push_back(std::move(*verdict));
  }
  DropIdleHelpers(verdicts);
  const verdict::Ranks missing = SumUpJobs(verdicts, launched);
  platform::Write(platform::Output::kError, policy.suppressions.Text());
  if (launched.status != 0 || policy.fail_on.empty()) return launched.status;

  DropIdleRanks(verdicts);
  if (policy.Judge(verdicts) == kExitUnsafe) return kExitUnsafe;
  if (!complete) return Refuse("--fail-on cannot pass, as a result is missing");
  if (!missing.empty() && launched.StartedWholeJob()) {
    return Refuse("--fail-on cannot pass, as there is no result from " + text::Ranks(missing) +
                  "; start replaycheck inside the launcher");
  }
  // A program that never starts CUDA is inconclusive.
  if (!verdicts.empty() || std::ranges::count(policy.fail_on, "inconclusive") == 0) return 0;
  SayThatGateFails("inconclusive", verdicts);
  return kExitUnsafe;
}

int Run(const std::vector<std::string>& program, std::optional<Time> timeout, Policy& policy) {
  if (program.empty())
    return Refuse("no program to run; usage: replaycheck [options] -- PROGRAM [ARGUMENT...]");
  platform::SetVariable(kSumsUpVariable, JobFromEnvironment() ? "" : "1");
  const Launched launched = Launch(program, timeout);
  const int status = ApplyPolicy(launched, policy);
  launched.PassOnCtrlC();
  return status;
}

}  // namespace

void AddRun(CLI::App& app, const std::vector<std::string>& program, int& status) {
  CLI::App* command = app.add_subcommand("run", "Run a program once, and write its verdict");
  command->usage("replaycheck [run] [options] -- PROGRAM [ARGUMENT...]");
  const auto timeout = AddLaunchOptions(*command);
  const auto policy = AddPolicyOptions(*command);
  command->callback(
      [&program, &status, policy, timeout] { status = Run(program, *timeout, *policy); });
}

}  // namespace replaycheck::tools
