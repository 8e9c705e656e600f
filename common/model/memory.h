// The program's live allocations by address, and the device memory that it freed last.
#pragma once

#include <array>
#include <atomic>

#include "absl/container/btree_map.h"
#include "common/code/risks.h"
#include "common/types/events.h"
#include "common/types/party.h"

namespace replaycheck::model {

class Memory {
 public:
  // A new allocation replaces any that it overlaps. Those were freed by a call that leaves no
  // event, such as a reset of the context.
  void On(const Allocated& event) {
    ForgetLastFound();
    Clear(freed_, event, [](const Allocated& /*replaced*/) {});
    Clear(allocations_, event, [&](const Allocated& replaced) { Count(replaced, -1); });
    Count(event, 1);
    allocations_[event.address] = event;
  }

  void On(const Freed& event) {
    ForgetLastFound();
    const auto removed = allocations_.extract(event.address);
    if (!removed) return;
    Count(removed.mapped(), -1);
    // Only these kinds are checked for use after free. The addresses of other kinds can be given
    // out again by calls that leave no event.
    if (removed.mapped().kind != MemoryKind::kDevice && removed.mapped().kind != MemoryKind::kPool)
      return;
    if (freed_.size() == kMaxFreed) freed_.clear();
    freed_[event.address] = removed.mapped();
  }

  const Allocated* Find(Address address) const {
    std::atomic<const Allocated*>& slot =
        last_found_[(address >> kRegionBits) % last_found_.size()];
    const Allocated* found = slot.load(std::memory_order_relaxed);
    if (found != nullptr && address - found->address < found->size) return found;
    found = FindIn(allocations_, address);
    if (found != nullptr) slot.store(found, std::memory_order_relaxed);
    return found;
  }
  // Finds only what was freed recently.
  const Allocated* FindFreed(Address address) const { return FindIn(freed_, address); }
  bool AnyFreed() const { return !freed_.empty(); }
  void ForgetFreed() { freed_.clear(); }
  uint64_t device_bytes() const { return device_bytes_; }

  // Whether any live allocation is pinned or registered.
  bool AnyPinned() const { return pinned_ != 0; }
  // Whether any is pinned, registered or managed.
  bool AnyHostVisible() const { return pinned_ + managed_ != 0; }
  // Whether any was opened from another process.
  bool AnyImported() const { return imported_ != 0; }
  // Whether any can be used by another process, whichever of the two made it.
  bool AnyShared() const { return shared_ != 0; }
  const auto& all() const { return allocations_; }

  code::MemoryFacts FactsOf(Address address) const {
    const Allocated* allocation = Find(address);
    return allocation == nullptr
               ? code::MemoryFacts()
               : code::MemoryFacts{.kind = allocation->kind, .shared = allocation->Shared()};
  }

  // The look-up for code::Classify. It skips the search for a plain access in a program with no
  // host-visible memory, which is the case for most launches.
  code::MemoryFacts FactsFor(const MemoryAccess& access) const {
    return access.Has(kPolls | kStrong) || AnyHostVisible()
               ? FactsOf(access.address)
               : code::MemoryFacts{.kind = MemoryKind::kDevice};
  }

  MemoryKind KindOf(Address address) const {
    const Allocated* allocation = Find(address);
    return allocation == nullptr ? MemoryKind::kUnknown : allocation->kind;
  }

  Place PlaceOf(Address address, uint64_t size) const {
    const Allocated* allocation = Find(address);
    return {.address = address,
            .size = size,
            .allocation = allocation == nullptr ? std::nullopt : std::optional(*allocation)};
  }

 private:
  using Map = absl::btree_map<Address, Allocated>;
  // Bounds memory. The list then starts afresh, so a use after free may go unreported.
  static constexpr size_t kMaxFreed = 1024;
  // The driver maps device memory in regions of 2 MiB, and a caching allocator takes whole ones.
  static constexpr unsigned kRegionBits = 21;

  void ForgetLastFound() {
    for (auto& slot : last_found_) slot.store(nullptr, std::memory_order_relaxed);
  }

  void Count(const Allocated& allocation, int sign) {
    const bool imported = allocation.kind == MemoryKind::kIpc;
    if (!OnHost(allocation.kind) && !imported) device_bytes_ += sign * allocation.size;
    if (OnHost(allocation.kind)) pinned_ += sign;
    if (allocation.kind == MemoryKind::kManaged) managed_ += sign;
    if (imported) imported_ += sign;
    if (allocation.Shared()) shared_ += sign;
  }

  static const Allocated* FindIn(const Map& map, Address address) {
    auto found = map.upper_bound(address);
    if (found == map.begin()) return nullptr;
    --found;
    return address - found->first < found->second.size ? &found->second : nullptr;
  }

  // Removes all that `area` overlaps.
  static void Clear(Map& map, const Allocated& area, const auto& on_removal) {
    const Allocated* before = FindIn(map, area.address);
    auto at = map.lower_bound(before != nullptr ? before->address : area.address);
    for (; at != map.end() && (at->first <= area.address || at->first - area.address < area.size);
         at = map.erase(at))
      on_removal(at->second);
  }

  Map allocations_;
  // Most launches use memory that was used before, so Find first tries its last result for the
  // address's region. These point into `allocations_`, and any change there empties them. The
  // library's threads call Find at the same time.
  mutable std::array<std::atomic<const Allocated*>, 256> last_found_{};
  Map freed_;
  uint64_t device_bytes_ = 0;
  int64_t pinned_ = 0;
  int64_t managed_ = 0;
  int64_t imported_ = 0;
  int64_t shared_ = 0;
};

}  // namespace replaycheck::model
