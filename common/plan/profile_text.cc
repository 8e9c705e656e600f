#include "common/plan/profile_text.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/plan/plan_text.h"
#include "common/platform/symbols.h"
#include "common/text/console.h"
#include "common/text/escape.h"
#include "common/text/json.h"
#include "common/text/phrases.h"
#include "common/text/table.h"
#include "common/types/names.h"

namespace replaycheck {
namespace {

using absl::StrCat;
using text::ForTerminal;

// The index has all kernels, and the terminal about a screen of them.
constexpr size_t kMaxKernelsShown = 20;
constexpr size_t kMaxReasonsShown = 5;

std::string NameOf(Detail detail) { return std::string(Pick(detail, "kernel", "graph", "range")); }

std::string Percent(std::optional<double> value) {
  return value ? absl::StrFormat("%.1f%%", *value) : "-";
}

// The one with the most GPU time comes first.
std::vector<std::string> ByShare(const AskedKernels& asked) {
  const auto keys = std::views::keys(asked);
  std::vector<std::string> symbols(keys.begin(), keys.end());
  std::ranges::stable_sort(symbols, std::greater(),
                           [&](const std::string& symbol) { return asked.at(symbol).share; });
  return symbols;
}

// Empty if there is nothing wrong with its results.
std::string WhyBad(const std::string& symbol, const Profile& profile) {
  std::string why = "no command was run that can profile it";
  for (const StepResult& result : profile.steps) {
    if (result.bad.contains(symbol)) {
      why = result.bad.at(symbol);
      if (!result.retried) break;
    }
    if (result.good.contains(symbol)) why.clear();
  }
  return why;
}

text::Json CommandEntry(const StepResult& result) {
  text::Json entry = {{"argv", result.step.Argv()},
                      {"mode", Name(result.step.mode)},
                      {"status", result.status},
                      {"results", result.results},
                      {"matches", !result.difference && result.Succeeded()}};
  if (!result.capture.empty()) entry["capture"] = result.capture;
  if (result.results != 0) entry["report"] = result.report;
  if (!result.step.ranges.empty()) entry["ranges"] = FormatRanges(result.step.ranges);
  if (!result.stuck.empty()) entry["stuck"] = result.stuck;
  if (!result.failure.empty()) entry["failure"] = result.failure;
  if (!result.bad.empty()) entry["bad"] = result.bad;
  if (result.retried) entry["retried"] = true;
  return entry;
}

text::Json ResultEntry(const ncu::Result& result, const std::string& report) {
  text::Json entry = {{"report", report}};
  if (result.grid) entry["grid"] = *result.grid;
  if (result.block) entry["block"] = *result.block;
  if (result.nanoseconds) entry["duration_ns"] = *result.nanoseconds;
  if (result.compute_percent) entry["compute_percent"] = *result.compute_percent;
  if (result.memory_percent) entry["memory_percent"] = *result.memory_percent;
  return entry;
}

text::Json KernelEntry(const std::string& symbol, const Profile& profile) {
  text::Json entry = {{"name", platform::Demangle(symbol)},
                      {"symbol", symbol},
                      {"share", profile.asked.at(symbol).share},
                      {"result", "none"}};
  for (const StepResult& step : profile.steps) {
    const auto good = step.good.find(symbol);
    if (good == step.good.end()) continue;
    entry["result"] = NameOf(good->second.detail);
    entry["report"] = step.report;
    if (!good->second.doubt.empty()) entry["doubt"] = good->second.doubt;
    if (step.step.from_capsules) entry["capsule"] = good->second.fidelity;
    for (const ncu::Result& result : good->second.shown)
      entry["measured"].push_back(ResultEntry(result, step.report));
  }
  if (const std::string why = WhyBad(symbol, profile); !why.empty()) entry["problem"] = why;
  return entry;
}

// A row for each result. Only the first of a kernel has its name and share.
std::string Table(const Profile& profile, const std::vector<std::string>& symbols, size_t width) {
  constexpr size_t kNarrowestName = 20;
  std::vector<text::Column> columns = {{.cells = {"kernel"}},
                                       {.cells = {"share"}, .right_aligned = true},
                                       {.cells = {"duration"}, .right_aligned = true},
                                       {.cells = {"compute"}, .right_aligned = true},
                                       {.cells = {"memory"}, .right_aligned = true},
                                       {.cells = {"result of"}},
                                       {.cells = {"file"}}};
  const auto add_row = [&](const std::vector<std::string>& cells) {
    for (size_t i = 0; i < cells.size(); ++i) columns[i].cells.push_back(ForTerminal(cells[i]));
  };
  for (const std::string& symbol : symbols | std::views::take(kMaxKernelsShown)) {
    const AskedKernel& kernel = profile.asked.at(symbol);
    std::string name = kernel.short_name;
    std::string share = kernel.share == 0 ? "-" : Percent(100 * kernel.share);
    for (const StepResult& step : profile.steps) {
      if (!step.good.contains(symbol)) continue;
      const GoodResults& good = step.good.at(symbol);
      for (const ncu::Result& result : good.shown) {
        add_row({std::exchange(name, "  in another shape"), std::exchange(share, ""),
                 result.nanoseconds ? text::GpuTime(*result.nanoseconds / kMicrosecond) : "-",
                 Percent(result.compute_percent), Percent(result.memory_percent),
                 step.step.from_capsules ? "capsule" : NameOf(good.detail),
                 profile.joined.empty() ? step.report : profile.joined});
      }
    }
  }
  const size_t others = WidthOf(columns) - columns[0].Width();
  columns[0].Narrow(std::max(width - std::min(width, others), kNarrowestName));
  return Render(columns, "  ");
}

}  // namespace

std::string Describe(const Difference& difference) {
  return StrCat("this run no longer matches the one that was checked: it launched ",
                text::ShortName(platform::Demangle(difference.symbol)), " ",
                text::Count(difference.profiled, "time", "times"), ", and not ",
                difference.checked);
}

std::string ProgressLine(uint64_t done, uint64_t total, const std::string& things, double elapsed,
                         double estimate) {
  // The pace of the first few includes the program's start.
  constexpr uint64_t kFewestForPace = 10;
  const bool counted = done != 0 && done < total && (done >= kFewestForPace || elapsed >= estimate);
  const double left = counted ? elapsed * (total - done) / done : estimate - elapsed;
  return StrCat(total == 0 ? "" : StrCat(std::min(done, total), " of ", total, " ", things, " "),
                total == 0 ? "ncu has run for " : "after ", text::Duration(elapsed), ", ",
                left > 0 ? "about " + text::Duration(left) + " left" : "longer than estimated");
}

std::string Index(const Profile& profile) {
  text::Json index = {
      {"schema_version", 1}, {"commands", text::Json::array()}, {"kernels", text::Json::array()}};
  for (const StepResult& result : profile.steps) index["commands"].push_back(CommandEntry(result));
  for (const std::string& symbol : ByShare(profile.asked))
    index["kernels"].push_back(KernelEntry(symbol, profile));
  if (!profile.joined.empty()) index["joined"] = profile.joined;
  return text::Dump(index);
}

std::string Summary(const Profile& profile, const std::string& index_path, size_t width) {
  const ncu::Symbols missing = profile.Missing();
  std::vector<std::string> measured;
  std::map<std::string, ncu::Symbols> by_reason;
  double share = 0;
  for (const std::string& symbol : ByShare(profile.asked)) {
    if (missing.contains(symbol)) {
      by_reason[WhyBad(symbol, profile)].insert(symbol);
    } else {
      measured.push_back(symbol);
      share += profile.asked.at(symbol).share;
    }
  }
  const text::Style style{.width = width};
  const auto line = [&](const std::string& words) { return style.Paragraph(ForTerminal(words)); };
  std::string text =
      line(StrCat("replaycheck: profiled ", measured.size(), " of ",
                  text::Count(profile.asked.size(), "kernel", "kernels"),
                  share == 0 ? "" : absl::StrFormat(", with %.1f%% of the GPU time", 100 * share)));
  if (!measured.empty()) text += Table(profile, measured, width);
  if (measured.size() > kMaxKernelsShown)
    text += line(StrCat("  The index has ", measured.size() - kMaxKernelsShown, " more."));
  for (const auto& [why, symbols] : by_reason | std::views::take(kMaxReasonsShown))
    text += line(StrCat("  No good result for ", text::ListKernels(symbols), ": ", why, "."));
  for (const StepResult& step : profile.steps) {
    if (step.step.from_capsules && !step.good.empty())
      text += line(StrCat("  ", kCaveatOfCapsules));
    for (const auto& [symbol, good] : step.good) {
      if (!good.doubt.empty())
        text += line(StrCat("  The result of ", profile.asked.at(symbol).short_name,
                            " may be of another launch: ", good.doubt, "."));
    }
  }
  if (std::ranges::any_of(profile.steps, &StepResult::fails_anyway))
    text += line("  The program failed, as it does without ncu.");
  return text + "  Index: " + ForTerminal(index_path) + "\n";
}

}  // namespace replaycheck
