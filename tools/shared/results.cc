#include "tools/shared/results.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/analysis/analyser.h"
#include "common/text/console.h"
#include "common/text/phrases.h"
#include "common/verdict/answer.h"
#include "common/verdict/jobs.h"
#include "common/verdict/json.h"
#include "common/verdict/merge.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/journals.h"
#include "tools/shared/stale_ranks.h"

namespace replaycheck::tools {
namespace {

namespace fs = std::filesystem;

// The first `journals` of the files are journals, and the rest verdicts.
std::vector<absl::StatusOr<Verdict>> ReadAll(const std::vector<std::string>& files,
                                             size_t journals) {
  // Each holds the analysis of one journal in memory.
  constexpr unsigned kMaxWorkers = 8;
  std::vector<absl::StatusOr<Verdict>> verdicts(files.size());
  std::atomic<size_t> next{0};
  std::vector<std::future<void>> workers(std::min<size_t>(
      files.size(), std::clamp(std::thread::hardware_concurrency(), 1U, kMaxWorkers)));
  for (std::future<void>& worker : workers) {
    // The first is this thread, whose heap is the quickest to grow.
    // So is any other, if no thread can be started.
    const std::launch how = &worker == workers.data() ? std::launch::deferred
                                                      : std::launch::async | std::launch::deferred;
    worker = std::async(how, [&] {
      for (size_t i = next++; i < files.size(); i = next++)
        verdicts[i] = i < journals ? JudgeJournal(files[i]) : verdict::Load(files[i]);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
  return verdicts;
}

void ListJournals(const std::vector<Verdict>& verdicts, Results& results) {
  for (const Verdict& verdict : verdicts) {
    if (!verdict.journal.empty()) results.journals.push_back(verdict.journal);
  }
}

void SayIfOnlyOneRank(const Verdict& verdict) {
  if (!IsRank(verdict) || verdict.run.job->size < 2) return;
  text::Complain(absl::StrCat("this is only rank ", verdict.run.job->rank, " of ",
                              verdict.run.job->size, "; to judge the job, name its folder"));
}

Results JobsOf(std::vector<Verdict> ranks, const std::vector<std::string>& paths,
               const SavedResults& saved) {
  Results results;
  const std::vector<Verdict> stale = TakeStaleRanks(ranks, paths, saved);
  if (!stale.empty()) results.about_stale = MessageOnStale(stale);
  const std::vector<std::vector<Verdict>> jobs = JobsInFolders(std::move(ranks));
  for (const std::vector<Verdict>& job : jobs) {
    results.verdicts.push_back(Merge(job, &job == &jobs.back() ? stale.size() : 0));
    ListJournals(job, results);
  }
  return results;
}

}  // namespace

Results ResultsOf(std::vector<Verdict> verdicts) {
  Results results{.verdicts = std::move(verdicts)};
  ListJournals(results.verdicts, results);
  return results;
}

void NoteLoss(const char* summary, const std::vector<std::string>& problems, Verdict& verdict) {
  if (AnswerOf(verdict) == Answer::kSafe) verdict.summary = summary;
  LeaveUnknown(verdict);
  verdict.coverage.complete = false;
  verdict.coverage.lost.insert(verdict.coverage.lost.end(), problems.begin(), problems.end());
}

void NoteMissingRanks(const verdict::Ranks& missing, Results& results) {
  if (missing.empty()) return;
  for (Verdict& verdict : results.verdicts) {
    NoteLoss("not every rank has a whole result",
             {"there is no whole result from " + text::Ranks(missing)}, verdict);
  }
}

Results ReadResults(const std::vector<std::string>& paths) {
  return ReadResults(paths, FindResults(WithOtherRanks(paths)));
}

Results ReadResults(const std::vector<std::string>& paths, const SavedResults& saved) {
  std::vector<std::string> files = saved.journals;
  files.insert(files.end(), saved.verdicts.begin(), saved.verdicts.end());
  std::vector<absl::StatusOr<Verdict>> read = ReadAll(files, saved.journals.size());

  std::vector<Verdict> all;
  std::vector<std::string> problems = saved.problems;
  for (size_t i = 0; i < files.size(); ++i) {
    if (read[i].ok()) {
      all.emplace_back(std::move(*read[i])).file = files[i];
    } else {
      Refuse(read[i].status());
      problems.emplace_back(read[i].status().message());
    }
  }
  // This comes first, as the launcher of an earlier job goes with that job.
  DropIdleHelpers(all);

  // One journal that is named alone is about that process, even if it is a rank.
  std::error_code error;
  const bool merges = paths.size() > 1 || files.size() > 1 ||
                      fs::is_directory(paths.front(), error) || saved.journals.empty();
  if (!merges && !all.empty()) SayIfOnlyOneRank(all.front());
  Results results;
  std::vector<Verdict> ranks;
  for (Verdict& verdict : all)
    (merges && IsRank(verdict) ? ranks : results.verdicts).push_back(std::move(verdict));
  const Results jobs = JobsOf(std::move(ranks), paths, saved);
  results.verdicts.insert(results.verdicts.begin(), jobs.verdicts.begin(), jobs.verdicts.end());
  ListJournals(results.verdicts, results);
  results.journals.insert(results.journals.end(), jobs.journals.begin(), jobs.journals.end());
  results.about_stale = jobs.about_stale;
  results.stored_verdicts = saved.verdicts;
  results.complete = problems.empty();
  if (!problems.empty() && !results.verdicts.empty())
    NoteLoss("another result could not be read", problems, results.verdicts.front());
  return results;
}

}  // namespace replaycheck::tools
