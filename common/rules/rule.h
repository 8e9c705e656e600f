// What a rule consists of, and the evidence that it reads. Each rule is one file of this folder,
// and docs/architecture.md shows how to add one.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/model/model.h"
#include "common/ncu/corrections.h"
#include "common/ncu/replay.h"
#include "common/obligations/tracker.h"
#include "common/rules/assessment.h"

namespace replaycheck::rules {

// What happened in one process, and the obligations that no proof could close.
struct RunEvidence {
  const model::Model& model;
  const obligations::Settlement& settled;
  // Its kernels and its totals are there already.
  const Assessment& process;
};

struct LaunchShape {
  std::string symbol;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  // Unset outside a job.
  std::optional<uint32_t> rank;
  auto operator<=>(const LaunchShape&) const = default;
};
// How often each was launched.
using LaunchShapes = std::map<LaunchShape, uint64_t>;

// What an ncu command selects in a run.
struct CommandEvidence {
  const Assessment& process;
  ncu::Command command;
  bool selects_nothing = false;
  // What keeps it from selecting more, if that was found.
  std::optional<ncu::FilterMistake> miss;
  // For each run that was recorded whole. The first is the one that is judged.
  std::vector<LaunchShapes> runs;
};

// For a process that ncu can profile. Its costs have been estimated.
struct CostEvidence {
  const Assessment& process;
  const ncu::Workload& workload;
  Mode mode = Mode::kKernel;
};

// Who is at the other end of the wait or the signal that a rule is about.
enum class Partner : uint8_t {
  // The rule is about something else.
  kNone,
  // Whatever the program does next.
  kProgram,
  kLauncher,
  // Such a thread goes on under ncu, so only the modes that repeat a kernel break.
  kOtherThread,
  kPeer,
};

// It has no default, so a rule that leaves one out does not compile.
struct Text : std::string_view {
  // NOLINTNEXTLINE(google-explicit-constructor): a rule gives it as a string literal.
  constexpr Text(const char* text) noexcept : std::string_view(text) {}
};

struct Rule {
  // Public, and the same as the name of its file.
  Text id;
  // The four paragraphs of `replaycheck explain`.
  Text what;
  Text under_ncu;
  Text evidence;
  Text way_out;

  Partner partner = Partner::kNone;
  // Its outcomes hold for all kernels, and not only for its parties.
  bool befalls_every_kernel = false;
  // The summary at exit shows it even where it changes no outcome.
  bool prominent = false;
  // Nearly every program has it, so it is only a note.
  bool routine = false;

  // A rule sets those for the evidence that it needs. A run that is already inside ncu shows too
  // little for the first, so the second takes its place there.
  void (*find)(const RunEvidence&, Detections&) = nullptr;
  void (*find_inside_ncu)(const RunEvidence&, Detections&) = nullptr;
  void (*find_in_command)(const CommandEvidence&, Detections&) = nullptr;
  void (*find_in_costs)(const CostEvidence&, Detections&) = nullptr;
};

// Declares each rule's kRule, in a namespace with the name of its file.
#define REPLAYCHECK_RULE(name) \
  namespace name {             \
  extern const Rule kRule;     \
  }
#include "common/rules/list.inc"
#undef REPLAYCHECK_RULE

}  // namespace replaycheck::rules
