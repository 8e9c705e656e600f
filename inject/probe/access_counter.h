// Counts the accesses of some threads to a word, with one watchpoint on each thread.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "common/platform/watchpoint.h"
#include "inject/probe/watched_region.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// What is to be counted.
struct WatchedAccesses {
  // To the region's first word, or to as much of it as an aligned watchpoint can cover.
  static WatchedAccesses To(const WatchedRegion& region, std::vector<uint32_t> threads,
                            platform::Watchpoint::Kind kind) {
    const Address address = region.access().address;
    return {.address = address,
            .size = size_t{1} << std::countr_zero(address | region.size() | sizeof(uint32_t)),
            .threads = std::move(threads),
            .kind = kind};
  }
  bool operator==(const WatchedAccesses&) const = default;

  Address address = 0;
  size_t size = 0;
  std::vector<uint32_t> threads;
  platform::Watchpoint::Kind kind{};
};

class AccessCounter {
 public:
  AccessCounter() = default;
  // It counts nothing unless every thread gets a watchpoint.
  explicit AccessCounter(WatchedAccesses accesses) : accesses_(std::move(accesses)) {
    for (const uint32_t thread : accesses_.threads) {
      if (watchpoints_.emplace_back(
              platform::Watchpoint::Set(thread, accesses_.address, accesses_.size, accesses_.kind)))
        continue;
      watchpoints_.clear();
      return;
    }
  }

  const WatchedAccesses& accesses() const { return accesses_; }

  AccessCount Read() const {
    const std::optional<uint64_t> total = Total();
    if (!total) return {};
    return {.counted = true,
            .count = static_cast<uint32_t>(std::min<uint64_t>(*total - before_, UINT32_MAX))};
  }
  // The program has taken the descriptor of a watchpoint.
  bool IsLost() const { return !watchpoints_.empty() && !Total(); }

  void Pause() const {
    for (const auto& watchpoint : watchpoints_) watchpoint->Enable(false);
  }
  // Counts from zero again.
  void Resume() {
    before_ = Total().value_or(0);
    for (const auto& watchpoint : watchpoints_) watchpoint->Enable(true);
  }

 private:
  // Unset unless every thread is counted.
  std::optional<uint64_t> Total() const {
    std::optional<uint64_t> total;
    for (const auto& watchpoint : watchpoints_) {
      const std::optional<uint64_t> count = watchpoint->Count();
      if (!count) return std::nullopt;
      total = total.value_or(0) + *count;
    }
    return total;
  }

  WatchedAccesses accesses_;
  std::vector<std::unique_ptr<platform::Watchpoint>> watchpoints_;
  uint64_t before_ = 0;
};

// Keeps the counters of the last hold, paused. The next is likely to want the same, and to set them
// anew takes longer than most launches.
class SpareCounters {
 public:
  // Those that are not wanted are removed first, as a thread has few watchpoints.
  std::vector<AccessCounter> Take(const std::vector<WatchedAccesses>& wanted)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    MutexLock lock(mutex_);
    std::vector<AccessCounter> spare = std::exchange(spare_, {});
    lock.Unlock();
    std::erase_if(spare, [&](const AccessCounter& old) {
      return std::ranges::count(wanted, old.accesses()) == 0 || old.IsLost();
    });
    std::vector<AccessCounter> counters;
    for (const WatchedAccesses& accesses : wanted) {
      const auto kept = std::ranges::find(spare, accesses, &AccessCounter::accesses);
      if (kept == spare.end()) {
        counters.emplace_back(accesses);
      } else {
        counters.emplace_back(std::move(*kept)).Resume();
      }
    }
    return counters;
  }

  void Keep(std::vector<AccessCounter> counters) ABSL_LOCKS_EXCLUDED(mutex_) {
    for (const AccessCounter& counter : counters) counter.Pause();
    const MutexLock lock(mutex_);
    spare_ = std::move(counters);
  }

 private:
  Mutex mutex_{lock_level::kTable};
  std::vector<AccessCounter> spare_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
