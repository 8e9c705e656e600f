#include "common/analysis/to_verdict.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/analysis/sentences.h"
#include "common/plan/estimate.h"
#include "common/plan/plan_text.h"
#include "common/plan/recommendation.h"
#include "common/plan/ui_settings.h"
#include "common/rules/rule.h"
#include "common/text/escape.h"

namespace replaycheck {
namespace {

// Equal handles on two hosts are two memories, which the merge allows for.
std::string ShareName(uint64_t share) { return absl::StrCat(absl::Hex(share)); }

verdict::Location LocationOf(SiteId site, const rules::Assessment& process) {
  const auto found = process.sites.find(site);
  if (found == process.sites.end()) return {};
  return {
      .file = found->second.file, .line = found->second.line, .function = found->second.function};
}

std::optional<LoopSite> LoopOf(const Party& party, const rules::Assessment& process) {
  const auto kernel = process.kernels.find(party.kernel);
  if (!party.loop || kernel == process.kernels.end()) return std::nullopt;
  const std::vector<LoopSite>& loops = kernel->second.kernel.seen.loops;
  return *party.loop < loops.size() ? std::optional(loops[*party.loop]) : std::nullopt;
}

verdict::Party PartyOf(const Party& party, const rules::Assessment& process) {
  const auto since_start = [start = process.run.start.time](Time time) {
    return time > start ? std::optional(std::chrono::nanoseconds(time - start)) : std::nullopt;
  };
  return {.role = party.role,
          .kind = party.kind,
          .kernel = process.KernelName(party.kernel),
          .stream = Number(party.stream),
          .thread = Number(party.thread),
          .in_graph = party.in_graph,
          .nvtx_range = party.range,
          .location = LocationOf(party.site, process),
          .wait_loop = LoopOf(party, process),
          .called = since_start(party.called),
          .started = since_start(party.started),
          .ended = since_start(party.ended)};
}

verdict::Memory MemoryOf(const Place& place, const rules::Assessment& process) {
  verdict::Memory memory{.kind = place.kind(),
                         .address = absl::StrCat("0x", absl::Hex(place.address)),
                         .size = place.size};
  if (const std::optional<Allocated>& allocation = place.allocation) {
    memory.offset = place.address - allocation->address;
    memory.allocation = {
        .size = allocation->size,
        .symbol = allocation->name,
        .share = allocation->share > kUnnamedShare ? ShareName(allocation->share) : "",
        .location = LocationOf(allocation->site, process)};
  }
  return memory;
}

verdict::Gap GapOf(const Gap& gap, const rules::Assessment& process) {
  verdict::Gap result{.reason = gap.reason,
                      .count = gap.count,
                      .message = Describe(gap, process),
                      .outcomes = gap.outcomes};
  if (gap.party) result.party = PartyOf(*gap.party, process);
  if (gap.other) result.other = PartyOf(*gap.other, process);
  return result;
}

double GpuTimeOf(const rules::KernelAssessment& entry) {
  return entry.usage.all.typical * entry.kernel.launches;
}

verdict::Kernel KernelOf(const rules::KernelAssessment& entry, const rules::Assessment& process) {
  const model::Kernel& kernel = entry.kernel;
  const model::Usage::Kernel& usage = entry.usage;
  return {.name = entry.name,
          .symbol = kernel.seen.symbol,
          .launches = kernel.launches,
          .held = kernel.held,
          .can_wait = kernel.seen.waits,
          .outcomes = entry.outcomes,
          .code_not_followed = kernel.seen.opaque,
          .gpu_time_us = GpuTimeOf(entry) / kMicrosecond,
          .median_us = static_cast<double>(usage.all.median) / kMicrosecond,
          .timed_launches = usage.all.launches,
          .grid = {usage.grid.begin(), usage.grid.end()},
          .block = {usage.block.begin(), usage.block.end()},
          .location = LocationOf(usage.site, process),
          .shape_varies = usage.shape_varies,
          .in_graph = usage.in_graph};
}

void AddShareOfTime(const rules::Assessment& process, verdict::NcuCommand& command) {
  // A kernel with less of the time than this is not worth a mention.
  constexpr double kHotShare = 0.05;
  double total = 0;
  double covered = 0;
  std::map<std::string, double> missed;
  for (const auto& [id, entry] : process.kernels) {
    total += GpuTimeOf(entry);
    (entry.kernel.profiled != 0 ? covered : missed[entry.kernel.seen.symbol]) += GpuTimeOf(entry);
  }
  if (total == 0 || command.mode >= Mode::kRange) return;
  command.gpu_time_percent = 100 * covered / total;
  for (const auto& [symbol, time] : missed) {
    if (time >= kHotShare * total) command.missed.push_back(symbol);
  }
  std::ranges::stable_sort(command.missed, std::greater(),
                           [&](const std::string& symbol) { return missed.at(symbol); });
}

verdict::Step StepOf(const PlanStep& step, const rules::Assessment& process) {
  const Os os = process.run.start.os;
  verdict::Step result{.argv = step.Argv(),
                       .command = text::ForShell(step.Argv(), os),
                       .mode = step.mode,
                       .needs_markers = step.needs_markers,
                       .description = Describe(step),
                       .covers = step.covers,
                       .timing_notes = TimingNotes(step, process),
                       .program_runs = step.Runs(),
                       .ranges = FormatRanges(step.ranges),
                       .seconds = SecondsFor(step, process),
                       .caveat = Caveat(step, process),
                       .one_rank = step.one_rank};
  for (const auto& [field, value] : UiSettings(step, os))
    result.ui_settings.push_back({.field = field, .value = value});
  return result;
}

verdict::Coverage CoverageOf(const rules::Assessment& process) {
  const model::Totals& totals = process.totals;
  const model::Run& run = process.run;
  verdict::Coverage coverage{.complete = process.Complete(),
                             .events = totals.events,
                             .launches = totals.launches,
                             .graph_launches = totals.graph_launches,
                             .transfers = totals.transfers,
                             .refused_calls = totals.refused,
                             .streams = totals.streams,
                             .allocations = totals.allocations,
                             .profiler_ranges = process.profiler_ranges,
                             .nvtx = {.reach = run.start.nvtx,
                                      .ranges = process.nvtx_ranges,
                                      .note = Describe(run.start.nvtx)},
                             .probe = {.enabled = run.start.probe,
                                       .held = totals.held,
                                       .held_ms = totals.hold_time / kMillisecond},
                             .obligations = process.closures,
                             .timing_paused = run.timing_paused,
                             .lost = run.lost};
  for (const auto& [id, entry] : process.kernels) {
    const model::Kernel& kernel = entry.kernel;
    if (kernel.seen.waits)
      coverage.probe.waiters_not_held += kernel.launches - std::min(kernel.launches, kernel.held);
  }
  for (const Gap& gap : process.gaps) coverage.not_judged.push_back(GapOf(gap, process));
  for (const Party& launch : process.in_flight)
    coverage.in_flight.push_back(PartyOf(launch, process));
  if (!run.Windowed()) return coverage;
  verdict::Window& window = coverage.window.emplace();
  if (run.opened)
    window = {.opened_by = run.opened->by, .launches_before = run.opened->launches_before};
  if (run.closed) window.closed_by = run.closed->by;
  return coverage;
}

verdict::Run RunOf(const model::Run& run) {
  verdict::Run result{.replaycheck = run.start.version,
                      .command = run.start.command,
                      .pid = run.start.pid,
                      .system = run.start.os,
                      .driver = run.versions.driver,
                      .cupti = run.versions.cupti,
                      .source = run.start.source,
                      .inside_ncu = run.start.inside_ncu,
                      .libraries = run.libraries,
                      .began_ms = run.start.Began() / kMillisecond,
                      .exit_status = run.exit_status};
  for (const ContextSeen& seen : run.contexts) {
    result.contexts.push_back({.device = seen.device,
                               .name = seen.device_name,
                               .sm = seen.sm,
                               .memory = seen.memory,
                               .watchdog = seen.watchdog,
                               .driver_model = seen.model});
    if (seen.watchdog_limit != 0)
      result.contexts.back().watchdog_ms = seen.watchdog_limit / kMillisecond;
  }
  if (run.ended) result.ended_ms = *run.ended / kMillisecond;
  if (!run.ended && run.last_seen != 0) result.last_seen_ms = run.last_seen / kMillisecond;
  if (run.command_ended) result.command_status = run.command_ended->status;
  if (const std::optional<JobSeen>& job = run.job)
    result.job = {.id = job->id,
                  .unique = job->unique,
                  .rank = job->rank,
                  .size = job->size,
                  .host = job->host};
  return result;
}

void AddPlan(const Plan& plan, const rules::Assessment& process, Verdict& verdict) {
  const Os os = process.run.start.os;
  for (const PlanStep& step : plan.steps) verdict.plan.push_back(StepOf(step, process));
  verdict.uncovered = plan.uncovered;
  if (!plan.trace.empty())
    verdict.trace = {.argv = plan.trace, .command = text::ForShell(plan.trace, os)};
  if (const std::optional<Recommendation> best = Recommend(plan, process)) {
    verdict.recommended = {.argv = best->argv,
                           .command = text::ForShell(best->argv, os),
                           .description = best->description};
  }
  for (const rules::Cost& cost : process.costs) {
    verdict.cost.push_back({.set = cost.set.empty() ? "given" : cost.set,
                            .seconds = cost.total.likely,
                            .low = cost.total.low,
                            .high = cost.total.high,
                            .note = SlowNote(cost, process)});
  }
}

}  // namespace

verdict::Finding FindingOf(const rules::Detection& detection, const rules::Assessment& process) {
  verdict::Finding finding{.rule = std::string(detection.rule->id),
                           .confidence = detection.confidence,
                           .count = detection.count,
                           .message = detection.message,
                           .outcomes = detection.outcomes,
                           .call = detection.call,
                           .cause = std::string(detection.cause)};
  for (const Party& party : detection.parties) finding.parties.push_back(PartyOf(party, process));
  if (detection.memory) finding.memory = MemoryOf(*detection.memory, process);
  return finding;
}

Verdict VerdictOf(const rules::Assessment& process, const Plan& plan) {
  Verdict verdict{.summary = Headline(process),
                  .modes = process.outcomes,
                  .failed_checks = process.run.failed_checks,
                  .coverage = CoverageOf(process),
                  .run = RunOf(process.run),
                  .journal = process.journal};
  for (const rules::Detection& detection : process.detections)
    verdict.findings.push_back(FindingOf(detection, process));
  for (const auto& [dependency, count] : process.dependencies) {
    verdict.dependencies.push_back({.kind = dependency.kind,
                                    .from_stream = Number(dependency.from),
                                    .to_stream = Number(dependency.to),
                                    .count = count,
                                    .harmless = dependency.harmless,
                                    .from_kernel = process.KernelName(dependency.from_kernel),
                                    .to_kernel = process.KernelName(dependency.to_kernel)});
  }
  for (const auto& [id, kernel] : process.kernels)
    verdict.kernels.push_back(KernelOf(kernel, process));
  for (const auto& [share, kernels] : process.share_writers) {
    for (const KernelId id : kernels)
      verdict.shared_writers.push_back(
          {.share = ShareName(share), .kernel = process.KernelName(id)});
  }
  if (const std::optional<rules::CommandAssessment>& command = process.command) {
    verdict.ncu = {.argv = command->given.Argv(),
                   .mode = command->mode,
                   .outcome = command->outcome,
                   .selected = command->selected,
                   .not_modelled = command->not_modelled,
                   .asked = command->asked};
    AddShareOfTime(process, *verdict.ncu);
  }
  AddPlan(plan, process, verdict);
  return verdict;
}

}  // namespace replaycheck
