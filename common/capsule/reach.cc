#include "common/capsule/reach.h"

#include <algorithm>
#include <cstring>

namespace replaycheck::capsule {

void Reach::Scan(std::string_view bytes) {
  if (live_.empty()) return;
  const Address lowest = live_.front().address;
  const uint64_t extent = live_.back().address + live_.back().size - lowest;
  for (size_t at = 0; at + sizeof(Address) <= bytes.size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    if (word - lowest <= extent) Follow(word);
  }
}

void Reach::Follow(Address pointer) {
  size_t index =
      std::ranges::upper_bound(live_, pointer, {}, &Allocated::address) - live_.begin() - 1;
  // The end of an array leads to it too, unless another starts there.
  if (pointer - live_[index].address > live_[index].size) return;
  while (!reached_[index]) {
    reached_[index] = true;
    new_.push_back(index);
    // One array can lie across several mappings of cuMemMap, as in PyTorch's expandable segments.
    const Allocated& last = live_[index++];
    if (index == live_.size() || last.kind != MemoryKind::kVirtual ||
        live_[index].kind != MemoryKind::kVirtual ||
        live_[index].address != last.address + last.size)
      return;
  }
}

std::optional<Allocated> Reach::Next() {
  if (new_.empty()) return std::nullopt;
  const size_t index = new_.front();
  new_.pop_front();
  return live_[index];
}

}  // namespace replaycheck::capsule
