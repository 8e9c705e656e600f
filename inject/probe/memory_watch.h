// Looks for other threads' writes to pinned, registered and managed memory, all of which ncu
// restores between its passes. A watch can take a patience, so only a few launches get one.
#pragma once

#include <atomic>
#include <bit>
#include <optional>
#include <vector>

#include "inject/objects/allocations.h"
#include "inject/probe/hold_budget.h"
#include "inject/probe/thread_tracker.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// The contents of host memory at one moment, or of an even sample of its pages.
class MemorySnapshot {
 public:
  MemorySnapshot(const Allocations& allocations, bool with_managed);

  // The start of a page that is different now; zero if none is.
  Address FindChange() const;

 private:
  struct Page {
    Address address = 0;
    size_t size = 0;
    size_t hash = 0;
  };

  std::optional<size_t> HashOf(Address address, size_t size) const;

  const Allocations& allocations_;
  std::vector<Page> pages_;
};

// Says which launches get a watch: the first two, and then those at which other threads have been
// running, soon after a new thread or allocation and ever more rarely otherwise.
class MemoryWatchSchedule {
 public:
  MemoryWatchSchedule(Clock::duration length, const Allocations& allocations,
                      ThreadTracker& threads, const HoldBudget& budget)
      : length_(length), allocations_(allocations), threads_(threads), budget_(budget) {}

  // Counts a launch of a program that has other threads and host memory.
  bool Due(Time now) ABSL_LOCKS_EXCLUDED(mutex_) {
    // Asking for the threads' CPU times takes a system call for each.
    constexpr Time kBetweenCpuTimeChecks = 50 * kMillisecond;
    if (found_.load(std::memory_order_relaxed)) return false;
    const uint64_t changes = threads_.generation() + allocations_.host_allocations_made();
    if (seen_changes_.load(std::memory_order_relaxed) != changes) [[unlikely]] {
      seen_changes_ = changes;
      launches_since_change_ = 0;
    }
    const uint64_t launches = launches_since_change_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (!std::has_single_bit(launches) &&
        now < last_asked_.load(std::memory_order_relaxed) + kBetweenCpuTimeChecks) [[likely]]
      return false;
    last_asked_ = now;
    return HasReasonAndBudget(launches);
  }
  void Watched(bool changed) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool HasReasonAndBudget(uint64_t launches_since_change) ABSL_LOCKS_EXCLUDED(mutex_);

  const Clock::duration length_;
  const Allocations& allocations_;
  ThreadTracker& threads_;
  const HoldBudget& budget_;
  // A watch has seen a write, so no more are needed.
  std::atomic<bool> found_{false};
  // A change is a new thread or a new allocation of host memory.
  std::atomic<uint64_t> seen_changes_{0};
  std::atomic<uint64_t> launches_since_change_{0};
  std::atomic<Time> last_asked_{0};
  Mutex mutex_{lock_level::kTable};
  std::optional<CpuUse> since_last_watch_ ABSL_GUARDED_BY(mutex_);
  uint64_t thread_generation_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t watches_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t watches_after_change_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t routine_watches_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace replaycheck::inject
