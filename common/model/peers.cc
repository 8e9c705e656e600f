#include "common/model/peers.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace replaycheck::model {

void Peers::On(const ContextSeen& event) {
  context_devices_[event.id] = event.device;
  devices_.insert(event.device);
}

// Their waits are behind indirect calls. One rank alone copies, or uses a kernel of another name.
void Peers::On(const KernelSeen& event) {
  const auto has = [&](const char* part) { return absl::StrContains(event.symbol, part); };
  if (has("ncclDevKernel") || has("ncclKernel") || has("ncclSymDevKernel") ||
      ((has("nvshmem") || has("_on_stream_kernel")) && event.waits))
    collectives_.insert(event.id);
}

bool Peers::OnOtherGpu(const Allocated& allocation, StreamId stream) const {
  const auto owner = context_devices_.find(allocation.context);
  const auto user = stream_devices_.find(stream);
  return (allocation.kind == MemoryKind::kDevice || allocation.kind == MemoryKind::kGlobal) &&
         owner != context_devices_.end() && user != stream_devices_.end() &&
         owner->second != user->second;
}

void Peers::Add(const Work& work) {
  if (shares_ || devices_.size() > 1 || (in_job_ && !collectives_.empty()))
    ForEachPart(work, [&](const Work& part) { AddPart(work, part); });
}

void Peers::AddPart(const Work& work, const Work& part) {
  constexpr size_t kMaxShares = 256;
  const Touch* poll = nullptr;
  bool own_lock = true;
  bool signals = false;
  for (const Touch& touch : part.touches) {
    const Allocated* allocation = touch.Has(kGuessed) ? nullptr : memory_.Find(touch.address);
    if (allocation == nullptr) continue;
    // A caching allocator exports a whole block, with whatever else lies in it.
    const bool foreign = allocation->kind == MemoryKind::kIpc ||
                         OnOtherGpu(*allocation, work.position.stream) ||
                         (allocation->Shared() && OnHost(allocation->kind));
    if (!foreign && !allocation->Shared()) continue;
    if (touch.Has(kPolls)) {
      poll = &touch;
      own_lock = own_lock && !foreign && touch.Has(kSelfWritten);
    }
    if (!touch.Has(kWrites) || part.kind != WorkKind::kKernel) continue;
    signals = signals || (foreign && touch.Has(kStrong | kAtomic));
    if (allocation->share > kUnnamedShare &&
        (writers_.size() < kMaxShares || writers_.contains(allocation->share)))
      writers_[allocation->share].insert(part.kernel);
  }
  // With peer access, a kernel most often polls its own memory and signals into the other's.
  const auto* own = std::ranges::find_if(part.touches, &Touch::PollsOthers);
  if (poll == nullptr && signals && own != part.touches.end()) poll = own;
  const bool collective = collectives_.contains(part.kernel);
  own_lock = own_lock && !signals && !collective;
  if (signals || collective || (poll != nullptr && !own_lock)) involved_.insert(part.kernel);
  if (poll == nullptr && !collective) return;

  Cause cause = signals ? Cause::kMutual : Cause::kOneSided;
  if (collective) cause = Cause::kCollective;
  PeerWait& wait = waits_[{part.kernel, cause, own_lock, work.profiled, work.range != 0}];
  if (wait.count++ != 0) return;
  wait = {.waiter = work.nodes ? work.Node(part) : work,
          .cause = cause,
          .own_lock = own_lock,
          .count = 1};
  if (poll != nullptr) wait.place = memory_.PlaceOf(poll->address, poll->size);
}

bool Peers::Waits(const Work& work) const {
  bool waits = false;
  ForEachPart(work, [&](const Work& part) {
    const auto found = waits_.lower_bound({part.kernel, Cause::kNone, false, false, false});
    waits = waits ||
            (part.waits && found != waits_.end() && found->second.waiter.kernel == part.kernel &&
             found->second.waiter.kind == part.kind);
  });
  return waits;
}

}  // namespace replaycheck::model
