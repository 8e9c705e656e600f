// The result for one process or for a whole job, as docs/verdict.schema.json describes it. It
// stands alone: it has names and sentences, and no ids that need a journal. Each member has the
// name of its JSON field, unless its comment says that it is not stored. Text from the program is
// unescaped.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/types/closures.h"
#include "common/types/gaps.h"

namespace replaycheck::verdict {

using Ranks = std::set<uint32_t>;
using Symbols = std::set<std::string>;

struct Location {
  std::string file;
  uint32_t line = 0;
  std::string function;

  bool empty() const { return file.empty() && function.empty(); }
};

// One side of a finding.
struct Party {
  Role role = Role::kWaiter;
  WorkKind kind = WorkKind::kOther;
  // Demangled; empty for other work.
  std::string kernel;
  // Zero where there is none.
  uint32_t stream = 0;
  uint32_t thread = 0;
  bool in_graph = false;
  std::string nvtx_range;
  Location location;
  std::optional<LoopSite> wait_loop;
  // Since CUDA started. They are stored as whole microseconds.
  std::optional<std::chrono::nanoseconds> called;
  std::optional<std::chrono::nanoseconds> started;
  std::optional<std::chrono::nanoseconds> ended;
};

struct Allocation {
  uint64_t size = 0;
  std::string symbol;
  // Names memory that several processes of one host have mapped.
  std::string share;
  Location location;
};

struct Memory {
  MemoryKind kind = MemoryKind::kUnknown;
  // In hexadecimal.
  std::string address;
  // Zero where only the start is known.
  uint64_t size = 0;
  // Within the allocation.
  std::optional<uint64_t> offset;
  std::optional<Allocation> allocation;
};

// A kernel of other ranks that writes a finding's memory.
struct Peer {
  std::string kernel;
  Ranks ranks;
};

struct Finding {
  // Text, since a later release may have stored a rule that this one lacks.
  std::string rule;
  Confidence confidence = Confidence::kPossible;
  uint64_t count = 1;
  std::string message;
  Outcomes outcomes;
  std::vector<Party> parties;
  std::optional<Memory> memory;
  std::string call;
  std::string cause;
  // These two are for a job.
  Ranks ranks;
  std::vector<Peer> peers;
  bool suppressed = false;
  // Where it stands for others of its rule: how many. It then has no parties.
  uint64_t folded = 0;
};

// Something that could not be judged.
struct Gap {
  GapReason reason = GapReason::kProbeOff;
  uint64_t count = 1;
  std::string message;
  Outcomes outcomes;
  std::optional<Party> party;
  std::optional<Party> other;
};

struct Dependency {
  DependencyKind kind = DependencyKind::kEvent;
  uint32_t from_stream = 0;
  uint32_t to_stream = 0;
  uint64_t count = 0;
  bool harmless = true;
  std::string from_kernel;
  std::string to_kernel;
};

struct Kernel {
  std::string name;
  std::string symbol;
  uint64_t launches = 0;
  uint64_t held = 0;
  bool can_wait = false;
  Outcomes outcomes;
  std::string code_not_followed;
  // For all its launches, judging by those that were timed.
  double gpu_time_us = 0;
  double median_us = 0;
  uint64_t timed_launches = 0;
  // These three are those of its first launch.
  std::vector<uint32_t> grid;
  std::vector<uint32_t> block;
  Location location;
  bool shape_varies = false;
  bool in_graph = false;
};

struct UiSetting {
  std::string field;
  std::string value;
};

struct Step {
  std::vector<std::string> argv;
  std::string command;
  Mode mode = Mode::kKernel;
  bool needs_markers = false;
  std::string description;
  Symbols covers;
  std::vector<std::string> timing_notes;
  std::optional<uint32_t> program_runs;
  std::vector<UiSetting> ui_settings;
  std::string ranges;
  // To a tenth of a second; zero if it is not known.
  double seconds = 0;
  std::string caveat;
  // A shell wrapper in it puts one rank of a job under ncu.
  bool one_rank = false;
};

// The `replaycheck profile` command to run, where that is easier or quicker than the plan.
struct Recommendation {
  std::vector<std::string> argv;
  std::string command;
  std::string description;
};

struct Cost {
  std::string set;
  // They are stored to a tenth of a second.
  double seconds = 0;
  double low = 0;
  double high = 0;
  std::string note;
};

struct NvtxCoverage {
  NvtxReach reach = NvtxReach::kFull;
  uint64_t ranges = 0;
  std::string note;
};

struct ProbeCoverage {
  bool enabled = false;
  uint64_t held = 0;
  uint64_t held_ms = 0;
  uint64_t waiters_not_held = 0;
};

struct Window {
  std::optional<TriggerKind> opened_by;
  std::optional<uint64_t> launches_before;
  std::optional<TriggerKind> closed_by;
};

struct Coverage {
  bool complete = false;
  uint64_t events = 0;
  uint64_t launches = 0;
  uint64_t graph_launches = 0;
  uint64_t transfers = 0;
  uint64_t refused_calls = 0;
  uint64_t streams = 0;
  uint64_t allocations = 0;
  uint64_t profiler_ranges = 0;
  NvtxCoverage nvtx;
  ProbeCoverage probe;
  // Verdicts of the first release have none.
  std::optional<Closures> obligations;
  std::vector<Gap> not_judged;
  std::vector<Party> in_flight;
  bool timing_paused = false;
  std::vector<std::string> lost;
  std::optional<Window> window;
};

struct Context {
  uint32_t device = 0;
  std::string name;
  uint32_t sm = 0;
  uint64_t memory = 0;
  bool watchdog = false;
  DriverModel driver_model = DriverModel::kLinux;
  std::optional<uint64_t> watchdog_ms;
};

// The place of a process in a job.
struct Membership {
  std::string id;
  bool unique = false;
  uint32_t rank = 0;
  uint32_t size = 0;
  std::string host;
};

struct Run {
  std::string replaycheck;
  std::vector<std::string> command;
  uint32_t pid = 0;
  Os system = Os::kLinux;
  uint32_t driver = 0;
  uint32_t cupti = 0;
  Source source = Source::kCupti;
  bool inside_ncu = false;
  std::vector<Context> contexts;
  std::vector<LibrarySeen> libraries;
  uint64_t began_ms = 0;
  std::optional<uint64_t> ended_ms;
  // Only where it has no end.
  std::optional<uint64_t> last_seen_ms;
  std::optional<uint32_t> exit_status;
  std::optional<uint32_t> command_status;
  std::optional<Membership> job;
};

// What becomes of the user's own ncu command.
struct NcuCommand {
  std::vector<std::string> argv;
  Mode mode = Mode::kKernel;
  Outcome outcome = Outcome::kUnknown;
  uint64_t selected = 0;
  std::vector<std::string> not_modelled;
  // Verdicts of the first release have none.
  std::optional<bool> asked;
  // Of the kernels of which it selects a launch. Unset without times, and in a range mode.
  std::optional<double> gpu_time_percent;
  // The symbols of the longest-running kernels of which it selects none, the longest first.
  std::vector<std::string> missed;
};

// The nsys command for kernels that wait for a peer.
struct TraceCommand {
  std::vector<std::string> argv;
  std::string command;
};

struct SharedWriter {
  std::string share;
  std::string kernel;
};

// What a merge of ranks was made from.
struct Job {
  std::string id;
  uint32_t size = 0;
  Ranks missing;
  Ranks incomplete;
  uint64_t stale = 0;
};

// A line of the suppression file.
struct Suppression {
  uint64_t line = 0;
  std::string rule;
  std::string pattern;
  uint64_t hits = 0;
};

// The field `verdict` has no member: AnswerOf derives it from the outcomes.
struct Verdict {
  std::string summary;
  Outcomes modes;
  // The gravest first.
  std::vector<Finding> findings;
  std::vector<Dependency> dependencies;
  std::vector<Kernel> kernels;
  std::optional<Recommendation> recommended;
  std::vector<Step> plan;
  Symbols uncovered;
  std::vector<Cost> cost;
  std::vector<CheckFailed> failed_checks;
  Coverage coverage;
  Run run;
  // Where set, the answer is about this command, and the outcomes are those under its filter.
  std::optional<NcuCommand> ncu;
  std::optional<TraceCommand> trace;
  std::vector<SharedWriter> shared_writers;
  // Where set, this is the merge of a job's ranks.
  std::optional<Job> job;
  std::vector<Suppression> suppressions;
  // Where there are any, this is the sum of them.
  std::vector<Verdict> processes;

  // Not stored: the journal that it was made from, if any.
  std::string journal;
  // Not stored: the journal or the verdict that was read for it, among other saved results.
  std::string file;
};

}  // namespace replaycheck::verdict

namespace replaycheck {
using verdict::Verdict;
}  // namespace replaycheck
