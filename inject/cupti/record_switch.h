// Switches CUPTI's activity records on and off. They give the times of the GPU's work, and are most
// of what a CUPTI tool costs.
//
// Those of kernels can be switched at any moment. But if the last kind goes off while a thread is
// inside a launch, CUPTI records no kernel of it when they are back on (measured with CUDA 13.0).
// So copies and memsets go off later, on a thread of the program that alone has been making calls.
#pragma once

#include <atomic>

#include "inject/cupti/library.h"
#include "inject/support/locks.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {

class RecordSwitch {
 public:
  explicit RecordSwitch(const Cupti& cupti) : cupti_(cupti) {}

  // Returns the first failure.
  CUptiResult TurnOn() ABSL_LOCKS_EXCLUDED(mutex_);
  void TurnOff() ABSL_LOCKS_EXCLUDED(mutex_);
  // On entry to each of the program's calls, and at its exit. It never blocks.
  void NoteCallback(bool entering) ABSL_LOCKS_EXCLUDED(mutex_) {
    if (turning_off_.load(std::memory_order_relaxed)) FinishTurningOff(entering);
  }

 private:
  void FinishTurningOff(bool entering) ABSL_LOCKS_EXCLUDED(mutex_);

  const Cupti& cupti_;
  TimedMutex mutex_{lock_level::kTableUser};
  bool copies_on_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> turning_off_{false};
  std::atomic<ThreadId> last_caller_{};
  std::atomic<uint32_t> callbacks_in_a_row_{0};
};

}  // namespace replaycheck::inject
