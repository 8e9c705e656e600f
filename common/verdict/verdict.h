// The result of a run: an outcome for each replay mode, the reasons, and what to run.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/model/model.h"
#include "common/types/findings.h"

namespace replaycheck {

enum class Answer : uint8_t { kSafe, kUnsafe, kInconclusive };

struct KernelVerdict {
  model::Kernel kernel;
  // Demangled, with its parameters.
  std::string name;
  Outcomes outcomes;
};

struct PlanStep {
  Mode mode = Mode::kKernel;
  std::vector<std::string> argv;
  // It works only once cudaProfilerStart and cudaProfilerStop surround the dependency.
  bool needs_markers = false;
  // It is the user's own command, or that with its filter mended.
  bool as_given = false;
  bool corrected = false;
};

// What becomes of the user's own ncu command.
struct CommandVerdict {
  std::vector<std::string> argv;
  Mode mode = Mode::kKernel;
  Outcome outcome = Outcome::kUnknown;
  uint64_t selected = 0;
  std::vector<std::string> not_modelled;
};

struct Verdict {
  Answer answer = Answer::kInconclusive;
  Outcomes outcomes;
  // Where set, the answer is about this command, and the outcomes are those under its filter.
  std::optional<CommandVerdict> command;
  // The gravest first.
  std::vector<Finding> findings;
  std::vector<Gap> gaps;
  std::map<Dependency, uint64_t> dependencies;
  std::map<KernelId, KernelVerdict> kernels;
  std::vector<PlanStep> plan;
  // For a run that was cut short: the launches that were not seen to finish.
  std::vector<Party> in_flight;

  // Its `lost` also has what the reader found wrong with the journal.
  model::Run run;
  model::Totals totals;
  uint64_t nvtx_ranges = 0;
  uint32_t profiler_ranges = 0;
  bool launches_in_range = false;
  std::map<SiteId, SiteLocated> sites;
  // The file that it was read from, if any.
  std::string journal;
};

}  // namespace replaycheck
