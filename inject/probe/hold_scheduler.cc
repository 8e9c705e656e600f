#include "inject/probe/hold_scheduler.h"

#include <algorithm>

namespace replaycheck::inject {

// Each further hold would bring the stalled work nearer to the watchdog's limit.
bool HoldScheduler::NearsWatchdog(const Context& context) {
  if (context.longest_hold.count() == 0 || !probe_.watcher.AnyStalled()) return false;
  return std::ranges::any_of(probe_.watcher.In(&context), [&](const PendingWorkPtr& pending) {
    return pending->stalled && Clock::now() - pending->since > context.longest_hold;
  });
}

std::optional<SkipReason> HoldScheduler::Obstacle(const Context& context) {
  if (!enabled_) return SkipReason::kProbeOff;
  if (probe_.streams.AnyCapture()) return SkipReason::kCapture;
  if (NearsWatchdog(context)) return SkipReason::kBudget;
  return probe_.budget.AllowsNeeded() ? std::nullopt : std::optional(SkipReason::kBudget);
}

// The analyser takes a single thread as proof that nobody can answer a kernel, so that is checked
// at each launch. Once there are several, one more only makes a watch due, and a count each
// millisecond is enough.
inline void HoldScheduler::CountThreadsIfNeeded(Time now) {
  if (probe_.threads.AnyOthers() &&
      now < threads_counted_at_.load(std::memory_order_relaxed) + kMillisecond)
    return;
  threads_counted_at_.store(now, std::memory_order_relaxed);
  probe_.threads.Recount();
}

void HoldScheduler::RecountThreads() {
  probe_.threads.Recount();
  threads_counted_at_.store(0, std::memory_order_relaxed);
}

// Whether another stream was the last to poll one of these words. It notes this stream as the last.
[[gnu::hot]] bool HoldScheduler::SharesLock(const Stream& stream,
                                            std::span<const MemoryAccess> accesses) {
  bool shared = false;
  for (const MemoryAccess& access : accesses) {
    if (!access.Has(kPolls | kGuessed) ||
        !probe_.allocations.pages().allocated.MayHave(access.address))
      continue;
    const uint64_t hash = absl::Hash<Address>()(access.address);
    const uint64_t user = (hash & ~uint64_t{UINT32_MAX}) | Number(stream.id);
    std::atomic<uint64_t>& slot = lock_users_[hash % lock_users_.size()];
    const uint64_t last = slot.load(std::memory_order_relaxed);
    if (access.Has(kPolls) && last != user) slot.store(user, std::memory_order_relaxed);
    shared = shared || (last != user && last >> 32U == user >> 32U);
  }
  return shared;
}

bool HoldScheduler::AnyStreamMayBeWaiting() {
  return std::ranges::any_of(probe_.streams.BusyIn(nullptr), [&](Stream* stream) {
    return stream->may_be_blocked && probe_.gpu.Query({stream})[0] != StreamState::kIdle;
  });
}

// A watch can keep the program back for a patience, so none is made while any work may be waiting
// for the program.
inline bool HoldScheduler::WantsMemoryWatch(Time now) {
  return enabled_ && !probe_.watcher.AnyStalled() && !probe_.streams.AnyCapture() &&
         probe_.memory_watches.Due(now) && !AnyStreamMayBeWaiting();
}

[[gnu::hot]] HoldDecision HoldScheduler::Decide(Stream& stream, HoldPolicy& policy,
                                                code::Risks risks,
                                                std::span<const MemoryAccess> accesses, Time now) {
  probe_.threads.Enter();
  const bool host_memory = probe_.allocations.AnyHostVisible();
  if (host_memory || risks.wait >= code::WaitRisk::kHidden) CountThreadsIfNeeded(now);
  const bool listeners = host_memory && probe_.threads.AnyOthers();
  if (risks.wait == code::WaitRisk::kOwnLock && SharesLock(stream, accesses))
    policy.NoteSharedLock();

  const HoldNeed need = policy.NeedOf(risks, listeners);
  const HoldPurpose purpose{.launch = Due(policy, need) ? need : HoldNeed::kNone,
                            .host_memory = listeners && WantsMemoryWatch(now)};
  HoldDecision decision;
  if (purpose.launch == HoldNeed::kNone && !purpose.host_memory) [[likely]] {
    decision = DecideForEarlierWork(*stream.context);
  } else {
    decision = HoldUnless(Obstacle(*stream.context), purpose);
  }
  if (risks.wait == code::WaitRisk::kNone) [[likely]]
    return decision;
  const bool held_itself = decision.purpose && decision.purpose->launch != HoldNeed::kNone;
  const bool may_wait_for_host = decision.skipped && risks.wait >= code::WaitRisk::kHost;
  if (may_wait_for_host || (!held_itself && policy.may_block())) stream.may_be_blocked = true;
  return decision;
}

bool HoldScheduler::HasPendingWork(const Context& context) {
  return !probe_.watcher.In(&context).empty();
}

}  // namespace replaycheck::inject
