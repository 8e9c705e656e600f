// One piece of GPU work as the model remembers it, and how its writes meet another's polls.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/model/memory.h"
#include "common/model/nvtx.h"
#include "common/model/order.h"
#include "common/types/events.h"
#include "common/types/findings.h"

namespace replaycheck::model {

struct Span {
  Time start = 0;
  Time end = 0;
};

struct Work {
  WorkId id{};
  WorkKind kind = WorkKind::kOther;
  KernelId kernel{};
  WorkFlags flags = 0;
  absl::InlinedVector<Touch, 4> touches;
  // Its code has a wait loop, or it can block its stream.
  bool waits = false;

  ThreadId thread{};
  SiteId site{};
  Position position;
  // The first work since all earlier work was known to have finished.
  WorkId head{};

  // When the program made the call, and when the probe let it through.
  Time called = 0;
  Time issued = 0;
  std::optional<Span> ran;
  std::shared_ptr<const NvtxRange> nvtx;
  // The number of the profiler range that holds it; zero outside.
  uint32_t range = 0;
  // ncu would profile it, or one of its nodes, and so let it run alone.
  bool profiled = false;
  // A profiled launch may have been unfinished when it was issued.
  bool behind_profiled = false;
  // The profiled launches that were issued before it.
  uint64_t profiled_before = 0;
  // Something other than streams and events may be ordering it.
  bool gated = false;

  bool in_graph = false;
  // For a graph launch.
  std::shared_ptr<const std::vector<Work>> nodes;

  Party As(Role role) const;
  // A graph's node as part of this launch of the graph.
  Work Node(const Work& node) const;
};

// Whether a profiled launch makes `first` finish before `second` starts.
inline bool KeptApart(const Work& first, const Work& second) {
  return second.profiled || second.profiled_before != first.profiled_before;
}

using WorkPtr = std::shared_ptr<Work>;

// How surely a writer reaches what a waiter polls, from least to most.
enum class Reach : uint8_t {
  kNone,
  // One side uses a pointer that could not be followed.
  kHidden,
  // An array that starts earlier in the same allocation.
  kSameAllocation,
  kNear,
  kExact,
};

struct Meeting {
  Reach reach = Reach::kNone;
  Touch poll;
  // Set for a graph launch: the node that polls, and the node that writes.
  const Work* waiter_node = nullptr;
  const Work* writer_node = nullptr;
};

// The best meeting of the writer's writes with the waiter's polls.
Meeting Meet(const Work& waiter, const Work& writer, const Memory& memory);

// Calls `visit` with the work itself, or with each node of a graph launch.
template <class Visit>
void ForEachPart(const Work& work, Visit visit) {
  if (!work.nodes) {
    visit(work);
    return;
  }
  for (const Work& node : *work.nodes) visit(node);
}

}  // namespace replaycheck::model
