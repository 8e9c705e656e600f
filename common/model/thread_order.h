// Happens-before between host threads. It decides whether the work that writes a flag is sure to be
// issued before another thread launches the kernel that polls that flag.
//
// Locks and joins on the host are not seen, and ncu adds 0.3 s to each launch, so the order that
// two threads took in this run proves nothing. The writer counts as ordered only if the two share a
// stream, if the waiter's thread waited for it through an event or a sync, or if that thread was
// started after it.
//
// Work ids grow in the order of issue. So for each thread it is enough to keep the id up to which
// all work happens before it, for all streams and for each single stream.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/model/finger_map.h"
#include "common/model/id_map.h"
#include "common/model/work.h"

namespace replaycheck::model {

class ThreadOrder {
 public:
  explicit ThreadOrder(const Order& order) : order_(order) {}

  void On(const ThreadsCounted& event);
  void On(const ThreadRetired& event);
  void On(const EventRecorded& event) { events_[event.event] = {event.stream, newest_}; }
  void On(const EventAwaited& event);
  void On(const EventDestroyed& event) { events_.erase(event.event); }
  void On(const SyncBegan& event);
  void On(const SyncEnded& event);
  void Add(const WorkPtr& work);

  // Work of another thread that writes what `waiter` polls, with nothing to order the two; null if
  // there is none. `unfinished` are the writers that the host has not synchronised with. Of the
  // others, the latest counts. Call it before Add(waiter).
  WorkPtr UnorderedWriter(const Work& waiter, const std::vector<WorkPtr>& unfinished);
  // Whether all work up to `work` is known to happen before what the thread does next.
  bool Follows(ThreadId thread, WorkId work);
  // Whether UnorderedWriter may have missed one: writes were evicted, and several threads issue
  // work.
  bool incomplete() const { return evicted_writes_ && several_threads_; }

 private:
  // All work up to this id in one stream, or in all streams if the stream is zero.
  using Horizon = std::pair<StreamId, WorkId>;

  struct Thread {
    WorkId after_all_up_to{};
    IdMap<StreamId, WorkId> after_stream_up_to;
    size_t streams_kept_by_sweep = 0;
    // What its latest synchronising call waits for, and the newest work when that call began.
    std::optional<Horizon> syncing;
    WorkId sync_began{};
  };

  struct Write {
    MemoryAccess access;
    WorkPtr work;
  };

  Thread& ThreadOf(ThreadId id);
  void Follow(Thread& thread, Horizon horizon);
  void SweepStreams(Thread& thread);

  const Order& order_;
  WorkId newest_{};
  // The newest work when the threads were last counted. A thread that was not there then comes
  // after it.
  WorkId counted_after_{};
  absl::flat_hash_map<ThreadId, Thread> threads_;
  absl::flat_hash_map<EventId, Horizon> events_;
  // The latest write to each address that could be a flag.
  FingerMap<Address, Write> writes_;
  ThreadId first_thread_{};
  bool several_threads_ = false;
  bool evicted_writes_ = false;
  bool any_retired_ = false;
};

}  // namespace replaycheck::model
