// Keeps the work that may be blocking the GPU, and goes on watching after a hold has ended.
//
// It has three lists. Gates are pending until a hold or a sync sees them pass. Work that outlasts a
// hold has stalled: its polled words are sampled until it finishes, to see who ends the wait. A
// launch that finished under its hold may have given up: its words are sampled for as long as it
// could have waited, to see whether an answer was on its way.
//
// A thread of its own samples them, and so does each of the program's calls, so that a change is
// journalled before whatever the program does next.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "common/journal/writer.h"
#include "inject/probe/access_counter.h"
#include "inject/probe/gpu_reader.h"
#include "inject/probe/hold_policy.h"
#include "inject/probe/submission_pause.h"
#include "inject/probe/watched_region.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// A region that pending work polls.
struct PolledRegion {
  explicit PolledRegion(WatchedRegion read) : memory(read.memory()), region(std::move(read)) {}

  const MemoryKind memory;
  mutable Mutex mutex{lock_level::kPolledRegion};
  WatchedRegion region ABSL_GUARDED_BY(mutex);
  // How often each word has been reported, and when any was last.
  std::map<Address, uint32_t> reports ABSL_GUARDED_BY(mutex);
  Time last_report ABSL_GUARDED_BY(mutex) = 0;
  // The launching thread's stores to it, until the first has been reported.
  AccessCounter launcher_stores ABSL_GUARDED_BY(mutex);
  bool launcher_reported ABSL_GUARDED_BY(mutex) = false;
};

// A gate that has not been seen to pass, or a launch that is watched after its hold.
struct PendingWork {
  explicit PendingWork(Stream& own_stream) : stream(&own_stream), pin(own_stream) {}

  Stream* const stream;
  const StreamPin pin;
  WorkId id{};
  WorkKind kind = WorkKind::kOther;
  std::shared_ptr<HoldPolicy> policy;
  Clock::time_point since = Clock::now();
  std::vector<MemoryAccess> polls;
  bool hidden_polls = false;
  // For a wait-value, one for each of `polls`.
  std::vector<WaitCondition> conditions;
  // It may give up after this long; zero if that is not known.
  Clock::duration limit{0};

  // The driver has taken it. Until then, nothing else here may be read.
  std::atomic<bool> submitted{false};
  // For a host function, set by the two that the probe puts around it.
  std::atomic<Time> started{0};
  std::atomic<Time> returned{0};

  // Written once, before the watch begins.
  std::deque<PolledRegion> regions;
  // The regions cover all that it polls.
  bool watched = false;

  std::atomic<bool> stalled{false};
  // When a change of its words was last reported.
  std::atomic<Time> changed{0};
  std::atomic<bool> showed_hazard{false};

  void NoteHazard() {
    if (!showed_hazard.exchange(true)) policy->NoteHazard();
  }
};

using PendingWorkPtr = std::shared_ptr<PendingWork>;

// kHostMemory makes no driver call.
enum class LookAt : uint8_t { kHostMemory, kEverything };

class PendingWorkWatcher {
 public:
  PendingWorkWatcher(journal::Writer& journal, const Allocations& allocations, GpuReader& gpu,
                     const SubmissionPause& pause)
      : journal_(journal), allocations_(allocations), gpu_(gpu), pause_(pause) {}

  // Whether there is no gate and no stalled work.
  bool empty() const { return count_ == 0; }
  bool AnyStalled() const { return stalls_.load(std::memory_order_relaxed) != 0; }
  bool AnyFinished() const { return any_finished_.load(std::memory_order_relaxed); }
  std::vector<PendingWorkPtr> In(const Context* context) ABSL_LOCKS_EXCLUDED(mutex_);

  void Add(const PendingWorkPtr& pending) ABSL_LOCKS_EXCLUDED(mutex_);
  // It has finished. Returns whether it was still there.
  bool Remove(const PendingWorkPtr& pending) ABSL_LOCKS_EXCLUDED(mutex_);
  // Reads its words as they are now. With `launcher`, it also counts that thread's stores to them.
  void ReadWords(PendingWork& pending, std::optional<ThreadId> launcher);
  // Once the stall is in the journal.
  void WatchStalled(const PendingWorkPtr& pending) ABSL_LOCKS_EXCLUDED(mutex_);

  // For a launch that finished under its hold, once its words are read. Alone, it would have
  // noticed a store by the host for up to `length`.
  void WatchFinished(const PendingWorkPtr& pending, Clock::duration length)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // A hold has kept the program from making such a store.
  void Postpone(Clock::duration length) ABSL_LOCKS_EXCLUDED(mutex_);
  // Ends those watches once the program has waited for the launch: for its stream, or with no
  // stream for its context. With neither, the program is exiting, and all end.
  void StopWatchingFinished(const Context* context, const Stream* stream)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Looks at once, so that a change is not put down to what the program does next.
  void Look(LookAt what) ABSL_LOCKS_EXCLUDED(mutex_) {
    if (AnyStalled() || AnyFinished()) [[unlikely]]
      LookAtAll(what == LookAt::kEverything);
  }

 private:
  struct Finished {
    PendingWorkPtr pending;
    Clock::time_point until;
  };

  void LookAtAll(bool everything) ABSL_LOCKS_EXCLUDED(mutex_);
  void LookAtStalled(PendingWork& pending, PolledRegion& polled) ABSL_LOCKS_EXCLUDED(polled.mutex);
  // Returns whether its watch is over.
  bool LookAtFinished(PendingWork& pending, bool last_time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasFinished(const PendingWork& pending);
  void Wake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);

  journal::Writer& journal_;
  const Allocations& allocations_;
  GpuReader& gpu_;
  const SubmissionPause& pause_;
  Mutex mutex_{lock_level::kTableUser};
  ConditionVariable woken_;
  std::deque<PendingWorkPtr> pending_ ABSL_GUARDED_BY(mutex_);
  std::vector<PendingWorkPtr> stalled_ ABSL_GUARDED_BY(mutex_);
  std::vector<Finished> finished_ ABSL_GUARDED_BY(mutex_);
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  Clock::time_point last_woken_ ABSL_GUARDED_BY(mutex_);
  // The sizes of the three lists, for readers that take no lock.
  std::atomic<size_t> count_{0};
  std::atomic<size_t> stalls_{0};
  std::atomic<bool> any_finished_{false};
};

}  // namespace replaycheck::inject
