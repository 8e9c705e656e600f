// The live allocations, by address.
#pragma once

#include "absl/container/btree_map.h"
#include "common/types/events.h"
#include "common/types/findings.h"

namespace replaycheck::model {

class Memory {
 public:
  // Replaces whatever it overlaps: that was freed by a call that left no event, such as a reset.
  void On(const Allocated& event) {
    Clear(freed_, event);
    device_bytes_ += DeviceBytes(event) - Clear(allocations_, event);
    allocations_[event.address] = event;
  }

  void On(const Freed& event) {
    const auto removed = allocations_.extract(event.address);
    if (!removed) return;
    device_bytes_ -= DeviceBytes(removed.mapped());
    // Other addresses are used again by calls that leave no event.
    if (removed.mapped().kind != MemoryKind::kDevice && removed.mapped().kind != MemoryKind::kPool)
      return;
    if (freed_.size() == kMaxFreed) freed_.clear();
    freed_[event.address] = removed.mapped();
  }

  const Allocated* Find(Address address) const { return FindIn(allocations_, address); }
  // Only among the latest to be freed.
  const Allocated* FindFreed(Address address) const { return FindIn(freed_, address); }
  void ForgetFreed() { freed_.clear(); }
  uint64_t device_bytes() const { return device_bytes_; }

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
  static constexpr size_t kMaxFreed = 1024;

  static uint64_t DeviceBytes(const Allocated& allocation) {
    return OnHost(allocation.kind) || allocation.kind == MemoryKind::kIpc ? 0 : allocation.size;
  }

  static const Allocated* FindIn(const Map& map, Address address) {
    auto found = map.upper_bound(address);
    if (found == map.begin()) return nullptr;
    --found;
    return address - found->first < found->second.size ? &found->second : nullptr;
  }

  // Removes all that `area` overlaps, and returns its bytes on the device.
  static uint64_t Clear(Map& map, const Allocated& area) {
    const Allocated* before = FindIn(map, area.address);
    auto at = map.lower_bound(before != nullptr ? before->address : area.address);
    uint64_t bytes = 0;
    for (; at != map.end() && (at->first <= area.address || at->first - area.address < area.size);
         at = map.erase(at))
      bytes += DeviceBytes(at->second);
    return bytes;
  }

  Map allocations_;
  Map freed_;
  uint64_t device_bytes_ = 0;
};

}  // namespace replaycheck::model
