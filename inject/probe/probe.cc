#include "inject/probe/probe.h"

#include <algorithm>
#include <utility>

#include "common/platform/process.h"

namespace replaycheck::inject {
namespace {

// Bounds the memory of a program that waits on ever new addresses. Further gates share one policy.
constexpr size_t kMaxGates = 4096;

// The work that was pending as this thread began a sync of its context. Such a sync is the only
// news of other threads' default streams, which cannot be queried. It is a plain pointer, as CUDA
// is called from thread-local destructors.
thread_local std::vector<PendingWorkPtr>* pending_at_sync = nullptr;

// Runs on the driver's thread, in stream order, on either side of the program's host function.
template <std::atomic<Time> PendingWork::* kMoment>
void Mark(void* data) {
  const std::unique_ptr<PendingWorkPtr> pending(static_cast<PendingWorkPtr*>(data));
  (**pending).*kMoment = platform::WallClock();
}

template <std::atomic<Time> PendingWork::* kMoment>
bool LaunchMark(const Driver& driver, const PendingWorkPtr& pending) {
  auto* data = new PendingWorkPtr(pending);
  if (driver.launch_host_func(pending->stream->handle, Mark<kMoment>, data) == CUDA_SUCCESS)
    return true;
  delete data;
  return false;
}

}  // namespace

void Probe::NoteSkipped(WorkId work, std::optional<SkipReason> reason) {
  if (reason) parts_.journal.Append(HoldSkipped{.work = work, .reason = *reason});
}

std::unique_ptr<Hold> Probe::HoldLaunch(Stream& stream, HoldDecision decision,
                                        const HeldLaunch& launch,
                                        absl::FunctionRef<WorkId(bool held)> issue) {
  if (!decision.purpose) {
    NoteSkipped(issue(/*held=*/false), decision.skipped);
    return nullptr;
  }
  auto hold = std::make_unique<Hold>(parts_, *stream.context, &stream, *decision.purpose);
  if (hold->needs_footprint()) launch.add_to_footprint(hold->reader());
  hold->Before(issue(/*held=*/true), launch.policy);
  return hold;
}

std::unique_ptr<Hold> Probe::HoldIssued(Stream& stream, HoldDecision decision, WorkId work) {
  NoteSkipped(work, decision.skipped);
  if (!decision.purpose) return nullptr;
  auto hold = std::make_unique<Hold>(parts_, *stream.context, &stream, *decision.purpose);
  hold->Before(work, nullptr);
  return hold;
}

void Probe::HoldMarker(const Context& context, WorkId marker) {
  const HoldDecision decision = scheduler_.DecideForEarlierWork(context);
  if (decision.purpose) Hold(parts_, context, nullptr, *decision.purpose).Before(marker, nullptr);
  NoteSkipped(marker, decision.skipped);
}

std::shared_ptr<HoldPolicy> Probe::PolicyOfGate(uint64_t key) {
  const MutexLock lock(mutex_);
  std::shared_ptr<HoldPolicy>& policy =
      gates_[gates_.size() < kMaxGates || gates_.contains(key) ? key : 0];
  if (!policy) policy = std::make_shared<HoldPolicy>();
  return policy;
}

PendingWorkPtr Probe::StartWatching(const Action& action, Stream& stream,
                                    std::shared_ptr<HoldPolicy> policy,
                                    std::vector<WaitCondition> conditions) {
  auto pending = std::make_shared<PendingWork>(stream);
  pending->policy = std::move(policy);
  pending->kind = action.kind;
  std::ranges::copy_if(action.accesses, std::back_inserter(pending->polls),
                       [](const MemoryAccess& access) { return access.Has(kPolls); });
  pending->hidden_polls = (action.flags & kHiddenPolls) != 0;
  if (conditions.size() == pending->polls.size()) pending->conditions = std::move(conditions);
  if (!pending->polls.empty()) parts_.gpu.Prepare(*stream.context);
  if (pending->kind == WorkKind::kHostFunction &&
      !LaunchMark<&PendingWork::started>(driver_, pending))
    return nullptr;
  parts_.watcher.Add(pending);
  return pending;
}

std::unique_ptr<WatchedGate> Probe::WatchGate(const Action& action, Stream& stream, uint64_t key,
                                              std::vector<WaitCondition> conditions,
                                              absl::FunctionRef<WorkId()> issue) {
  std::shared_ptr<HoldPolicy> policy = PolicyOfGate(key);
  std::optional<SkipReason> skipped = scheduler_.Obstacle(*stream.context);
  // A capture on another stream may be over by the next launch.
  if (skipped == SkipReason::kCapture) skipped.reset();
  PendingWorkPtr pending;
  if (!skipped && scheduler_.Due(*policy, HoldNeed::kEvery)) {
    // Before the gate gets its id, so that any launch with a later id finds it.
    pending = StartWatching(action, stream, std::move(policy), std::move(conditions));
  } else {
    stream.may_be_blocked = true;
  }
  const WorkId work = issue();
  NoteSkipped(work, skipped);
  if (!pending) return nullptr;
  pending->id = work;
  return std::make_unique<WatchedGate>(std::move(pending));
}

void Probe::GateSubmitted(const WatchedGate& gate, bool accepted) {
  const PendingWorkPtr& pending = gate.pending;
  REPLAYCHECK_ASSERT(!pending->submitted);
  const bool lost = accepted && pending->kind == WorkKind::kHostFunction &&
                    !LaunchMark<&PendingWork::returned>(driver_, pending);
  if (!accepted) pending->returned = platform::WallClock();
  if (!accepted || lost) parts_.watcher.Remove(pending);
  pending->submitted = true;
}

void Probe::Flush(Stream& stream) { parts_.gpu.Query({&stream}); }

void Probe::BeforeSync() {
  NoteThisThread();
  LookAtHostMemory();
}

void Probe::NoteContextSync(ContextId context) {
  if (parts_.watcher.empty()) return;
  auto pending = std::make_unique<std::vector<PendingWorkPtr>>(parts_.watcher.In(nullptr));
  std::erase_if(*pending, [&](const PendingWorkPtr& work) {
    return !work->submitted || work->stream->context->id != context;
  });
  delete std::exchange(pending_at_sync, pending.release());
}

void Probe::AfterSync(CUcontext context, const Stream* stream, bool succeeded) {
  const std::unique_ptr<std::vector<PendingWorkPtr>> pending(
      std::exchange(pending_at_sync, nullptr));
  parts_.watcher.Look(LookAt::kEverything);
  if (succeeded) {
    if (pending) {
      for (const PendingWorkPtr& finished : *pending) parts_.watcher.Remove(finished);
    }
    if (context != nullptr && parts_.watcher.AnyFinished())
      parts_.watcher.StopWatchingFinished(&parts_.streams.ContextOf(context), stream);
    if (stream != nullptr) stream->may_be_blocked = false;
  }
  scheduler_.RecountThreads();
}

void Probe::NoteWorkBeforeWindow(Stream& stream, bool waits) {
  stream.busy = true;
  if (waits) stream.context->earlier_waiters = true;
}

void Probe::DrainEarlierWaiters(Stream& stream) {
  // While no hold can be made, it is left for a later launch.
  if (parts_.streams.AnyCapture() || AnyStalled()) return;
  if (!stream.context->earlier_waiters.exchange(false)) return;
  const bool drained =
      scheduler_.enabled() &&
      Hold(parts_, *stream.context, &stream, {.launch = HoldNeed::kEvery}).drained();
  if (!drained) NoteSkipped(WorkId{}, SkipReason::kEarlierWork);
}

bool Probe::Observing() const {
  return parts_.pause.active() || AnyStalled() || parts_.watcher.AnyFinished();
}

void Probe::Stop() {
  parts_.watcher.Look(LookAt::kEverything);
  parts_.watcher.StopWatchingFinished(nullptr, nullptr);
  parts_.gpu.Stop();
}

}  // namespace replaycheck::inject
