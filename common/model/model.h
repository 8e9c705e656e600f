// What is known of a run so far. The model takes the journal's events in order and records what
// happened. It makes no finding: common/obligations judges what it holds.
//
// Model itself mostly passes each event on to its parts:
// - Order, ThreadOrder and PoolReuse keep happens-before.
// - Memory keeps the allocations, and Graph the executable graphs.
// - Accesses and LaterWriters find unordered work on the same memory, and hand it to Pairs.
// - Peers finds waits on other processes and GPUs.
// - UntimedWork finds the work that CUPTI's times belong to.
// - Nvtx, Markers, Usage, Neighbours, Progress, StuckCalls and Faults keep what rules and reports
//   ask for.
//
// Memory use is bounded. A piece of work lives only while some part still refers to it, and the
// parts have limits on the work that they keep.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/model/accesses.h"
#include "common/model/event_use.h"
#include "common/model/graphs.h"
#include "common/model/id_map.h"
#include "common/model/later_writers.h"
#include "common/model/markers.h"
#include "common/model/memory.h"
#include "common/model/neighbours.h"
#include "common/model/nvtx.h"
#include "common/model/order.h"
#include "common/model/pairs.h"
#include "common/model/peers.h"
#include "common/model/pool_reuse.h"
#include "common/model/progress.h"
#include "common/model/stuck_calls.h"
#include "common/model/thread_order.h"
#include "common/model/untimed.h"
#include "common/model/usage.h"
#include "common/model/work.h"

namespace replaycheck::model {

struct Kernel {
  KernelSeen seen;
  uint64_t launches = 0;
  uint64_t held = 0;
  // The launches that ncu would profile.
  uint64_t profiled = 0;
  // Its launches as a node of a graph that ncu cannot look into with this driver.
  uint64_t in_opaque_graphs = 0;
};

struct Totals {
  uint64_t events = 0;
  uint64_t launches = 0;
  uint64_t graph_launches = 0;
  // The launch calls that ncu would and would not profile. A whole graph counts as one.
  uint64_t profiled = 0;
  uint64_t unprofiled = 0;
  uint64_t transfers = 0;
  uint64_t refused = 0;
  uint64_t streams = 0;
  uint64_t allocations = 0;
  uint64_t held = 0;
  Time hold_time = 0;
};

// What is known of the process as a whole.
struct Run {
  RunStarted start;
  std::optional<Time> ended;
  // When it last issued work, or when its command ended. It stands in for an end that is missing.
  Time last_seen = 0;
  // The process's own exit status, if the system told it.
  std::optional<uint32_t> exit_status;
  std::optional<CommandEnded> command_ended;
  // A CUDA error after which the context may not have run its work.
  std::optional<uint32_t> fatal_error;
  Versions versions;
  std::vector<ContextSeen> contexts;
  // The reasons for which the journal is incomplete.
  std::vector<std::string> lost;
  std::vector<UnknownSeen> unknown;
  std::optional<WindowEdge> opened;
  std::optional<WindowEdge> closed;
  // For some time, kernels were not timed.
  bool timing_paused = false;
  // The program's first call to CUPTI.
  std::optional<CuptiUsed> own_cupti;
  std::vector<LibrarySeen> libraries;
  std::vector<CheckFailed> failed_checks;
  std::optional<JobSeen> job;

  // Whether the journal is from an older release, whose probe did not read polled words, or watch
  // every gate and signal.
  bool FromOlderRelease() const { return start.observations == Observations::kHolds; }
  // Whether the journal covers only a capture window, and not the whole run.
  bool Windowed() const { return start.awaits_window || closed; }
  // Whether the driver sends work to the GPU in batches. That work ran in order then proves
  // nothing.
  bool Batched() const {
    return std::ranges::count(contexts, DriverModel::kWddm, &ContextSeen::model) != 0;
  }
  // The shortest watchdog limit of any GPU; unset if none has a watchdog.
  std::optional<Time> WatchdogLimit() const;
};

class Model {
 public:
  Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // For a launch, `profiled` says whether the checked ncu command would profile it. If it is unset,
  // plain ncu is assumed, which profiles every launch unless the profiler is stopped.
  void Apply(const Event& event, std::optional<bool> profiled = std::nullopt);

  const Run& run() const { return run_; }
  const Totals& totals() const { return totals_; }
  const IdMap<KernelId, Kernel>& kernels() const { return kernels_; }
  const std::map<SiteId, SiteLocated>& sites() const { return sites_; }
  const Order& order() const { return order_; }
  const Nvtx& nvtx() const { return nvtx_; }
  const Markers& markers() const { return markers_; }
  const Pairs& pairs() const { return pairs_; }
  const Memory& memory() const { return memory_; }
  const Progress& progress() const { return progress_; }
  const StuckCalls& stuck_calls() const { return stuck_calls_; }
  const Neighbours& neighbours() const { return neighbours_; }
  const Faults& faults() const { return faults_; }
  const Usage& usage() const { return usage_; }
  const Peers& peers() const { return peers_; }
  // For each part that evicts work: what could not be compared because of that.
  std::array<const EvictedWork*, 2> evicted() const {
    return {&accesses_.evicted(), &later_writers_.evicted()};
  }
  const ThreadOrder& thread_order() const { return thread_order_; }
  // Waits for earlier work on another stream, which ncu lets finish first, and how often each was
  // seen.
  const std::map<Dependency, uint64_t>& harmless_waits() const { return harmless_waits_; }
  // Whether the program had a thread besides the launching one, when they were last counted.
  bool HasOtherThreads() const { return threads_ != 1; }
  // How many launches have passed since the last work whose verdict could depend on when it ran.
  // The library stops timing kernels when this grows large.
  uint64_t launches_without_need_of_times() const {
    return totals_.launches - std::min(totals_.launches, times_needed_at_);
  }
  // Finds work by its id, but only if it is the latest of some thread; otherwise null. That serves
  // for the probe's events, which are about a call that is still in progress.
  WorkPtr Latest(WorkId id) const;
  const WorkPtr& Newest() const { return newest_; }
  // See Accesses::WritersFor. It is not const, as work is indexed only on demand.
  std::vector<WorkPtr> WritersFor(const Work& waiter, WorkId before) {
    return accesses_.WritersFor(waiter, before);
  }
  // For each stream, the edges of the branching graphs that were launched on it.
  const std::map<StreamId, uint64_t>& graph_edges() const { return graph_edges_; }

 private:
  void On(const RunStarted& event) {
    run_.start = event;
    timing_ = event.source == Source::kCupti;
  }
  void On(const RunEnded& event) {
    run_.ended = event.time;
    if (event.has_status) run_.exit_status = event.status;
  }
  void On(const CommandEnded& event);
  void On(const UnknownSeen& event);
  void On(const Versions& event) { run_.versions = event; }
  void On(const ContextSeen& event) {
    run_.contexts.push_back(event);
    peers_.On(event);
  }
  void On(const EvidenceLost& event);
  void On(const StreamSeen& event);
  void On(const StreamRetired& event);
  void On(const ThreadRetired& event);
  void On(const KernelSeen& event) {
    kernels_[event.id].seen = event;
    peers_.On(event);
  }
  void On(const Allocated& event);
  void On(const Freed& event);
  void On(const WorkIssued& event);
  void On(const WorkRefused& event);
  void On(const WorkRan& event);
  void On(const EventRecorded& event) {
    event_use_.On(event, order_.Reached(event.event));
    thread_order_.On(event);
    order_.On(event);
  }
  void On(const EventAwaited& event) {
    event_use_.On(event, !run_.start.awaits_window);
    thread_order_.On(event);
    order_.On(event);
  }
  void On(const EventDestroyed& event) {
    event_use_.On(event);
    thread_order_.On(event);
    order_.On(event);
  }
  void On(const SyncBegan& event);
  void On(const SyncEnded& event);
  void On(const GraphSeen& event) { graphs_[event.id] = Graph(event); }
  void On(const GraphNodeSeen& event) {
    graphs_[event.graph].Set(event, CanWait(event.action), LimitOf(event.action));
    usage_.On(event);
  }
  void On(const GraphDestroyed& event) {
    graphs_.erase(event.id);
    usage_.On(event);
  }
  void On(const RangeOpened& event) { nvtx_.On(event); }
  void On(const RangeClosed& event) { nvtx_.On(event); }
  void On(const CallInRange& event) { markers_.On(event); }
  void On(const SiteLocated& event) { sites_[event.id] = event; }
  void On(const Held& event);
  void On(const Stalled& event);
  void On(const WordChanged& event) {
    if (event.change == Change::kAfterReturn) stuck_calls_.On(event);
  }
  void On(const WordsRead& event);
  void On(const HostWordsWatched& event);
  void On(const ThreadsCounted& event) {
    threads_ = event.count;
    thread_order_.On(event);
  }
  // These matter only to the obligations.
  void On(const StallEnded& /*event*/) {}
  void On(const HoldSkipped& /*event*/) {}
  void On(const GatePassed& /*event*/) {}
  void On(const HostMemoryWatched& /*event*/) {}
  void On(const WindowEdge& event) { (event.opens ? run_.opened : run_.closed) = event; }
  void On(const TimingChanged& event) {
    timing_ = event.on;
    usage_.On(event);
    run_.timing_paused = run_.timing_paused || !event.on;
  }

  void On(const CuptiUsed& event) {
    if (!run_.own_cupti) run_.own_cupti = event;
    run_.own_cupti->refused = run_.own_cupti->refused || event.refused;
  }
  void On(const CallStuck& event) { stuck_calls_.On(event, Latest(event.work)); }
  void On(const CallReturned& event) { stuck_calls_.On(event); }

  void On(const LibrarySeen& event) { run_.libraries.push_back(event); }
  void On(const CheckFailed& event) { run_.failed_checks.push_back(event); }

  void On(const JobSeen& event) {
    run_.job = event;
    peers_.On(event);
  }

  // With all that is known before it takes its place in a stream.
  WorkPtr NewWork(const WorkIssued& event);
  // Returns what its thread issued before it.
  WorkPtr MakeLatest(const WorkPtr& work);
  // Sets the fields of Work that say how it stands to the launches that ncu would profile.
  void NoteProfiled(Work& work);
  void NoteUseAfterFree(const Work& work);
  // Returns whether the error is one that ends the context.
  bool NoteDeviceFault(uint32_t error);
  bool CanWait(const Action& action) const;
  // Whether a verdict could depend on when the work ran.
  bool NeedsTimes(const Work& work) const;
  WaitLimit LimitOf(const Action& action) const;
  void LaunchGraph(const WorkIssued& event, const WorkPtr& work);
  // Makes a Pair for this launch of each two nodes that the graph's summary lists.
  bool RunsWhole(const Graph& graph) const;
  void PairSiblings(const WorkIssued& event, const WorkPtr& work, const Graph& graph,
                    const Graph::Summary& summary);
  // Notes which earlier work writes the words that `work` polls.
  void NoteWaiter(const WorkPtr& work);

  Run run_;
  Totals totals_;
  IdMap<KernelId, Kernel> kernels_;
  std::map<SiteId, SiteLocated> sites_;
  Order order_;
  Memory memory_;
  Faults faults_;
  EventUse event_use_{faults_};
  Usage usage_;
  Nvtx nvtx_{faults_};
  Markers markers_;
  Pairs pairs_;
  Progress progress_{order_};
  PoolReuse pool_reuse_{order_};
  Accesses accesses_{order_, memory_, pairs_};
  LaterWriters later_writers_{order_, memory_, pairs_};
  ThreadOrder thread_order_{order_};
  StuckCalls stuck_calls_{memory_};
  Neighbours neighbours_;
  Peers peers_{memory_};
  absl::flat_hash_map<GraphId, Graph> graphs_;
  std::map<StreamId, uint64_t> graph_edges_;
  std::map<Dependency, uint64_t> harmless_waits_;

  // The latest work of each thread, and of all threads.
  IdMap<ThreadId, WorkPtr> latest_;
  WorkPtr newest_;
  // All of `latest_` but the newest, by id.
  absl::flat_hash_map<WorkId, WorkPtr> latest_of_others_;
  // The latest hold in which the probe waited for earlier work, or watched memory.
  TimeSpan last_drain_;
  // The program's threads; zero if they cannot be counted, or have not been yet.
  uint32_t threads_ = 0;
  // For each stream, its latest work that blocks it until someone else writes a word or returns.
  absl::flat_hash_map<StreamId, StreamPosition> gates_;
  // Work::ran is set for these once CUPTI's times arrive.
  UntimedWork untimed_;
  // The count of launches when times were last of use.
  uint64_t times_needed_at_ = 0;
  bool timing_ = true;
  bool faulted_ = false;
  // Apply's `profiled`, for the event that is being applied.
  std::optional<bool> profiles_this_;
  StreamPosition last_profiled_;
  WorkId last_profiled_id_{};
  // As Work::head, for the next work; zero while the GPU is known to be idle.
  WorkId head_{};
};

}  // namespace replaycheck::model
