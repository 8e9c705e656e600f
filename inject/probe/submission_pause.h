// Keeps other threads' GPU work back while one launch is held, as ncu would. The pause ends by
// itself when its time is up, so a holder that is stuck in the driver cannot stop the program.
#pragma once

#include <atomic>
#include <cstdint>

#include "inject/support/clock.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class SubmissionPause {
 public:
  // Names one pause. A holder whose time ran out cannot extend or end the next one's.
  using Key = uint64_t;

  // For a call that must not run during a hold. It takes no lock unless there is one.
  void AwaitEnd() ABSL_LOCKS_EXCLUDED(mutex_) {
    if (active()) [[unlikely]]
      AwaitHolder();
  }

  bool active() const { return holder_ != 0; }

  // It first waits for the pause in progress.
  Key Begin(Clock::duration length) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    while (holder_ != 0 && Clock::now() < until_) ended_.WaitUntil(mutex_, until_);
    until_ = Clock::now() + length;
    holder_ = ++last_key_;
    return last_key_;
  }

  void Extend(Key key, Clock::time_point until) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    if (holder_ == key) until_ = until;
  }

  void End(Key key) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    REPLAYCHECK_ASSERT(key != 0 && key <= last_key_);
    if (holder_ == key) holder_ = 0;
    ended_.NotifyAll();
  }

 private:
  [[gnu::noinline]] void AwaitHolder() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    // One turn only: a thread that holds launch after launch must not starve the others.
    const Key key = holder_;
    while (key != 0 && holder_ == key && Clock::now() < until_) ended_.WaitUntil(mutex_, until_);
  }

  // Zero if there is no pause. It is changed only under the lock.
  std::atomic<Key> holder_{0};
  Mutex mutex_{lock_level::kTable};
  Key last_key_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point until_ ABSL_GUARDED_BY(mutex_);
  ConditionVariable ended_;
};

}  // namespace replaycheck::inject
