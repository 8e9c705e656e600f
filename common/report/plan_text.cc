#include "common/report/plan_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/platform/symbols.h"
#include "common/report/names.h"
#include "common/report/sentences.h"

namespace replaycheck::report {

std::string Describe(const PlanStep& step) {
  if (step.as_given) return step.corrected ? "Corrected" : "Run it as it is";
  if (step.job && !step.one_rank) return "Profile the waiting kernels on all ranks in lockstep";
  if (step.one_rank && step.mode == Mode::kKernel)
    return absl::StrCat(step.by_name ? "Profile the compute kernels on rank " : "Profile rank ",
                        step.job->rank);
  if (step.needs_markers) {
    return "Put cudaProfilerStart() before that work and cudaProfilerStop() after all of it, then "
           "run";
  }
  if (step.by_name)
    return step.first_launch_only ? "Profile the first launch of kernels"
                                  : "Profile the other kernels";
  return std::string(Pick(step.mode, "Profile it as usual", "Profile it in one pass",
                          "Profile each graph as a whole", "Rerun the program for each pass",
                          "Profile the range as a whole",
                          "Profile the range as a whole, rerunning the program for each pass"));
}

std::string ListKernels(const ncu::Symbols& symbols) {
  constexpr size_t kMaxNamed = 4;
  std::set<std::string> names;
  size_t rest = symbols.size();
  for (auto symbol = symbols.begin(); symbol != symbols.end() && names.size() < kMaxNamed;
       ++symbol, --rest)
    names.insert(ShortName(platform::Demangle(*symbol)));
  return absl::StrCat(absl::StrJoin(names, ", "),
                      rest == 0 ? "" : absl::StrCat(" and ", rest, " more"));
}

std::string Coverage(const PlanStep& step) {
  const std::optional<uint32_t> runs = step.Runs();
  std::string often = "once for each pass";
  if (runs) often = runs == 1 ? "once" : absl::StrCat("about ", *runs, " times");
  return absl::StrCat("Covers ", step.covers.empty() ? "no kernel" : ListKernels(step.covers),
                      ", and runs the program ", often, ".");
}

std::vector<std::string> TimingNotes(const PlanStep& step, const Verdict& verdict) {
  if (step.mode >= Mode::kRange) return {};
  ncu::Symbols warm;
  ncu::Symbols overlapping;
  for (const auto& [id, kernel] : verdict.kernels) {
    const std::string& symbol = kernel.kernel.seen.symbol;
    if (!step.covers.contains(symbol)) continue;
    if (kernel.warm && step.command.Get("cache-control") != "none") warm.insert(symbol);
    if (kernel.overlaps) overlapping.insert(symbol);
  }
  std::vector<std::string> notes;
  if (!warm.empty()) {
    notes.push_back(
        "ncu flushes the caches, so these may look slower, as they read what the kernel before "
        "wrote: " +
        ListKernels(warm) + ".");
  }
  if (!overlapping.empty()) {
    notes.push_back(
        "ncu runs each kernel alone, so these may look faster, as they ran beside another: " +
        ListKernels(overlapping) + ".");
  }
  return notes;
}

}  // namespace replaycheck::report
