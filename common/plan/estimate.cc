#include "common/plan/estimate.h"

#include <algorithm>
#include <map>

namespace replaycheck {
namespace {

// How many results it gives. A whole graph or range is one.
uint64_t ResultsOf(const PlanStep& step, const rules::Assessment& process, uint64_t launches) {
  if (step.results != 0) return step.results;
  if (step.mode >= Mode::kRange) return std::max<uint64_t>(process.profiler_ranges, 1);
  return step.mode == Mode::kGraph ? process.totals.profiled : launches;
}

// The program runs once without ncu. The capsules then run under it, as one small program.
double SecondsForCapsules(const PlanStep& step, const rules::Assessment& process) {
  // To save it, to verify it, and to load it under ncu. This is a guess.
  constexpr double kPerCapsule = 2;
  Time kernel_time = 0;
  for (const ChosenLaunch& launch : step.launches) kernel_time += launch.duration;
  const ncu::Workload alone{.program = kPerCapsule * step.launches.size(),
                            .kernel_time = ncu::Estimate::Exactly(InSeconds(kernel_time)),
                            .footprints = {{0, step.launches.size()}}};
  return WorkloadOf(process, &step.covers).program +
         ncu::RunningTime(alone, ncu::PassCounts::Of(step.command), Mode::kKernel).likely;
}

}  // namespace

ncu::Workload WorkloadOf(const rules::Assessment& process, const ncu::Symbols* kernels) {
  const Time began = process.run.start.Began();
  ncu::Workload workload{
      .program = InSeconds(std::max(process.run.ended.value_or(began), began) - began),
      .footprints = process.footprints};
  std::map<uint32_t, uint64_t> devices;
  for (const ContextSeen& context : process.run.contexts) devices[context.device] = context.memory;
  for (const auto& [device, memory] : devices) workload.device_memory += memory;
  bool any_untimed = false;
  for (const auto& [id, entry] : process.kernels) {
    if (kernels != nullptr && !kernels->contains(entry.kernel.seen.symbol)) continue;
    const model::Usage::Kernel& usage = entry.usage;
    const double typical = (usage.profiled.launches != 0 ? usage.profiled : usage.all).typical;
    workload.kernel_time =
        workload.kernel_time + ncu::Estimate::Exactly(InSeconds(typical) * entry.kernel.profiled);
    any_untimed = any_untimed || (entry.kernel.profiled != 0 && usage.all.launches == 0);
  }
  // A kernel that was never timed may have taken all of the program's time.
  if (any_untimed)
    workload.kernel_time.high = std::max(workload.kernel_time.high, workload.program);
  return workload;
}

double SecondsFor(const PlanStep& step, const rules::Assessment& process) {
  if (process.run.start.inside_ncu) return 0;
  if (step.from_capsules) return SecondsForCapsules(step, process);
  ncu::Workload workload = WorkloadOf(process, &step.covers);
  uint64_t launches = 0;
  for (const auto& [id, entry] : process.kernels)
    launches += step.covers.contains(entry.kernel.seen.symbol) ? entry.kernel.profiled : 0;
  const uint64_t results = ResultsOf(step, process, launches);
  if (results != launches || step.covers.size() != process.kernels.size()) {
    // Which launches they are is not known here, so each gets the largest backup.
    const uint64_t backup = process.footprints.empty() ? 0 : process.footprints.rbegin()->first;
    workload.footprints = {{backup, results}};
  }
  // An inserted range holds about one launch of each kernel.
  const uint64_t measured =
      step.ranges.empty() ? results : std::max<uint64_t>(results, step.covers.size());
  if (measured < launches && (step.mode < Mode::kRange || !step.ranges.empty()) &&
      step.mode != Mode::kGraph)
    workload.kernel_time = workload.kernel_time * (static_cast<double>(measured) / launches);
  if (!step.launches.empty() && step.command.Has("kill"))
    workload.program = InSeconds(std::ranges::max(step.launches, {}, &ChosenLaunch::issued).issued);
  return ncu::RunningTime(workload, ncu::PassCounts::Of(step.command), step.mode).likely;
}

double SecondsFor(const Plan& plan, const rules::Assessment& process) {
  double seconds = 0;
  for (const PlanStep& step : plan.steps) seconds += SecondsFor(step, process);
  return seconds;
}

}  // namespace replaycheck
