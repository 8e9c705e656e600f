#include "inject/ncu/stall_detector.h"

#include <algorithm>
#include <array>

#include "common/platform/process.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

using std::chrono::seconds;

// Each is queried before every launch, so only the latest are kept.
constexpr size_t kMaxWaiters = 32;
// Most profiled launches return sooner than this, and NVML is not loaded for them.
constexpr seconds kSuspectAfter{1};
// A kernel that never ends keeps the GPU busy. Passes of ordinary kernels leave it nearly idle.
constexpr seconds kBusyFor{2};
constexpr unsigned kBusyPercent = 90;
// Without a busy GPU, the weaker the other evidence is, the longer a call must last to count as
// stuck. In order: it is behind work that can wait, the load is not known, the GPU is idle.
constexpr seconds kBehindFor{4};
constexpr seconds kUnknownFor{6};
constexpr seconds kIdleFor{10};
// If the launching thread is what the kernel waited for, it makes its store soon after the call
// returns.
constexpr seconds kLateStoreWithin{1};

bool PollsOthers(const Action& action) {
  return std::ranges::any_of(action.accesses, &MemoryAccess::PollsOthers);
}

}  // namespace

NcuStallDetector::NcuStallDetector(const Driver& driver, journal::Writer& journal,
                                   const Streams& streams, const Allocations& allocations)
    : journal_(journal), streams_(streams), allocations_(allocations) {
  int devices = 0;
  driver.device_get_count(&devices);
  for (CUdevice device = 0; device < devices; ++device) {
    std::array<char, 32> id{};
    driver.device_get_pci_bus_id(id.data(), id.size() - 1, device);
    bus_ids_.emplace_back(id.data());
  }
}

void NcuStallDetector::AddWaiter(const Waiter& waiter) {
  if (waiters_.size() == kMaxWaiters) waiters_.pop_front();
  waiters_.push_back(waiter);
}

std::vector<WorkId> NcuStallDetector::DropFinished() {
  MutexLock lock(mutex_);
  const std::deque<Waiter> waiters = waiters_;
  lock.Unlock();
  std::vector<WorkId> unfinished;
  for (const Waiter& waiter : waiters) {
    const bool can_query = Streams::CanQueryHere(*waiter.stream);
    if (can_query && streams_.QueryHere(*waiter.stream) == StreamState::kBusy) {
      unfinished.push_back(waiter.id);
    } else if (can_query) {
      const MutexLock again(mutex_);
      std::erase_if(waiters_, [&](const Waiter& other) { return other.id == waiter.id; });
    }
  }
  return unfinished;
}

void NcuStallDetector::Entering(const WorkIssued& work, Stream* stream) {
  const WorkKind kind = work.action.kind;
  if (IsLaunch(kind) || IsMarker(kind)) {
    std::vector<WorkId> unfinished = DropFinished();
    const MutexLock lock(mutex_);
    // A marker is where range replay makes its passes.
    if (IsLaunch(kind) || !unfinished.empty()) {
      calls_[work.thread] = {.id = work.id,
                             .action = work.action,
                             .device = stream != nullptr ? stream->context->device : 0,
                             .since = Clock::now(),
                             .unfinished = std::move(unfinished)};
    }
  }
  if (!CanBlockStream(kind)) return;
  const MutexLock lock(mutex_);
  AddWaiter({.id = work.id, .stream = stream});
}

void NcuStallDetector::Returned(Stream* stream) {
  MutexLock lock(mutex_);
  const auto ended = calls_.extract(ThisThread());
  if (!ended) return;
  const OpenCall& call = ended.mapped();
  if (call.reported) {
    journal_.Append(CallReturned{.work = call.id, .time = platform::WallClock()});
    news_ = std::max(news_, call.told ? News::kReturned : News::kAgain);
    for (const MemoryAccess& poll : call.action.accesses) {
      std::string bytes(allocations_.Clamp(poll.address, poll.Reach()), '\0');
      if (poll.PollsOthers() && allocations_.ReadOnHost(poll.address, bytes))
        after_return_ = {.id = call.id,
                         .address = poll.address,
                         .bytes = bytes,
                         .until = Clock::now() + kLateStoreWithin};
    }
  }
  if (stream == nullptr || !PollsOthers(call.action)) return;
  AddWaiter({.id = call.id, .stream = stream});
  lock.Unlock();
  // It has finished if it was profiled. Later, other work could keep its stream busy.
  DropFinished();
}

void NcuStallDetector::LookForLateStore() {
  if (!after_return_) return;
  std::string now = after_return_->bytes;
  const bool changed =
      allocations_.ReadOnHost(after_return_->address, now) && now != after_return_->bytes;
  if (changed) {
    journal_.Append(WordChanged{.work = after_return_->id,
                                .change = Change::kAfterReturn,
                                .address = after_return_->address,
                                .time = platform::WallClock()});
    news_ = std::max(news_, News::kAgain);
  }
  if (changed || Clock::now() > after_return_->until) after_return_.reset();
}

// ncu runs one of the open calls, and keeps the others back. That is taken to be an overdue kernel
// that polls, or else the oldest call.
NcuStallDetector::OpenCall* NcuStallDetector::LikeliestStuck() {
  const auto rank = [now = Clock::now()](const auto& entry) {
    const OpenCall& call = entry.second;
    return std::tuple(now - call.since > kBusyFor && PollsOthers(call.action), now - call.since);
  };
  return calls_.empty() ? nullptr : &std::ranges::max_element(calls_, {}, rank)->second;
}

std::optional<GpuLoad> NcuStallDetector::LoadIfStuck(const OpenCall& call) {
  const Clock::time_point now = Clock::now();
  if (std::exchange(sampled_, call.id) != call.id) samples_.clear();
  const auto device = static_cast<size_t>(call.device);
  const std::optional<unsigned> percent =
      device < bus_ids_.size() ? meter_.Sample(bus_ids_[device]) : std::nullopt;
  if (!percent)
    return now - call.since > kUnknownFor ? std::optional(GpuLoad::kUnknown) : std::nullopt;
  samples_.emplace_back(now, *percent);
  const bool enough = now - samples_.front().first >= kBusyFor;
  while (now - samples_.front().first > kBusyFor) samples_.pop_front();
  size_t sum = 0;
  for (const auto& [time, sample] : samples_) sum += sample;
  if (enough && sum >= kBusyPercent * samples_.size()) return GpuLoad::kBusy;
  // While the load rises, it is too early to say.
  const bool idle = *percent < kBusyPercent &&
                    now - call.since > (call.unfinished.empty() ? kIdleFor : kBehindFor);
  return idle ? std::optional(GpuLoad::kIdle) : std::nullopt;
}

NcuStallDetector::News NcuStallDetector::Poll() {
  MutexLock lock(mutex_);
  LookForLateStore();
  const OpenCall* suspect = LikeliestStuck();
  if (suspect != nullptr && Clock::now() - suspect->since > kSuspectAfter &&
      suspect->reported != GpuLoad::kBusy) {
    const OpenCall copy = *suspect;
    lock.Unlock();
    const std::optional<GpuLoad> load = LoadIfStuck(copy);
    lock.Lock();
    OpenCall* call = LikeliestStuck();
    const bool still_open = call != nullptr && call->id == copy.id;
    if (still_open && load && load != call->reported) {
      call->reported = load;
      journal_.Append(CallStuck{.work = call->id,
                                .time = platform::WallClock(),
                                .load = *load,
                                .unfinished = call->unfinished});
      const bool fresh = told_.emplace(call->action.kernel, *load).second;
      call->told = call->told || fresh;
      news_ = std::max(news_, fresh ? News::kStuck : News::kAgain);
    }
  }
  return std::exchange(news_, News::kNone);
}

}  // namespace replaycheck::inject
