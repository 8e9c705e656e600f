// `replaycheck run`: runs a program once, for its verdict.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "common/options/paths.h"
#include "common/report/job_text.h"
#include "common/report/merge.h"
#include "common/verdict/analyser.h"
#include "tools/commands.h"
#include "tools/launch.h"
#include "tools/policy.h"
#include "tools/results.h"

namespace replaycheck::tools {
namespace {

// A verdict's file may be a pipe, or could not be written.
report::Document DocumentAt(const std::string& path) {
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    if (report::Document document = ReadDocument(path); document.contains("findings"))
      return document;
  }
  const absl::StatusOr<Verdict> verdict = JudgeJournal(JournalPath(path));
  if (!verdict.ok()) Refuse(verdict.status());
  return verdict.ok() ? report::DocumentOf(*verdict) : report::Document();
}

// Each rank has spoken for itself.
void SumUpJob(std::vector<report::RankResult> ranks) {
  std::vector<std::string> problems;
  if (ranks.size() < 2 || OptionsFromEnvironment(problems).quiet) return;
  const size_t stale = report::DropStale(ranks);
  // Ranks on other hosts are not in this process's list.
  const report::Document merged = report::Merge(ranks, stale);
  if (merged.at("job").at("missing").empty())
    platform::Write(platform::Output::kError, report::JobText(merged, /*in_full=*/false));
}

int Run(const std::vector<std::string>& program, std::optional<Time> timeout, Policy& policy) {
  if (program.empty())
    return Refuse("no program to run; usage: replaycheck [options] -- PROGRAM [ARGUMENT...]");
  const Launched launched = Launch(program, timeout);
  const bool judges = !policy.fail_on.empty() || !policy.suppressions.empty();
  if (!launched.pid || (!judges && launched.verdicts.size() < 2)) return launched.status;
  std::vector<report::Document> documents;
  std::vector<report::RankResult> ranks;
  for (const std::string& path : launched.verdicts) {
    report::Document document = DocumentAt(path);
    if (document.is_null()) continue;
    policy.suppressions.Apply(document);
    if (!policy.suppressions.empty()) Rewrite(path, document);
    if (report::IsRank(document)) ranks.emplace_back(document, path);
    documents.push_back(std::move(document));
  }
  if (!ranks.empty()) std::erase_if(documents, report::IsBystander);
  SumUpJob(std::move(ranks));
  platform::Write(platform::Output::kError, policy.suppressions.Text());
  if (launched.status != 0 || policy.fail_on.empty()) return launched.status;
  // A program that never starts CUDA is inconclusive.
  const bool fails = documents.empty() ? std::ranges::count(policy.fail_on, "inconclusive") != 0
                                       : policy.StatusOf(documents) == kExitUnsafe;
  return fails ? kExitUnsafe : 0;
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
