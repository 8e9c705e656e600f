#include "common/plan/verify.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/plan/durations.h"
#include "common/text/phrases.h"

namespace replaycheck {
namespace {

using absl::StrCat;
using Results = std::vector<ncu::Result>;

constexpr const char* kNoResult = "the report has no result for it";

std::optional<Difference> DifferenceOf(LaunchCounts checked, LaunchCounts profiled,
                                       bool cut_short) {
  for (const auto& [symbol, count] : profiled) checked.try_emplace(symbol);
  for (const auto& [symbol, count] : checked) {
    if (profiled[symbol] > count || (profiled[symbol] < count && !cut_short))
      return Difference{.symbol = symbol, .checked = count, .profiled = profiled[symbol]};
  }
  return std::nullopt;
}

// None if any process of the checked run is like it.
std::optional<Difference> DifferenceOf(const std::vector<ProcessLaunches>& checked,
                                       const ProcessLaunches& process, bool cut_short) {
  std::optional<Difference> found;
  for (const ProcessLaunches& candidate : checked) {
    std::optional<Difference> difference =
        DifferenceOf(candidate.counts, process.counts, cut_short);
    if (!difference) return std::nullopt;
    if (!found || candidate.command == process.command) found = std::move(difference);
  }
  return found;
}

std::optional<Difference> FirstDifference(const Evidence& evidence, bool cut_short) {
  // A window has only some of the launches.
  if (std::ranges::any_of(evidence.checked, &ProcessLaunches::windowed)) return std::nullopt;
  if (evidence.profiled.empty()) return DifferenceOf(evidence.checked, {}, /*cut_short=*/false);
  for (const ProcessLaunches& process : evidence.profiled) {
    if (auto difference = DifferenceOf(evidence.checked, process, cut_short)) return difference;
  }
  return std::nullopt;
}

// Whether it ended badly, in a way that no process like it did in the check.
bool FailedOnlyUnderNcu(const ProcessLaunches& process, const Evidence& evidence, bool killed) {
  if (process.status == 0) return false;
  if (process.status)
    return std::ranges::count(evidence.checked, process.status, &ProcessLaunches::status) == 0;
  const auto ended = [&](bool with_status) {
    return std::ranges::any_of(evidence.checked, [&](const ProcessLaunches& checked) {
      return checked.command == process.command && checked.status.has_value() == with_status;
    });
  };
  return !killed && ended(/*with_status=*/true) && !ended(/*with_status=*/false);
}

void JudgeEnding(const Evidence& evidence, StepResult& result) {
  const bool killed = result.step.command.Has("kill");
  std::vector<std::optional<uint32_t>> failures;
  for (const ProcessLaunches& process : evidence.profiled) {
    if (FailedOnlyUnderNcu(process, evidence, killed)) failures.push_back(process.status);
  }
  // The launcher of a job fails once one of its ranks has been ended.
  const bool status_counts = result.status != 0 && !(killed && result.step.job);
  if (!failures.empty()) {
    result.failure =
        StrCat("the program ", failures[0] ? StrCat("ended with status ", *failures[0]) : "died",
               evidence.profiled.size() == 1
                   ? " under ncu"
                   : StrCat(" in ", failures.size(), " of its ", evidence.profiled.size(), " runs"),
               failures[0] ? "" : ", by itself or as ncu ended it after an error");
  } else if ((status_counts || killed) &&
             std::ranges::any_of(evidence.checked, &ProcessLaunches::failed)) {
    result.fails_anyway = true;
  } else if (status_counts) {
    result.failure = StrCat("ncu ended with status ", result.status);
  } else if (!evidence.failed_passes.empty() &&
             std::ranges::none_of(evidence.checked, &ProcessLaunches::failed)) {
    result.failure = StrCat("the program ended with status ", evidence.failed_passes[0], " in ",
                            evidence.failed_passes.size(), " of its runs");
  }
}

// Why no kernel could have given this result; empty if one could.
std::string Impossibility(const ncu::Result& result) {
  // A frequency is cycles of one pass over the time of another. Far beyond any GPU's clock, those
  // passes did different work.
  constexpr double kFastestClock = 6e9;
  constexpr double kSlowestClock = 2e7;
  if (!result.not_a_number.empty()) return StrCat("its value of ", result.not_a_number, " is NaN");
  if (result.sm_hertz && (*result.sm_hertz > kFastestClock || *result.sm_hertz < kSlowestClock))
    return absl::StrFormat("it shows a clock of %.3g GHz, so its passes did not do the same work",
                           *result.sm_hertz / 1e9);
  return "";
}

std::string OtherDuration(double measured, Time expected) {
  return StrCat("it took ", text::GpuTime(measured / kMicrosecond), " under ncu, and ",
                text::GpuTime(static_cast<double>(expected) / kMicrosecond), " in the check");
}

// Why this is not a good result of that launch; empty if it is.
std::string Objection(const ncu::Result& result, const ChosenLaunch& launch) {
  if (result.grid.value_or(launch.grid) != launch.grid ||
      result.block.value_or(launch.block) != launch.block)
    return "the launch that was profiled has another grid or block";
  if (std::string why = Impossibility(result); !why.empty()) return why;
  if (!result.nanoseconds || launch.duration == 0) return "";
  const auto measured = static_cast<Time>(*result.nanoseconds);
  const bool differs =
      IsFarShorter(measured, launch.duration) || IsFarShorter(launch.duration, measured);
  return differs ? OtherDuration(*result.nanoseconds, launch.duration) : "";
}

// Each launch takes the nearest in duration of its kernel's results.
void MatchChosenLaunches(std::map<std::string, Results> by_name, StepResult& step) {
  for (const ChosenLaunch& launch : step.step.launches) {
    Results& results = by_name[launch.symbol];
    const auto nearest = std::ranges::min_element(results, {}, [&](const ncu::Result& result) {
      return std::tuple(!Objection(result, launch).empty(), result.grid != launch.grid,
                        std::abs(result.nanoseconds.value_or(0) - launch.duration));
    });
    const std::string why = nearest == results.end() ? kNoResult : Objection(*nearest, launch);
    if (why.empty()) {
      GoodResults& good = step.good[launch.symbol];
      good.shown.push_back(*nearest);
      if (nearest->nanoseconds && launch.duration != 0 &&
          IsDoubtful(static_cast<Time>(*nearest->nanoseconds), launch.duration))
        good.doubt = OtherDuration(*nearest->nanoseconds, launch.duration);
      results.erase(nearest);
    } else {
      step.bad.try_emplace(launch.symbol, why);
      step.launches_left.push_back(launch);
    }
  }
}

// For all the results of one kernel, of the graphs or of the ranges, sorted by their durations.
std::string Objection(const Results& results, const AskedKernel& kernel) {
  if (results.empty()) return kNoResult;
  for (const ncu::Result& result : results) {
    if (std::string why = Impossibility(result); !why.empty()) return why;
  }
  const std::optional<double> shortest = results.front().nanoseconds;
  const std::optional<double> longest = results.back().nanoseconds;
  if (!shortest || !longest || kernel.median == 0) return "";
  if (IsFarShorter(static_cast<Time>(*longest), kernel.median))
    return OtherDuration(*longest, kernel.median);
  if (IsFarShorter(kernel.longest, static_cast<Time>(*shortest)))
    return OtherDuration(*shortest, kernel.longest);
  return "";
}

// Why the ranges of the report do not have this kernel; empty if they may.
std::string NotInRange(const std::string& symbol, const Evidence& evidence,
                       const StepResult& result) {
  if (result.results < result.step.ranges.size())
    return StrCat("the report has only ", result.results, " of ", result.step.ranges.size(),
                  " ranges");
  // Under range replay the library cannot ask for the kernels' names.
  const bool can_tell = result.step.mode == Mode::kAppRange && !evidence.checked.empty() &&
                        !result.step.command.Has("nvtx-include");
  const bool inside = std::ranges::any_of(evidence.profiled, [&](const ProcessLaunches& process) {
    return process.between_markers.contains(symbol);
  });
  return can_tell && !inside ? "it was launched in no range" : "";
}

void MatchKernels(std::map<std::string, Results> by_name, const Evidence& evidence,
                  StepResult& step) {
  for (auto& [name, results] : by_name)
    std::ranges::stable_sort(results, {}, &ncu::Result::nanoseconds);
  for (const std::string& symbol : step.step.covers) {
    Detail detail = Detail::kKernel;
    if (step.step.mode == Mode::kGraph && !by_name.contains(symbol)) detail = Detail::kGraph;
    if (step.step.mode >= Mode::kRange) detail = Detail::kRange;
    const bool own = detail == Detail::kKernel;
    const char* whole = detail == Detail::kGraph ? ncu::kGraphResult : ncu::kRangeResult;
    const Results& results = by_name[own ? symbol : whole];
    std::string why = Objection(results, own ? evidence.asked.at(symbol) : AskedKernel());
    if (why.empty() && detail == Detail::kRange) why = NotInRange(symbol, evidence, step);
    if (why.empty() && detail == Detail::kGraph && step.difference)
      why = "the graphs of this run may not have had it";
    if (why.empty()) {
      step.good[symbol] = {.detail = detail, .shown = {results[results.size() / 2]}};
    } else {
      step.bad[symbol] = why;
    }
  }
}

}  // namespace

void Verify(const Evidence& evidence, StepResult& result) {
  result.results = evidence.in_report.size();
  if (result.RanWell()) JudgeEnding(evidence, result);
  const bool cut_short = result.step.command.Has("kill") || result.status != 0 || !result.RanWell();
  if (result.step.mode != Mode::kRange) result.difference = FirstDifference(evidence, cut_short);
  if (!result.RanWell()) {
    for (const std::string& symbol : result.step.covers)
      result.bad[symbol] = result.stuck.empty() ? result.failure : "ncu was stuck";
    result.launches_left = result.step.launches;
    return;
  }
  std::map<std::string, Results> by_name;
  for (const ncu::Result& found : evidence.in_report) by_name[found.name].push_back(found);
  if (result.step.launches.empty()) {
    MatchKernels(std::move(by_name), evidence, result);
  } else {
    MatchChosenLaunches(std::move(by_name), result);
  }
}

}  // namespace replaycheck
