// One piece of GPU work as the model keeps it: a kernel, a graph launch or one of its nodes, a
// copy, a memset, a gate or a profiler marker. Also the test of whether one piece of work writes a
// word that another polls.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "common/code/risks.h"
#include "common/model/link.h"
#include "common/model/local_ptr.h"
#include "common/model/memory.h"
#include "common/model/nvtx.h"
#include "common/model/order.h"
#include "common/model/shared_list.h"
#include "common/types/events.h"
#include "common/types/party.h"

namespace replaycheck::model {

struct TimeSpan {
  Time start = 0;
  Time end = 0;
};

// Whether a launch would have to wait, going by the values of its polled words just before it.
enum class Readiness : uint8_t {
  kUnknown,
  // Every wait loop would end in its first iteration.
  kSatisfied,
  // Some loop would have to wait for a write.
  kBlocked,
};

Readiness ReadinessOf(const std::vector<PolledValue>& words);

// What the probe saw of a launch.
struct ProbeResult {
  Readiness readiness = Readiness::kUnknown;
  // It finished while its thread was held, after this long.
  std::optional<Time> finished_after;
  // It was still unfinished when the hold ran out.
  bool stalled = false;
  // The time limit of its wait loops; see the event Held.
  Time shortest_limit = 0;
  bool limit_is_whole = false;
  // A word of host memory that it polls changed while it was held.
  bool host_word_changed = false;
};

// Work that was issued long ago has left the CPU's caches. So the fields that the race detector
// reads lie together at the start, and the pointers that the destructor reads at the end.
struct Work {
  WorkId id{};
  StreamPosition position;
  ThreadId thread{};
  WorkKind kind = WorkKind::kOther;
  KernelId kernel{};
  WorkFlags flags = 0;
  absl::InlinedVector<MemoryAccess, 4> accesses;
  // Its code has a wait loop, or it can block its stream.
  bool waits = false;
  WaitLimit limit = WaitLimit::kUnknown;
  code::Risks risks;
  ProbeResult probed;

  CallId call{};
  SiteId site{};
  ContextId context{};
  // Its stream is the default stream of its thread alone.
  bool on_per_thread_stream = false;
  // The first work that was issued since the GPU was last known to be idle. Between the two, the
  // program never synchronised with all its work.
  WorkId head{};

  // When the program made the call, and when the probe let it through.
  Time called = 0;
  Time issued = 0;
  // When it ran on the GPU. CUPTI delivers this late, and not for all work.
  std::optional<TimeSpan> ran;
  // The number of the profiler range that holds it; zero outside.
  uint32_t range = 0;
  // ncu would profile it, or one of its nodes, and so let it run alone.
  bool profiled = false;
  // A profiled launch may have been unfinished when it was issued.
  bool behind_profiled = false;
  // How many profiled launches were issued before it.
  uint64_t profiled_before = 0;
  // The driver returned an error for its call.
  bool refused = false;
  // It is, or is queued behind, a gate or a kernel that waits for others. So it may be ordered by
  // more than streams and events.
  bool gated = false;
  // Unfinished work that was issued before it, other than a memset, writes what it polls.
  bool written_before = false;
  // An unfinished memset writes what it polls. See Pair::WrittenBefore.
  bool memset_before = false;
  // The process had pinned or registered memory, which changes what range replay does.
  bool beside_pinned_memory = false;
  // The latest hold, its own included, in which the probe waited for earlier work or watched
  // memory.
  TimeSpan last_drain;

  bool in_graph = false;
  // It is the first launch of a graph since its nodes were made or changed.
  bool has_new_nodes = false;
  // Why part of the graph cannot be seen.
  GraphGap graph_gap = GraphGap::kNone;

  // The innermost NVTX range around its call.
  std::shared_ptr<const NvtxRange> nvtx;
  // Work of another thread that writes what it polls, if only the threads' timing put that work
  // first.
  std::shared_ptr<const Party> written_by_other_thread;
  // For a graph launch: the graph's nodes. It is null for all other work.
  std::shared_ptr<const SharedList<Work>> nodes;
  // The distinct accesses of all those nodes.
  std::shared_ptr<const std::vector<MemoryAccess>> accesses_of_nodes;
  // In place of `graph_gap`, in the journals of older releases.
  std::shared_ptr<const std::string> graph_gap_in_words;
  // For a node: its launch.
  LocalPtr<const Work> launch;
  // Tells UntimedWork when this work is gone.
  Link untimed_entry;

  std::span<const MemoryAccess> AllAccesses() const {
    return accesses_of_nodes ? std::span(*accesses_of_nodes)
                             : std::span<const MemoryAccess>(accesses);
  }
  // What the probe saw of it, or of the graph that it is a node of.
  const ProbeResult& probe_result() const { return launch ? launch->probed : probed; }
  // Whether it finished under a hold, and cannot have timed out: its loops have no time limit, or
  // it ended sooner than that limit.
  bool FinishedWithoutGivingUp() const;
  // Whether it is proven that its wait ends without any work that is issued after it.
  bool NeedsNoLaterWork() const {
    return probe_result().readiness == Readiness::kSatisfied ||
           (!in_graph && FinishedWithoutGivingUp());
  }

  // Describes it for a finding or a gap.
  Party As(Role role) const;
  // Likewise, and names the wait loop that polls `address`, or else its first.
  Party AsWaiter(Address address = 0) const;
  // For a graph launch: one of its nodes, with the thread, stream and times of this launch.
  Work Node(const Work& node) const;
};

// Whether ncu would make `first` finish before `second` starts. It does if it profiles either of
// them, or any launch between them.
inline bool SerialisedByNcu(const Work& first, const Work& second) {
  return second.profiled || second.profiled_before != first.profiled_before;
}

using WorkPtr = LocalPtr<Work>;

// How surely a write hits the memory that a waiter polls, from least to most.
enum class Aliasing : uint8_t {
  kNone,
  // One side uses a pointer that could not be followed.
  kHidden,
  // They are in one allocation, and the one with the lower address is an array of unknown length.
  kSameAllocation,
  // They overlap, but one address is only a guess at where a hidden pointer leads.
  kGuessed,
  // They overlap, but one is an array, of which it is not known which elements are used.
  kNear,
  // Both use exactly known bytes, and those overlap.
  kExact,
};

// A poll of a waiter, and how surely some other work writes it.
struct PollMatch {
  Aliasing aliasing = Aliasing::kNone;
  MemoryAccess poll;
  // Set for a graph launch: the node that polls, and the node that writes.
  const Work* waiter_node = nullptr;
  const Work* writer_node = nullptr;
};

// Compares each of the waiter's polls with each of the writer's writes, and gives the surest match.
PollMatch MatchPolls(const Work& waiter, const Work& writer, const Memory& memory);

// Calls `visit` with the work itself, or with each node of a graph launch.
template <class Visit>
void ForEachPart(const Work& work, Visit visit) {
  if (!work.nodes) {
    visit(work);
    return;
  }
  for (size_t index = 0; index < work.nodes->size(); ++index) visit((*work.nodes)[index]);
}

}  // namespace replaycheck::model
