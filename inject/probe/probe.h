// Does to a launch what ncu would, but lets go: it waits for earlier work, and then for the launch,
// each for a short patience. It only observes. What it sees is judged in common/obligations.
//
// This class is all that the recorder sees of the probe. The recorder says what the program is
// doing, and the probe decides what to hold, to watch or to wait for. A gate is work other than a
// kernel that can block its stream: a wait-value, a host function or a semaphore wait.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "inject/probe/hold.h"
#include "inject/probe/hold_scheduler.h"
#include "inject/probe/probe_parts.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// What a hold needs to know of the launch of a kernel or a graph.
struct HeldLaunch {
  // A kernel's policy is never freed, so its pointer need own nothing.
  std::shared_ptr<HoldPolicy> policy;
  // Adds it to the footprint, and completes its accesses with the pointers that it will load.
  absl::FunctionRef<void(FootprintReader&)> add_to_footprint;
};

// A gate during the call that issues it, after which the probe still uses its stream.
struct WatchedGate {
  explicit WatchedGate(PendingWorkPtr gate)
      : pending(std::move(gate)), keep_alive(*pending->stream) {}

  PendingWorkPtr pending;
  StreamKeepAlive keep_alive;
};

class Probe {
 public:
  Probe(const Options& options, const Driver& driver, journal::Writer& journal, Streams& streams,
        const Allocations& allocations)
      : driver_(driver),
        parts_(options, driver, journal, streams, allocations),
        scheduler_(options, parts_) {}

  // Work. Each `issue` is called once. It puts the work into the journal, and returns its id.

  // On entry to a call that issues work or frees memory.
  void BeforeCall() {
    AwaitHold();
    parts_.watcher.Look(LookAt::kHostMemory);
  }
  // Before the first event of a thread, the journal must know of that thread.
  void NoteThisThread() { parts_.threads.Enter(); }
  // Counts the launch of the kernel or graph that has this policy. Among its accesses are the polls
  // of its locks.
  HoldDecision Decide(Stream& stream, HoldPolicy& policy, code::Risks risks,
                      std::span<const MemoryAccess> accesses, Time now) {
    return scheduler_.Decide(stream, policy, risks, accesses, now);
  }
  // For a launch that needed no hold, once it has its id: another thread may have issued a gate
  // since the decision.
  HoldDecision DecideAgain(const Stream& stream) {
    return scheduler_.DecideForEarlierWork(*stream.context);
  }
  // Both carry out a decision that wants a hold, and return null if it has to be skipped. The first
  // is for Decide, and tells `issue` whether the hold has begun. The second is for DecideAgain.
  std::unique_ptr<Hold> HoldLaunch(Stream& stream, HoldDecision decision, const HeldLaunch& launch,
                                   absl::FunctionRef<WorkId(bool held)> issue);
  std::unique_ptr<Hold> HoldIssued(Stream& stream, HoldDecision decision, WorkId work);
  // For a profiler marker at which a range starts or ends.
  void HoldMarker(const Context& context, WorkId marker);
  // `key` tells uses of the same gate apart from others. Null if this use is not watched.
  std::unique_ptr<WatchedGate> WatchGate(const Action& action, Stream& stream, uint64_t key,
                                         std::vector<WaitCondition> conditions,
                                         absl::FunctionRef<WorkId()> issue);
  // At the exit of that call.
  void GateSubmitted(const WatchedGate& gate, bool accepted);
  // At the exit of any call whose work the driver took. `hold` may be null.
  void WorkSubmitted(Stream& stream, Hold* hold, bool among_first_of_its_kind) {
    if (!stream.busy.load(std::memory_order_relaxed)) stream.busy = true;
    if (hold != nullptr) hold->After();
    parts_.threads.AfterWork(among_first_of_its_kind);
    // The probe has set stalled work running, so what ends its wait must not stay in a batch.
    if (AnyStalled() && stream.context->batched) Flush(stream);
  }

  // Syncs

  void BeforeSync();
  // Follows BeforeSync, if the sync is of a whole context.
  void NoteContextSync(ContextId context);
  // `context` is null for a sync of an event, and `stream` for any but that of a stream.
  void AfterSync(CUcontext context, const Stream* stream, bool succeeded);

  // Calls that change what the probe uses

  // Waits until another thread's hold is over.
  void AwaitHold() { parts_.pause.AwaitEnd(); }
  // Takes a last look at host memory that is about to go.
  void LookAtHostMemory() { parts_.watcher.Look(LookAt::kHostMemory); }
  // Waits for the probe's own driver call, once what it must not use has been marked.
  void AwaitDriverCall() { parts_.gpu.AwaitCurrentCall(); }

  // The run

  void DriverStarted() { parts_.threads.DriverStarted(); }
  // For work that is not recorded, as the window has yet to open.
  static void NoteWorkBeforeWindow(Stream& stream, bool waits);
  void WindowOpened() { parts_.budget.Restart(); }
  // Before a recorded launch. It waits for such work, as ncu would even with a filter.
  void AwaitWorkBeforeWindow(Stream& stream) {
    if (stream.context->earlier_waiters.load(std::memory_order_relaxed)) [[unlikely]]
      DrainEarlierWaiters(stream);
  }
  // Some work has outlasted a hold, and has not finished yet.
  bool AnyStalled() const { return parts_.watcher.AnyStalled(); }
  // A hold or a watch is under way.
  bool Observing() const;
  // See GpuReader::OwnsStream.
  bool OwnsStream(uint64_t id) { return parts_.gpu.OwnsStream(id); }
  // Journals the last observations. Its own thread makes no driver call afterwards.
  void Stop();

 private:
  void Flush(Stream& stream);
  void DrainEarlierWaiters(Stream& stream);
  std::shared_ptr<HoldPolicy> PolicyOfGate(uint64_t key) ABSL_LOCKS_EXCLUDED(mutex_);
  // Null if it cannot be watched.
  PendingWorkPtr StartWatching(const Action& action, Stream& stream,
                               std::shared_ptr<HoldPolicy> policy,
                               std::vector<WaitCondition> conditions);
  void NoteSkipped(WorkId work, std::optional<SkipReason> reason);

  const Driver& driver_;
  ProbeParts parts_;
  HoldScheduler scheduler_;
  Mutex mutex_{lock_level::kTable};
  absl::flat_hash_map<uint64_t, std::shared_ptr<HoldPolicy>> gates_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
