#include "common/verdict/plan.h"

#include <algorithm>
#include <set>
#include <string_view>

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
  const auto quoted = [](const std::string& text) {
    std::string out;
    for (const char c : text) {
      if (std::string_view("@,[]/*+\\").find(c) != std::string_view::npos) out += '\\';
      out += c;
    }
    return out;
  };
  return (range.domain.empty() ? "" : quoted(range.domain) + "@") + quoted(range.name) +
         (range.push_pop ? "/" : "");
}

PlanStep Step(const Verdict& verdict, Mode mode, const std::set<NvtxName>& ranges = {}) {
  PlanStep step{.mode = mode, .argv = OptionsOf(mode)};
  std::vector<std::string>& argv = step.argv;
  argv.insert(argv.begin(), "ncu");
  if (!ranges.empty()) argv.emplace_back("--nvtx");
  for (const NvtxName& range : ranges)
    argv.insert(argv.end(), {"--nvtx-include", NvtxExpression(range)});
  const std::vector<std::string>& command = verdict.run.start.command;
  argv.insert(argv.end(), command.begin(), command.end());
  return step;
}

}  // namespace

std::vector<PlanStep> MakePlan(const Verdict& verdict) {
  // Application replay keeps the metrics of each kernel, which the modes after it do not.
  for (const Mode mode :
       {Mode::kKernel, Mode::kApplication, Mode::kGraph, Mode::kRange, Mode::kAppRange}) {
    const bool covers = mode < Mode::kRange || verdict.launches_in_range;
    if (covers && verdict.outcomes[mode] == Outcome::kOk) return {Step(verdict, mode)};
  }
  if (verdict.answer != Answer::kUnsafe || verdict.outcomes[Mode::kAppRange] == Outcome::kUnknown)
    return {};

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
