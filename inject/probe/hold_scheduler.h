// Decides, for each launch, whether the probe holds it.
//
// There are three reasons for a hold: the launch itself could wait or signal (hold_policy.h), a
// watch of host memory is due (memory_watch.h), or earlier work may be blocking the GPU
// (pending_watcher.h). A stream capture, the budget or --no-probe can stand in the way. For a
// launch that needs no hold, the decision takes no lock and allocates nothing.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>

#include "inject/probe/hold_policy.h"
#include "inject/probe/probe_parts.h"

namespace replaycheck::inject {

struct HoldDecision {
  // Unset if the launch is not held.
  std::optional<HoldPurpose> purpose;
  // Set if it should have been.
  std::optional<SkipReason> skipped;

  // Whether or not it can have one.
  bool WantsHold() const { return purpose || skipped; }
};

class HoldScheduler {
 public:
  HoldScheduler(const Options& options, ProbeParts& probe)
      : enabled_(options.probe), thorough_(options.thorough), probe_(probe) {}

  bool enabled() const { return enabled_; }

  // Counts a launch of the kernel or graph that has this policy.
  HoldDecision Decide(Stream& stream, HoldPolicy& policy, code::Risks risks,
                      std::span<const MemoryAccess> accesses, Time now);
  // For a call that needs no hold of its own.
  HoldDecision DecideForEarlierWork(const Context& context) {
    if (probe_.watcher.empty() || !HasPendingWork(context)) [[likely]]
      return {};
    return HoldUnless(Obstacle(context), HoldPurpose());
  }

  // Counts a use of what has this policy, and says whether that use gets a hold.
  bool Due(HoldPolicy& policy, HoldNeed need) const {
    if (need == HoldNeed::kNone) return false;
    if (thorough_) return true;
    if (policy.has_shown_enough()) return false;
    return policy.InSample() || need == HoldNeed::kEvery ||
           (need == HoldNeed::kWhileCheap && probe_.budget.AllowsOptional());
  }
  // Why no hold can be made now.
  std::optional<SkipReason> Obstacle(const Context& context);
  // Counts the threads now, and again at the next launch that depends on their number.
  void RecountThreads();

 private:
  static HoldDecision HoldUnless(std::optional<SkipReason> obstacle, HoldPurpose purpose) {
    return obstacle ? HoldDecision{.skipped = obstacle} : HoldDecision{.purpose = purpose};
  }
  bool HasPendingWork(const Context& context);
  bool NearsWatchdog(const Context& context);
  void CountThreadsIfNeeded(Time now);
  bool SharesLock(const Stream& stream, std::span<const MemoryAccess> accesses);
  bool WantsMemoryWatch(Time now);
  bool AnyStreamMayBeWaiting();

  // A workspace has a few locks, and a program a few workspaces. Two locks that share a slot only
  // hide each other, which costs an optional hold.
  static constexpr size_t kLockSlots = 256;

  const bool enabled_;
  const bool thorough_;
  ProbeParts& probe_;
  std::atomic<Time> threads_counted_at_{0};
  // By the hash of the address of a kernel's lock: the upper half of that hash, and the last stream
  // to use the lock.
  std::array<std::atomic<uint64_t>, kLockSlots> lock_users_{};
};

}  // namespace replaycheck::inject
