// A place at which the GPU's work pauses, so that memory can be read as it is there.
#pragma once

#include <atomic>
#include <functional>

#include "inject/support/locks.h"

namespace replaycheck::inject {

class Stop {
 public:
  // Its argument turns true if the work has gone on without waiting for its end.
  using Errand = std::function<void(const std::atomic<bool>& overtaken)>;

  // The work waits for an errand only as long as `progress` keeps changing. So the program goes on
  // if the driver keeps the errand back until that work has ended.
  explicit Stop(const std::atomic<uint64_t>& progress) : progress_(progress) {}

  // For the next time that the work comes here. It runs on a thread of its own, as it can get
  // stuck, and as a host function must not call the driver.
  void Give(Errand errand) ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns when the work may go on. It throws nothing, as the driver may be its caller.
  void Reached() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void RunErrand() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::atomic<uint64_t>& progress_;
  Mutex mutex_{lock_level::kTable};
  Errand errand_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
