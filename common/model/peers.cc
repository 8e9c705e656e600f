#include "common/model/peers.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace replaycheck::model {

void Peers::On(const ContextSeen& event) {
  context_devices_[event.id] = event.device;
  devices_.insert(event.device);
}

// Recognises collectives by name. A job of one rank can launch some of them with nobody to wait
// for: NCCL does to send to itself, and NVSHMEM for its barrier. The kernels that reduce, gather or
// broadcast are launched only with several ranks, so they show peers even where no launcher says
// so.
void Peers::On(const KernelSeen& event) {
  const auto has = [&](const char* part) { return absl::StrContains(event.symbol, part); };
  if (has("ncclDevKernel") || has("ncclKernel") || has("ncclSym")) {
    collectives_[event.id] =
        has("_AllReduce") || has("_AllGather") || has("_Reduce") || has("_Broadcast");
  } else if ((has("nvshmem") || has("_on_stream_kernel")) && event.waits) {
    collectives_[event.id] = false;
  }
}

bool Peers::OnOtherGpu(const Allocated& allocation, StreamId stream) const {
  const auto owner = context_devices_.find(allocation.context);
  const uint32_t* user = stream_devices_.Find(stream);
  const bool on_one_gpu =
      allocation.kind == MemoryKind::kDevice || allocation.kind == MemoryKind::kGlobal;
  const bool devices_known = owner != context_devices_.end() && user != nullptr;
  return on_one_gpu && devices_known && owner->second != *user;
}

void Peers::Add(const Work& work) {
  if (shares_ || devices_.size() > 1 || !collectives_.empty())
    ForEachPart(work, [&](const Work& part) { AddPart(work, part); });
}

Peers::SharedUse Peers::ScanAccesses(const Work& part, StreamId stream) {
  // Bounds memory. The writers of further shared allocations are not listed.
  constexpr size_t kMaxShares = 256;
  SharedUse use;
  for (const MemoryAccess& access : part.accesses) {
    const Allocated* allocation = memory_.Find(access.address);
    if (allocation == nullptr || (access.Has(kGuessed) && allocation->kind != MemoryKind::kIpc))
      continue;
    // Device memory that this process exported does not count as the peer's: a caching allocator
    // exports a whole block, with whatever else lies in it.
    const bool foreign = allocation->kind == MemoryKind::kIpc || OnOtherGpu(*allocation, stream) ||
                         (allocation->Shared() && OnHost(allocation->kind));
    if (!foreign && !allocation->Shared()) continue;
    if (access.Has(kPolls)) {
      if (use.poll == nullptr || !access.Has(kGuessed)) use.poll = &access;
      const bool takes_local_lock =
          !foreign && access.Exact() && access.Has(kAtomic) && !memory_.AnyImported();
      use.own_lock = use.own_lock && takes_local_lock;
      // A barrier among ranks writes the words that it polls, through a table of their buffers.
      use.barrier = use.barrier || (access.Has(kSelfWritten) && memory_.AnyImported());
    }
    if (!access.Has(kWrites) || part.kind != WorkKind::kKernel) continue;
    const bool strong =
        access.Has(kGuessed) ? (part.flags & kHiddenSignals) != 0 : access.Has(kStrong | kAtomic);
    use.signals = use.signals || (foreign && strong);
    const bool writes_named_share = !access.Has(kGuessed) && allocation->share > kUnnamedShare;
    if (writes_named_share &&
        (writers_.size() < kMaxShares || writers_.contains(allocation->share)))
      writers_[allocation->share].insert(part.kernel);
  }
  return use;
}

void Peers::AddPart(const Work& work, const Work& part) {
  auto [poll, own_lock, signals, barrier] = ScanAccesses(part, work.position.stream);
  // With peer access, a kernel most often polls its own memory and signals into the other's.
  const auto* own = std::ranges::find_if(part.accesses, &MemoryAccess::PollsOthers);
  if (poll == nullptr && signals && own != part.accesses.end()) poll = own;
  const auto named = collectives_.find(part.kernel);
  const bool collective = named != collectives_.end() && (HasPeers() || named->second);
  signals_ += signals ? 1 : 0;
  own_lock = own_lock && !signals && !collective;
  if (signals || collective || (poll != nullptr && !own_lock)) involved_.insert(part.kernel);
  if (poll == nullptr && !collective) return;

  PeerPattern pattern = signals || barrier ? PeerPattern::kMutual : PeerPattern::kOneSided;
  if (collective) pattern = PeerPattern::kCollective;
  PeerWait& wait = waits_[{.kernel = part.kernel,
                           .pattern = pattern,
                           .own_lock = own_lock,
                           .profiled = work.profiled,
                           .in_range = work.range != 0}];
  if (wait.count++ != 0) return;
  wait = {.waiter = work.nodes ? work.Node(part) : work,
          .pattern = pattern,
          .own_lock = own_lock,
          .count = 1};
  if (poll != nullptr && !poll->Has(kGuessed))
    wait.place = memory_.PlaceOf(poll->address, poll->Exact() ? poll->size : 0);
}

bool Peers::OnlyLocks(const Work& work) const {
  bool only_locks = true;
  ForEachPart(work, [&](const Work& part) {
    for (auto at = waits_.lower_bound({.kernel = part.kernel});
         part.waits && at != waits_.end() && at->second.waiter.kernel == part.kernel; ++at)
      only_locks = only_locks && at->second.own_lock;
  });
  return only_locks;
}

bool Peers::Waits(const Work& work) const {
  bool waits = false;
  ForEachPart(work, [&](const Work& part) {
    const auto found = waits_.lower_bound({.kernel = part.kernel});
    if (!part.waits || found == waits_.end()) return;
    const Work& waiter = found->second.waiter;
    if (waiter.kernel == part.kernel && waiter.kind == part.kind) waits = true;
  });
  return waits;
}

}  // namespace replaycheck::model
