#include "inject/cupti/record_switch.h"

#include <array>
#include <utility>

namespace replaycheck::inject {
namespace {

// CUPTI_ACTIVITY_KIND_KERNEL would serialise kernels, and hang the very programs of interest.
constexpr CUpti_ActivityKind kKernelRecords = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
constexpr std::array kCopyRecords = {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                     CUPTI_ACTIVITY_KIND_MEMSET};
// After this many from one thread, no other is likely to be in a launch. PyTorch's threads for the
// forward and the backward pass take longer turns. A wrong guess leaves launches without times.
constexpr uint32_t kCallbacksOfLoneThread = 128;

}  // namespace

CUptiResult RecordSwitch::TurnOn() {
  const MutexLock lock(mutex_);
  turning_off_ = false;
  CUptiResult result = CUPTI_SUCCESS;
  if (!std::exchange(copies_on_, true)) {
    for (const CUpti_ActivityKind kind : kCopyRecords) {
      if (result == CUPTI_SUCCESS) result = cupti_.enable_activity(kind);
    }
  }
  return result == CUPTI_SUCCESS ? cupti_.enable_activity(kKernelRecords) : result;
}

void RecordSwitch::TurnOff() {
  const MutexLock lock(mutex_);
  cupti_.disable_activity(kKernelRecords);
  callbacks_in_a_row_ = 0;
  turning_off_ = true;
}

void RecordSwitch::FinishTurningOff(bool entering) {
  if (last_caller_.load(std::memory_order_relaxed) != ThisThread()) {
    last_caller_.store(ThisThread(), std::memory_order_relaxed);
    callbacks_in_a_row_.store(0, std::memory_order_relaxed);
    return;
  }
  if (++callbacks_in_a_row_ < kCallbacksOfLoneThread || entering || !mutex_.TryLockFor({})) return;
  const MutexLock lock(mutex_, std::adopt_lock);
  if (!turning_off_.exchange(false)) return;
  for (const CUpti_ActivityKind kind : kCopyRecords) cupti_.disable_activity(kind);
  copies_on_ = false;
}

}  // namespace replaycheck::inject
