#include "common/model/thread_order.h"

#include "absl/container/flat_hash_set.h"

namespace replaycheck::model {
namespace {

// Bounds memory, as each write keeps its work alive, which takes about 400 bytes. The table then
// starts afresh, and counts as incomplete.
constexpr size_t kMaxWrites = 65'536;
// A sweep costs a pass over a thread's streams and all writes. So it waits until the thread has
// twice as many streams as it kept, and more than there are writes, and more than this.
constexpr size_t kFewestStreamsForSweep = 1024;

// A flag is set by a volatile, atomic or fenced store, or by a small one.
bool CouldSetFlag(const MemoryAccess& access) {
  return access.Has(kWrites) && !access.Has(kGuessed) &&
         (access.Has(kStrong | kFenced) || (access.Bounded() && access.size <= kNearBytes));
}

}  // namespace

ThreadOrder::Thread& ThreadOrder::ThreadOf(ThreadId id) {
  // A thread that the last count did not find was started after it.
  return threads_.try_emplace(id, Thread{.after_all_up_to = counted_after_}).first->second;
}

void ThreadOrder::Follow(Thread& thread, Horizon horizon) {
  const auto [stream, newest] = horizon;
  WorkId& known = stream == StreamId{} ? thread.after_all_up_to : thread.after_stream_up_to[stream];
  known = std::max(known, newest);
  if (thread.after_stream_up_to.size() >
      std::max({kFewestStreamsForSweep, 2 * thread.streams_kept_by_sweep, writes_.size()}))
    SweepStreams(thread);
}

// A stream that Order has forgotten has no unfinished work, so only its writes can be asked about.
void ThreadOrder::SweepStreams(Thread& thread) {
  absl::flat_hash_set<StreamId> wrote;
  for (const auto& [address, write] : writes_) wrote.insert(write.work->position.stream);
  thread.after_stream_up_to.EraseIf([&](StreamId stream, WorkId /*newest*/) {
    return !order_.Knows(stream) && !wrote.contains(stream);
  });
  thread.streams_kept_by_sweep = thread.after_stream_up_to.size();
}

bool ThreadOrder::Follows(ThreadId thread, WorkId work) {
  // ThreadOf would take a retired thread for one that has only just started.
  if (any_retired_ && !threads_.contains(thread)) return work == WorkId{};
  return work <= ThreadOf(thread).after_all_up_to;
}

void ThreadOrder::On(const ThreadRetired& event) {
  threads_.erase(event.id);
  any_retired_ = true;
}

void ThreadOrder::On(const ThreadsCounted& event) {
  for (const ThreadId id : event.appeared)
    threads_[id] = {.after_all_up_to = event.may_have_replaced ? WorkId{} : counted_after_};
  counted_after_ = newest_;
}

void ThreadOrder::On(const EventAwaited& event) {
  if (const auto found = events_.find(event.event); found != events_.end())
    Follow(ThreadOf(event.thread), found->second);
}

void ThreadOrder::On(const SyncBegan& event) {
  Thread& thread = ThreadOf(event.thread);
  thread.sync_began = newest_;
  thread.syncing = {event.stream, newest_};
  if (event.event == EventId{}) return;
  const auto found = events_.find(event.event);
  thread.syncing = found != events_.end() ? std::optional(found->second) : std::nullopt;
}

void ThreadOrder::On(const SyncEnded& event) {
  Thread& thread = ThreadOf(event.thread);
  if (thread.syncing) Follow(thread, *thread.syncing);
  counted_after_ = std::max(counted_after_, thread.sync_began);
}

void ThreadOrder::Add(const WorkPtr& work) {
  newest_ = std::max(newest_, work->id);
  if (first_thread_ == ThreadId{}) first_thread_ = work->thread;
  several_threads_ = several_threads_ || work->thread != first_thread_;
  for (const MemoryAccess& access : work->AllAccesses()) {
    if (!CouldSetFlag(access)) continue;
    if (writes_.size() == kMaxWrites) {
      writes_.Clear();
      evicted_writes_ = true;
    }
    writes_[access.address] = {.access = access, .work = work};
  }
}

WorkPtr ThreadOrder::UnorderedWriter(const Work& waiter, const std::vector<WorkPtr>& unfinished) {
  const Thread& thread = ThreadOf(waiter.thread);
  const auto ordered = [&](const Work& writer) {
    const WorkId* seen = thread.after_stream_up_to.Find(writer.position.stream);
    const bool same_thread_or_stream =
        writer.thread == waiter.thread || writer.position.stream == waiter.position.stream;
    const bool thread_follows_it =
        writer.id <= thread.after_all_up_to || (seen != nullptr && writer.id <= *seen);
    // Precedes is true of all complete work, even if it was another thread that waited for it.
    const bool stream_follows_it = !order_.Complete(writer.position) &&
                                   order_.Precedes(writer.position, waiter.position.stream);
    return same_thread_or_stream || thread_follows_it || stream_follows_it;
  };
  for (const WorkPtr& writer : unfinished) {
    if (!ordered(*writer)) return writer;
  }
  for (const MemoryAccess& poll : waiter.AllAccesses()) {
    if (!poll.Has(kPolls)) continue;
    WorkPtr latest;
    for (auto at = writes_.LowerBound(poll.address - std::min(poll.address, kNearBytes));
         at != writes_.end() && at->first < poll.address + poll.Reach(); ++at) {
      const Write& write = at->second;
      if (!write.access.Overlaps(poll)) continue;
      // Where an array is polled, the latest write to each of its words counts, and not only the
      // latest of all.
      if (!poll.Exact() && write.work->kind != WorkKind::kMemset && !ordered(*write.work))
        return write.work;
      if (!latest || latest->id < write.work->id) latest = write.work;
    }
    if (latest && !ordered(*latest)) return latest;
  }
  return nullptr;
}

}  // namespace replaycheck::model
