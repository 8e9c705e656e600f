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
    if (const Allocated* stale = Find(event.address)) allocations_.erase(Address{stale->address});
    for (auto next = allocations_.lower_bound(event.address);
         next != allocations_.end() && next->first - event.address < event.size;) {
      next = allocations_.erase(next);
    }
    allocations_[event.address] = event;
  }
  void On(const Freed& event) { allocations_.erase(event.address); }

  const Allocated* Find(Address address) const {
    auto found = allocations_.upper_bound(address);
    if (found == allocations_.begin()) return nullptr;
    --found;
    return address - found->first < found->second.size ? &found->second : nullptr;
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
  absl::btree_map<Address, Allocated> allocations_;
};

}  // namespace replaycheck::model
