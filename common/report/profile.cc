#include "common/report/profile.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "common/platform/symbols.h"
#include "common/report/escape.h"
#include "common/report/json.h"
#include "common/report/names.h"
#include "common/report/plan_text.h"
#include "common/report/sentences.h"

namespace replaycheck::report {

std::string Describe(const Difference& difference) {
  return absl::StrCat("this run no longer matches the one that was checked: it launched ",
                      ShortName(platform::Demangle(difference.symbol)), " ",
                      Count(difference.profiled, "time", "times"), ", and not ",
                      difference.checked);
}

std::string Index(const Profile& profile) {
  Document commands = Document::array();
  for (const StepResult& result : profile.steps) {
    Document entry = {{"argv", result.step.Argv()},
                      {"mode", Name(result.step.mode)},
                      {"status", result.status},
                      {"results", result.results},
                      {"matches", !result.difference}};
    if (result.results != 0) entry["report"] = result.report;
    if (!result.step.ranges.empty()) entry["ranges"] = FormatRanges(result.step.ranges);
    if (!result.stuck.empty()) entry["stuck"] = result.stuck;
    commands.push_back(entry);
  }
  Document kernels = Document::array();
  for (const std::string& symbol : profile.asked) {
    Document entry = {{"name", platform::Demangle(symbol)}, {"symbol", symbol}, {"result", "none"}};
    for (const StepResult& result : profile.steps) {
      const auto found = result.kernels.find(symbol);
      if (found == result.kernels.end()) continue;
      entry["result"] = Pick(found->second, "kernel", "graph", "range");
      entry["report"] = result.report;
    }
    kernels.push_back(entry);
  }
  return Dump({{"schema_version", 1}, {"commands", commands}, {"kernels", kernels}});
}

std::string Summary(const Profile& profile, const std::string& index_path) {
  const ncu::Symbols missing = profile.Missing();
  std::string text = absl::StrCat("replaycheck: profiled ", profile.asked.size() - missing.size(),
                                  " of ", Count(profile.asked.size(), "kernel", "kernels"), "\n");
  const auto line = [&](const std::string& words) { text += "  " + ForTerminal(words) + "\n"; };
  for (const StepResult& result : profile.steps) {
    if (result.results == 0) continue;
    ncu::Symbols symbols;
    for (const auto& [symbol, detail] : result.kernels) symbols.insert(symbol);
    const bool ranges = result.step.mode >= Mode::kRange;
    line(absl::StrCat(result.report, ": ",
                      ranges ? Count(result.results, "range", "ranges")
                             : Count(result.results, "result", "results"),
                      symbols.empty() ? "" : ", with " + ListKernels(symbols)));
  }
  if (!missing.empty()) line("No result: " + ListKernels(missing));
  line("Index: " + index_path);
  return text;
}

}  // namespace replaycheck::report
