#include "common/analysis/analyser.h"

#include <set>

#include "common/analysis/assess.h"
#include "common/analysis/costs.h"
#include "common/analysis/to_verdict.h"
#include "common/journal/open.h"
#include "common/options/job.h"
#include "common/plan/plan.h"
#include "common/platform/process.h"

namespace replaycheck {

void Analyser::Follow(std::string_view journal) {
  reader_.Follow(journal, [this](const Event& event) { Apply(event); });
}

void Analyser::Finish(std::string_view journal) {
  reader_.Finish(journal, [this](const Event& event) { Apply(event); });
}

bool Analyser::FinishBy(std::string_view journal, std::chrono::steady_clock::time_point deadline) {
  // About a millisecond's worth of events.
  constexpr uint64_t kBytesBetweenLooks = uint64_t{64} << 10U;
  while (
      reader_.Advance(journal, kBytesBetweenLooks, [this](const Event& event) { Apply(event); })) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

rules::Assessment Analyser::Assess() const {
  std::vector<std::string> lost;
  if (!reader_.damage().empty()) lost.push_back(reader_.damage());
  if (reader_.unfinished() != 0)
    lost.emplace_back("the journal has records that were never finished");
  return AssessRun(model_, tracker_.Settle(), lost);
}

Verdict Analyser::Conclude(std::string_view journal) const {
  rules::Assessment process = Assess();
  Plan plan;
  // Plain ncu has no filter, so only a cudaProfilerStop can keep it from every launch.
  if (process.answer() == Answer::kSafe && process.totals.profiled == 0) {
    AssessCommand(
        {.process = process, .selects_nothing = true, .miss = ncu::FilterMistake::kStopped},
        process);
  } else {
    plan = MakePlan(
        {{.assessment = &process, .journal = journal}},
        {.command = {.program = CommandToRepeat(process.run.start, process.run.job.has_value())}});
  }
  AddCosts(process, nullptr);
  return VerdictOf(process, plan);
}

absl::StatusOr<rules::Assessment> AssessJournal(const std::string& path) {
  const auto file = journal::Open(path);
  if (!file.ok()) return file.status();
  Analyser analyser;
  analyser.Finish((*file)->bytes());
  return analyser.Assess();
}

absl::StatusOr<Verdict> JudgeJournal(const std::string& path, Observer observer) {
  const auto file = journal::Open(path);
  if (!file.ok()) return file.status();
  // This comes first, as the process may end while its journal is read.
  const bool is_running = (*file)->HasWriter();
  Analyser analyser(std::move(observer));
  analyser.Finish((*file)->bytes());
  // If it was cut between two records, it must not pass for that of an idle helper that was killed.
  const model::Model& model = analyser.model();
  if (!model.run().ended && model.totals().launches == 0 &&
      analyser.position() == (*file)->bytes().size() && !journal::HasUnusedSpace((*file)->bytes()))
    analyser.Apply(EvidenceLost{"the journal is cut short before any launch"});
  Verdict verdict = analyser.Conclude((*file)->bytes());
  verdict.journal = path;
  if (is_running && !verdict.run.ended_ms)
    verdict.run.last_seen_ms = platform::WallClock() / kMillisecond;
  return verdict;
}

Verdict Unanalysed(std::string_view journal) {
  const journal::Beginning beginning = journal::BeginningOf(journal);
  Analyser analyser;
  analyser.Apply(beginning.start);
  if (beginning.job) analyser.Apply(*beginning.job);
  if (beginning.versions) analyser.Apply(*beginning.versions);
  analyser.Apply(EvidenceLost{
      "the analysis was not finished in time; `replaycheck report` finishes it from the journal"});
  analyser.Apply(RunEnded{.time = platform::WallClock()});
  return VerdictOf(analyser.Assess(), Plan());
}

std::vector<SiteId> UnlocatedSites(const rules::Assessment& process,
                                   const std::function<bool(SiteId)>& wanted_for_kernel) {
  std::vector<SiteId> sites;
  std::set<SiteId> listed;
  const auto want = [&](SiteId site) {
    if (site != SiteId{} && !process.sites.contains(site) && listed.insert(site).second)
      sites.push_back(site);
  };
  for (const rules::Detection& detection : process.detections) {
    for (const Party& party : detection.parties) want(party.site);
    if (detection.memory && detection.memory->allocation) want(detection.memory->allocation->site);
  }
  for (const Gap& gap : process.gaps) {
    if (gap.party) want(gap.party->site);
    if (gap.other) want(gap.other->site);
  }
  for (const auto& [id, kernel] : process.kernels) {
    if (wanted_for_kernel(kernel.usage.site)) want(kernel.usage.site);
  }
  return sites;
}

}  // namespace replaycheck
