// Finds the work that waits for a peer, or signals to one. A peer is another process or another
// GPU.
//
// There are two sources. An access shows it if it lies in memory that a peer can use: IPC and
// exported memory, or memory of another GPU. The kernels of NCCL and NVSHMEM are known by their
// names, as their wait loops are behind indirect calls.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "common/model/id_map.h"
#include "common/model/memory.h"
#include "common/model/work.h"

namespace replaycheck::model {

enum class PeerPattern : uint8_t {
  // It waits for the peer, and does not signal to it.
  kOneSided,
  // It both signals and waits, as a barrier does.
  kMutual,
  // It is a kernel of NCCL or NVSHMEM that all ranks run.
  kCollective,
};

struct PeerWait {
  Work waiter;
  // Unset for a collective whose memory was not seen.
  std::optional<Place> place;
  PeerPattern pattern = PeerPattern::kOneSided;
  // It takes a lock with an atomic in memory of its own, and the process uses no peer's memory.
  bool own_lock = false;
  uint64_t count = 0;
};

class Peers {
 public:
  explicit Peers(const Memory& memory) : memory_(memory) {}

  void On(const ContextSeen& event);
  void On(const StreamSeen& event) { stream_devices_[event.id] = context_devices_[event.context]; }
  void On(const StreamRetired& event) { stream_devices_.Erase(event.id); }
  void On(const KernelSeen& event);
  void On(const Allocated& event) { shares_ = shares_ || event.Shared(); }
  void On(const JobSeen& event) { in_job_ = event.size > 1; }
  void Add(const Work& work);

  // Whether the work, or one of its nodes, is of a kernel that has been seen to wait on a peer's or
  // on shared memory.
  bool Waits(const Work& work) const;
  // Whether all its waits on shared memory are locks of its own.
  bool OnlyLocks(const Work& work) const;
  const auto& waits() const { return waits_; }
  // For each Allocated::share, the kernels that write that memory.
  const std::map<uint64_t, std::set<KernelId>>& writers() const { return writers_; }
  // How many launches made a volatile or atomic store for a peer to see.
  uint64_t signals() const { return signals_; }
  // The kernels that wait for a peer, or signal to one.
  const std::set<KernelId>& involved() const { return involved_; }

 private:
  // Waits that are alike in all this are counted as one.
  struct Key {
    KernelId kernel{};
    PeerPattern pattern = PeerPattern::kOneSided;
    bool own_lock = false;
    bool profiled = false;
    bool in_range = false;
    auto operator<=>(const Key&) const = default;
  };

  // What one kernel launch, or other piece of work, does with memory that a peer can use.
  struct SharedUse {
    // One of its polls of that memory; a guessed one only if it has no other.
    const MemoryAccess* poll = nullptr;
    // All those polls, if any, look like a lock that only this process takes.
    bool own_lock = true;
    // It makes a volatile or atomic store to a peer's memory.
    bool signals = false;
    // It writes a word that it polls, in a process that has a peer's memory.
    bool barrier = false;
  };

  // Also adds the kernel to `writers_`.
  SharedUse ScanAccesses(const Work& part, StreamId stream);
  bool OnOtherGpu(const Allocated& allocation, StreamId stream) const;
  bool HasPeers() const { return in_job_ || devices_.size() > 1 || memory_.AnyImported(); }
  void AddPart(const Work& work, const Work& part);

  const Memory& memory_;
  // A launcher says that there are other ranks.
  bool in_job_ = false;
  // Some allocation has been shared with another process.
  bool shares_ = false;
  uint64_t signals_ = 0;
  std::set<uint32_t> devices_;
  absl::flat_hash_map<ContextId, uint32_t> context_devices_;
  IdMap<StreamId, uint32_t> stream_devices_;
  // For each collective, whether it is launched only where there are several ranks.
  absl::flat_hash_map<KernelId, bool> collectives_;
  std::map<Key, PeerWait> waits_;
  std::map<uint64_t, std::set<KernelId>> writers_;
  std::set<KernelId> involved_;
};

}  // namespace replaycheck::model
