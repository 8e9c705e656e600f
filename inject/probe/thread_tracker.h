// Keeps count of the program's threads. With only one, no other can answer a kernel or write under
// it. A thread that was not there yet when work was issued comes after that work.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "common/journal/writer.h"
#include "common/platform/process.h"
#include "inject/objects/streams.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class ThreadTracker {
 public:
  ThreadTracker(journal::Writer& journal, Streams& streams)
      : journal_(journal), streams_(streams) {}

  // Finds CUPTI's two threads, which are not to be counted, and have no name of their own. One
  // starts at the subscription and one at the end of cuInit, so they are the threads that have
  // appeared since this object was made.
  void DriverStarted() ABSL_LOCKS_EXCLUDED(mutex_);

  // On entry to any call that is recorded. Counts them if this thread is new.
  void Enter() {
    thread_local bool known = false;
    if (known) [[likely]]
      return;
    known = true;
    EnterNewThread();
  }
  // Journals them if their number has changed. It takes one system call.
  void Recount();
  // Journals the count after some work, as proof that a thread which appears later was started
  // after that work. It takes a system call, so it is done only for the first work of each kind,
  // and for a while after a new thread.
  void AfterWork(bool among_first_of_its_kind) ABSL_LOCKS_EXCLUDED(mutex_) {
    if (among_first_of_its_kind || marks_left_.load(std::memory_order_relaxed) > 0) [[unlikely]]
      JournalCount();
  }

  // As last counted. Where threads cannot be listed, there may be some.
  bool AnyOthers() const { return count_.load(std::memory_order_relaxed) != 1; }
  // Grows whenever one appears.
  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }
  // Empty, too, where they cannot be listed.
  std::vector<uint32_t> Others() ABSL_LOCKS_EXCLUDED(mutex_);
  // See platform::OthersAreParked.
  bool OthersAreParked() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void EnterNewThread();
  void JournalCount() ABSL_LOCKS_EXCLUDED(mutex_);
  // Both return whether they journalled a change.
  bool Check() ABSL_LOCKS_EXCLUDED(mutex_);
  bool List() ABSL_LOCKS_EXCLUDED(mutex_);
  // Journals the threads that ended long ago, and returns them.
  std::vector<ThreadId> RetireOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  journal::Writer& journal_;
  Streams& streams_;
  const std::vector<uint32_t> first_ = platform::ProgramThreads();
  std::atomic<uint32_t> count_{0};
  // Of all the process's threads. While that stays the same, they are not listed again.
  std::atomic<uint32_t> count_with_tools_{0};
  std::atomic<uint32_t> last_to_check_{0};
  std::atomic<uint64_t> generation_{0};
  std::atomic<int32_t> marks_left_{0};
  Mutex mutex_{lock_level::kTable};
  // CUPTI's threads, and the program's as last listed, in order.
  std::vector<uint32_t> tools_ ABSL_GUARDED_BY(mutex_);
  std::vector<uint32_t> listed_ ABSL_GUARDED_BY(mutex_);
  // Those that have left the list and are not retired yet, the oldest first.
  std::deque<uint32_t> ended_ ABSL_GUARDED_BY(mutex_);
};

// Tells whether any of some threads has used a CPU since it was made.
class CpuUse {
 public:
  explicit CpuUse(std::vector<uint32_t> threads) : threads_(std::move(threads)) {}

  // Where threads cannot be listed, they may have.
  bool Any() const { return threads_.empty() || Total() != before_; }

 private:
  uint64_t Total() const;

  std::vector<uint32_t> threads_;
  uint64_t before_ = Total();
};

}  // namespace replaycheck::inject
