#include "common/ncu/cost.h"

#include <algorithm>
#include <array>

#include "common/ncu/filter.h"

namespace replaycheck::ncu {
namespace {

constexpr double kGib = 1U << 30U;

// In seconds: for each start of the program, each profiled launch, and each of its passes.
constexpr Estimate kPerStart{.low = 0.3, .likely = 1.5, .high = 4};
constexpr Estimate kPerLaunch{.low = 0.03, .likely = 0.1, .high = 0.3};
constexpr Estimate kPerPass{.low = 0.008, .likely = 0.025, .high = 0.06};
constexpr Estimate kPerInstrumentedPass{.low = 0, .likely = 0.05, .high = 0.5};
// For each GiB that is backed up on the device, and each that goes to the host.
constexpr Estimate kPerGib{.low = 0.001, .likely = 0.004, .high = 0.01};
constexpr Estimate kPerSpilledGib{.low = 0.2, .likely = 0.6, .high = 1.5};
constexpr Estimate kProgramFactor{.low = 0.6, .likely = 1, .high = 2};
// How much longer a kernel takes in the slowest instrumented pass, and in the mean of them.
constexpr Estimate kLongestSlowdown{.low = 2, .likely = 100, .high = 300};
constexpr Estimate kMeanSlowdown{.low = 1, .likely = 50, .high = 150};

bool Instruments(const std::string& section) {
  return section == "SourceCounters" || section == "InstructionStats" ||
         section == "MemoryWorkloadAnalysis" || section == "MemoryWorkloadAnalysis_Tables";
}

}  // namespace

Effort Effort::Of(const Command& command) {
  constexpr double kFullPasses = 38;
  constexpr double kFullInstrumented = 4;
  const std::string set = command.Get("set");
  const std::vector<std::string> sections = command.All("section");
  const std::vector<std::string> metrics = command.All("metrics");
  const auto has = [](const std::vector<std::string>& words, const char* part) {
    return std::ranges::any_of(
        words, [&](const std::string& word) { return word.find(part) != std::string::npos; });
  };
  const bool instrumented = set == "full" || set == "detailed" ||
                            std::ranges::any_of(sections, Instruments) || has(metrics, "sass_");
  const bool open_ended =
      has(sections, "regex:") || has(metrics, "regex:") || has(metrics, "group:");
  if (const std::optional<uint32_t> passes = PassesOf(command))
    return {.passes = Estimate::Exactly(*passes),
            .instrumented = Estimate::Exactly(instrumented ? kFullInstrumented : 0)};
  const double guess = (set.empty() ? 0 : 20) + (5.0 * sections.size()) + (metrics.empty() ? 0 : 3);
  return {.passes = {.low = 1, .likely = std::min(guess, kFullPasses), .high = kFullPasses},
          .instrumented = {.likely = instrumented ? 2.0 : 0,
                           .high = instrumented || open_ended ? kFullInstrumented : 0}};
}

Estimate Effort::LongestPass(double kernel) const {
  return (instrumented.likely == 0 ? Estimate::Exactly(1) : kLongestSlowdown) * kernel;
}

Estimate Effort::AllPasses(double kernel) const {
  return (passes + (instrumented * kMeanSlowdown)) * kernel;
}

uint64_t Spilled(uint64_t in_use, uint64_t device_memory) {
  // More than the device has can be in use as managed memory, or on several devices.
  if (in_use > device_memory) return 0;
  return in_use - std::min(in_use, device_memory - in_use);
}

std::optional<Estimate> RunningTime(const Workload& workload, const Effort& effort, Mode mode) {
  if (mode == Mode::kGraph || mode >= Mode::kRange) return std::nullopt;
  const bool restarts = mode == Mode::kApplication;
  const Estimate runs = restarts ? effort.passes : Estimate::Exactly(1);
  Estimate total = (runs * (kPerStart + (kProgramFactor * workload.program))) +
                   (effort.AllPasses(1) * workload.kernel_time);
  for (const auto& [in_use, launches] : workload.footprints) {
    Estimate each = (runs * kPerLaunch) + (effort.passes * kPerPass) +
                    (effort.instrumented * kPerInstrumentedPass);
    if (mode == Mode::kKernel)
      each = each + (kPerGib * (in_use / kGib)) +
             (kPerSpilledGib * (Spilled(in_use, workload.device_memory) / kGib));
    total = total + (each * launches);
  }
  return total;
}

}  // namespace replaycheck::ncu
