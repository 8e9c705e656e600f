// The live allocations: what kind of memory an address is, and a way to read host memory that
// cannot race with a free.
//
// A launch asks about each of its pointers, so there are two tables. Sets of pages need no lock,
// and tell that an address is certainly not visible to the host. Only other addresses are looked up
// in the exact table, under a shared lock.
#pragma once

#include <cuda.h>

#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/code/binding.h"
#include "common/code/risks.h"
#include "common/journal/writer.h"
#include "common/model/memory.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class Allocations {
 public:
  // With `journalled` false, allocations are only tracked until StartJournalling.
  Allocations(journal::Writer& journal, bool journalled)
      : journal_(journal), journalled_(journalled) {}

  // Journals the live allocations, and all later changes.
  void StartJournalling() ABSL_LOCKS_EXCLUDED(mutex_);

  void Add(const Allocated& allocation, CUcontext context) ABSL_LOCKS_EXCLUDED(mutex_);
  void Remove(const Freed& freed) ABSL_LOCKS_EXCLUDED(mutex_);
  // Other processes can use the allocation that holds `address` from now on.
  void Share(Address address, uint64_t share) ABSL_LOCKS_EXCLUDED(mutex_);
  // Removes what lies in a range, which one cuMemUnmap can span.
  void RemoveRange(Address address, uint64_t size) ABSL_LOCKS_EXCLUDED(mutex_);
  void RemoveAll(CUcontext context) ABSL_LOCKS_EXCLUDED(mutex_);

  // None of these four takes a lock.
  const code::KnownPages& pages() const { return pages_; }
  bool AnyHostVisible() const { return any_host_visible_.load(std::memory_order_relaxed); }
  // Grows whenever memory that the host can write is made or freed, or any memory is shared.
  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }
  uint64_t host_allocations_made() const { return host_made_.load(std::memory_order_relaxed); }

  // Classifies work exactly as the analyser will. Most launches take no lock.
  [[gnu::hot]] code::Risks RisksOf(const Action& action, bool waits) const
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto look_up = [this](const MemoryAccess& access) {
      if (access.Has(kPolls | kStrong) || pages_.host_visible.MayHave(access.address)) [[unlikely]]
        return FactsOf(access.address);
      return code::MemoryFacts{.kind = MemoryKind::kDevice};
    };
    return code::Classify(action.kind, waits, action.flags, action.accesses, look_up);
  }
  // Both are sorted by address.
  std::vector<Allocated> All() const ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<Allocated> HostVisible() const ABSL_LOCKS_EXCLUDED(mutex_);

  MemoryKind KindOf(Address address) const ABSL_LOCKS_EXCLUDED(mutex_);
  // As KindOf, but it also tells the process's ordinary memory from the unknown, at a system call's
  // cost.
  MemoryKind Classify(Address address) const ABSL_LOCKS_EXCLUDED(mutex_);
  // How many of `size` bytes lie in the allocation; all, if it is unknown.
  uint64_t Clamp(Address address, uint64_t size) const ABSL_LOCKS_EXCLUDED(mutex_);
  // False unless the host can read that memory.
  bool ReadOnHost(Address address, std::span<char> into) const ABSL_LOCKS_EXCLUDED(mutex_);

  // What is known of a handle of cuMemCreate or its like. cuMemMap names only the handle, so the
  // kind of memory is kept here until then.
  struct Handle {
    MemoryKind kind = MemoryKind::kVirtual;
    bool exported = false;
    // Of its latest mapping.
    Address address = 0;
  };
  void NewHandle(uint64_t handle, MemoryKind kind) ABSL_LOCKS_EXCLUDED(mutex_);
  Handle MapHandle(uint64_t handle, Address address) ABSL_LOCKS_EXCLUDED(mutex_);
  void ExportHandle(uint64_t handle) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  code::MemoryFacts FactsOf(Address address) const ABSL_LOCKS_EXCLUDED(mutex_);
  void Changed(const Allocated& allocation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Changed under the lock, and read without it. It is large, so it comes first, and what a launch
  // reads of the other members and tables lies in few pages.
  code::KnownPages pages_;
  journal::Writer& journal_;
  mutable SharedMutex mutex_{lock_level::kTable};
  bool journalled_ ABSL_GUARDED_BY(mutex_);
  model::Memory memory_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Address, CUcontext> owners_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, Handle> handles_ ABSL_GUARDED_BY(mutex_);
  // These three are changed under the lock, and read without it.
  std::atomic<bool> any_host_visible_{false};
  std::atomic<uint64_t> generation_{0};
  std::atomic<uint64_t> host_made_{0};
};

}  // namespace replaycheck::inject
