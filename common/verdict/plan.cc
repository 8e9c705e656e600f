#include "common/verdict/plan.h"

#include <algorithm>
#include <set>

#include "common/ncu/nvtx_name.h"

namespace replaycheck {
namespace {

std::vector<std::string> OptionsOf(Mode mode) {
  switch (mode) {
    case Mode::kGraph:
      return {"--graph-profiling", "graph"};
    case Mode::kApplication:
      return {"--replay-mode", "application"};
    case Mode::kRange:
      return {"--replay-mode", "range"};
    case Mode::kAppRange:
      return {"--replay-mode", "app-range"};
    default:
      return {};
  }
}

std::string NvtxExpression(const NvtxName& range) {
  return (range.domain.empty() ? "" : ncu::QuoteNvtx(range.domain) + "@") +
         ncu::QuoteNvtx(range.name) + (range.push_pop ? "/" : "");
}

// A verdict on a window says nothing of the launches outside it, so the command leaves them out.
// Counts come last, as they shift when a cache of compiled kernels warms up.
std::vector<std::string> WindowFilter(const Verdict& verdict, Mode mode) {
  const std::optional<WindowEdge>& opened = verdict.run.opened;
  const std::optional<WindowEdge>& closed = verdict.run.closed;
  if (mode >= Mode::kRange) return {};
  if (opened && closed && opened->by == closed->by && opened->name == closed->name) {
    if (opened->by == TriggerKind::kProfiler) return {"--profile-from-start", "off"};
    if (opened->by == TriggerKind::kNvtx) {
      return {"--nvtx", "--nvtx-include",
              NvtxExpression(
                  {.domain = opened->domain, .name = opened->name, .push_pop = opened->push_pop})};
    }
  }
  // There a whole graph counts as one launch.
  if (mode == Mode::kGraph) return {};
  std::vector<std::string> filter;
  if (opened) filter = {"--launch-skip", std::to_string(opened->launches_before)};
  if (closed)
    filter.insert(filter.end(), {"--launch-count", std::to_string(verdict.totals.launches)});
  return filter;
}

PlanStep Step(const Verdict& verdict, Mode mode, const std::set<NvtxName>& ranges = {}) {
  PlanStep step{.mode = mode, .argv = OptionsOf(mode)};
  std::vector<std::string>& argv = step.argv;
  argv.insert(argv.begin(), "ncu");
  std::ranges::move(WindowFilter(verdict, mode), std::back_inserter(argv));
  if (!ranges.empty()) argv.emplace_back("--nvtx");
  for (const NvtxName& range : ranges)
    argv.insert(argv.end(), {"--nvtx-include", NvtxExpression(range)});
  const std::vector<std::string>& command = verdict.run.start.command;
  argv.insert(argv.end(), command.begin(), command.end());
  return step;
}

// A window or a run cut short leaves the program's own markers unknown, which does not matter here.
bool RangeWouldHelp(const Verdict& verdict) {
  const auto unknown = [](const auto& item) {
    return item.outcomes[Mode::kAppRange] == Outcome::kUnknown;
  };
  return verdict.run.lost.empty() && std::ranges::none_of(verdict.findings, unknown) &&
         std::ranges::none_of(verdict.gaps, unknown);
}

}  // namespace

std::vector<PlanStep> MakePlan(const Verdict& verdict) {
  // Application replay keeps the metrics of each kernel, which the modes after it do not.
  for (const Mode mode :
       {Mode::kKernel, Mode::kApplication, Mode::kGraph, Mode::kRange, Mode::kAppRange}) {
    const bool covers = mode < Mode::kRange || verdict.launches_in_range;
    if (covers && verdict.outcomes[mode] == Outcome::kOk) return {Step(verdict, mode)};
  }
  if (verdict.answer != Answer::kUnsafe || !RangeWouldHelp(verdict)) return {};

  std::set<NvtxName> ranges;
  bool enclosed = true;
  for (const Finding& finding : verdict.findings) {
    if (!Fails(finding.outcomes[Mode::kKernel])) continue;
    enclosed = enclosed && finding.enclosing;
    if (finding.enclosing) ranges.insert(*finding.enclosing);
  }
  if (enclosed) return {Step(verdict, Mode::kAppRange, ranges)};
  PlanStep step = Step(verdict, Mode::kAppRange);
  step.needs_markers = true;
  return {step};
}

}  // namespace replaycheck
