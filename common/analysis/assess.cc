// An outcome starts as unknown unless the run was recorded whole and launched something. Each
// detection and each gap then makes it worse, and nothing makes it better. The obligations see to
// it that whatever was not proved harmless is one of the two.
#include "common/analysis/assess.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/analysis/to_verdict.h"
#include "common/ncu/replay.h"
#include "common/platform/symbols.h"
#include "common/rules/shared/waits.h"
#include "common/rules/table.h"
#include "common/verdict/findings.h"

namespace replaycheck {
namespace {

using rules::Assessment;
using rules::Detection;
using rules::Detections;

void AddUnfollowed(model::Run& run) {
  constexpr std::array kKinds = {"the driver call ", "the launch attribute ",
                                 "the stream memory operation "};
  for (const UnknownSeen& unknown : run.unknown) {
    run.lost.push_back(absl::StrCat("the program uses ",
                                    kKinds[Number(unknown.kind) % kKinds.size()], unknown.name,
                                    ", which this replaycheck does not follow"));
  }
}

// All that needs no rule.
Assessment FactsOf(const model::Model& model, const std::vector<std::string>& also_lost) {
  const auto& stuck_calls = model.stuck_calls().all();
  Assessment process{.share_writers = model.peers().writers(),
                     .footprints = model.usage().footprints(),
                     .was_stuck = !stuck_calls.empty(),
                     .stuck_now = !std::ranges::all_of(stuck_calls, &model::StuckCall::returned),
                     .run = model.run(),
                     .totals = model.totals(),
                     .nvtx_ranges = model.nvtx().opened(),
                     .profiler_ranges = model.markers().started(),
                     .launches_in_range = model.markers().with_launches() != 0,
                     .sites = model.sites()};
  process.run.lost.insert(process.run.lost.end(), also_lost.begin(), also_lost.end());
  AddUnfollowed(process.run);
  if (!process.run.ended) {
    for (const model::WorkPtr& work : model.progress().InFlight())
      process.in_flight.push_back(work->As(Role::kLaunched));
  }
  const std::set<KernelId> overlapping = model.neighbours().Overlapping();
  model.kernels().ForEach([&](KernelId id, const model::Kernel& kernel) {
    process.kernels[id] = {.kernel = kernel,
                           .name = platform::Demangle(kernel.seen.symbol),
                           .warm = model.neighbours().warm().contains(id),
                           .overlaps = overlapping.contains(id),
                           .usage = model.usage().Of(id),
                           .with_peer = model.peers().involved().contains(id)};
  });
  for (const auto& [key, wait] : model.peers().waits()) {
    const auto waiter = process.kernels.find(wait.waiter.kernel);
    if (waiter != process.kernels.end() && wait.pattern != model::PeerPattern::kOneSided)
      waiter->second.on_all_ranks = true;
  }
  return process;
}

// What is unknown because the recording does not show it.
Outcomes Unseen(const Assessment& process) {
  Outcomes unseen;
  if (!process.Complete() || process.totals.launches == 0) {
    for (const Mode mode : kModes) unseen.Add(mode, Outcome::kUnknown);
  }
  // The markers may lie outside the window.
  if (process.run.Windowed() && !process.launches_in_range)
    unseen.Add(ncu::WhereMarked(Outcome::kUnknown));
  return unseen;
}

// The probe did not watch this launch, or its watch was not enough.
bool OnlyLacksHold(GapReason reason) {
  const bool skipped_by_probe = reason <= GapReason::kNoAnswer;
  return skipped_by_probe || reason == GapReason::kNotHeld || reason == GapReason::kThreadOrder ||
         reason == GapReason::kUnfinished || reason == GapReason::kHostMemoryUnwatched;
}

// The detection shows a wait or a signal of the same kernel as the gap's launch.
bool ReportsSameLaunch(const Detection& detection, const Party& launch, const Gap& gap) {
  if (detection.rule->partner == rules::Partner::kNone) return false;
  if (detection.outcomes == Outcomes() && detection.cause != rules::kOnlyDelays) return false;
  const Party& subject = detection.parties.front();
  if (launch.kind == WorkKind::kGraph)
    return subject.in_graph && gap.kernels.contains(subject.kernel);
  return subject.kind == launch.kind && subject.kernel == launch.kernel;
}

// Of the `open` modes, those that such a hazard could break and was not seen to.
Outcomes StillOpen(const Outcomes& open, const Detection& detection) {
  if (detection.cause == rules::kOnlyDelays) return {};
  Outcomes still;
  for (const Mode mode : kModes) {
    const bool repeats = mode == Mode::kKernel || mode == Mode::kGraph || mode == Mode::kRange;
    const bool could_break = repeats || detection.rule->partner != rules::Partner::kOtherThread;
    if (could_break && detection.outcomes[mode] == Outcome::kOk) still.Add(mode, open[mode]);
  }
  return still;
}

// The probe leaves a kernel alone once it has shown a hazard. Its other launches are taken to be
// alike, so their gaps shrink or go.
void CloseLikeReported(const Detections& detections, obligations::Settlement& settled) {
  std::vector<Gap> left;
  for (Gap& gap : settled.gaps) {
    bool reported = false;
    for (const Detection& detection : detections) {
      if (!gap.party || !OnlyLacksHold(gap.reason) ||
          !ReportsSameLaunch(detection, *gap.party, gap))
        continue;
      reported = true;
      gap.outcomes = StillOpen(gap.outcomes, detection);
    }
    if (reported && gap.outcomes == Outcomes()) {
      settled.closures[Closure::kOpen] -= gap.count;
      settled.closures[Closure::kLikeReportedLaunch] += gap.count;
    } else {
      left.push_back(std::move(gap));
    }
  }
  settled.gaps = std::move(left);
}

Detections Fold(const Detections& detections, const Assessment& process) {
  std::map<std::string, size_t> places;
  Detections distinct;
  for (const Detection& detection : detections) {
    const auto [place, added] =
        places.try_emplace(verdict::IdentityOf(FindingOf(detection, process)), distinct.size());
    if (added) {
      distinct.push_back(detection);
      continue;
    }
    Detection& known = distinct[place->second];
    std::vector<rules::Extent> extents = std::exchange(known.extents, {});
    extents.insert(extents.end(), detection.extents.begin(), detection.extents.end());
    const bool in_one_range = known.enclosing == detection.enclosing;
    verdict::Absorb(known, detection);
    known.extents = std::move(extents);
    if (!in_one_range) known.enclosing.reset();
  }
  verdict::SortGravestFirst(distinct);
  return distinct;
}

// One gap for each reason and kernel.
std::vector<Gap> Fold(const std::vector<Gap>& gaps) {
  std::vector<Gap> distinct;
  std::map<std::pair<GapReason, KernelId>, size_t> places;
  for (const Gap& gap : gaps) {
    const auto [place, added] = places.try_emplace(
        {gap.reason, gap.party ? gap.party->kernel : KernelId{}}, distinct.size());
    if (added) {
      distinct.push_back(gap);
      continue;
    }
    Gap& same = distinct[place->second];
    same.count += gap.count;
    same.outcomes.Add(gap.outcomes);
    same.kernels.insert(gap.kernels.begin(), gap.kernels.end());
    same.stuck_for = std::max(same.stuck_for, gap.stuck_for);
  }
  return distinct;
}

std::map<Dependency, uint64_t> DependenciesOf(const model::Model& model,
                                              const Detections& detections) {
  std::map<Dependency, uint64_t> dependencies = model.order().Edges();
  dependencies.insert(model.harmless_waits().begin(), model.harmless_waits().end());
  for (const auto& [stream, count] : model.graph_edges())
    dependencies[{.kind = DependencyKind::kGraph, .from = stream, .to = stream}] = count;
  for (const Detection& detection : detections) {
    const std::vector<Party>& parties = detection.parties;
    const auto writer = std::ranges::find(parties, Role::kWriter, &Party::role);
    if (writer == parties.end()) continue;
    const Party& other = parties[writer == parties.begin() ? 1 : 0];
    dependencies[{.kind = DependencyKind::kMemory,
                  .from = writer->stream,
                  .to = other.stream,
                  .from_kernel = writer->kernel,
                  .to_kernel = other.kernel,
                  .harmless = false}] += detection.count;
  }
  return dependencies;
}

// It takes the detections before they are folded, since two kernels can have one name. What
// befalls a range, or has no kernel to blame, befalls every kernel.
void BlameKernels(const Detections& detections, Assessment& process) {
  Outcomes shared = Unseen(process);
  shared.Add(Mode::kRange, process.outcomes[Mode::kRange])
      .Add(Mode::kAppRange, process.outcomes[Mode::kAppRange]);
  const auto blame = [&](KernelId kernel, const Outcomes& outcomes) {
    if (const auto found = process.kernels.find(kernel); found != process.kernels.end())
      found->second.outcomes.Add(outcomes);
  };
  for (const Detection& detection : detections) {
    if (detection.rule->befalls_every_kernel) shared.Add(detection.outcomes);
    for (const Party& party : detection.parties) blame(party.kernel, detection.outcomes);
  }
  for (const Gap& gap : process.gaps) {
    if (!gap.party || (!IsLaunch(gap.party->kind) && gap.kernels.empty())) shared.Add(gap.outcomes);
    if (gap.party) blame(gap.party->kernel, gap.outcomes);
    for (const KernelId kernel : gap.kernels) blame(kernel, gap.outcomes);
  }
  for (auto& [id, kernel] : process.kernels) kernel.outcomes.Add(shared);
}

}  // namespace

Assessment AssessRun(const model::Model& model, obligations::Settlement settled,
                     const std::vector<std::string>& also_lost) {
  Assessment process = FactsOf(model, also_lost);
  const Detections detections = rules::Detect(
      model.run().start.inside_ncu ? &rules::Rule::find_inside_ncu : &rules::Rule::find,
      rules::RunEvidence{.model = model, .settled = settled, .process = process});
  CloseLikeReported(detections, settled);
  process.detections = Fold(detections, process);
  process.gaps = Fold(settled.gaps);
  process.closures = settled.closures;
  process.dependencies = DependenciesOf(model, process.detections);

  process.outcomes = Unseen(process);
  for (const Detection& detection : process.detections) process.outcomes.Add(detection.outcomes);
  for (const Gap& gap : process.gaps) process.outcomes.Add(gap.outcomes);
  BlameKernels(detections, process);
  return process;
}

Detections AssessCommand(const rules::CommandEvidence& evidence, Assessment& process) {
  Detections detections = rules::Detect(&rules::Rule::find_in_command, evidence);
  for (const Detection& detection : detections) {
    process.outcomes.Add(detection.outcomes);
    if (std::optional<rules::CommandAssessment>& command = process.command)
      command->outcome = std::max(command->outcome, detection.outcomes[command->mode]);
  }
  process.detections.insert(process.detections.begin(), detections.begin(), detections.end());
  return detections;
}

}  // namespace replaycheck
