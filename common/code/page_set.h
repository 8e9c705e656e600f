// A set of pages that can be tested without a lock, as every launch does. It is a hashed bitmap: it
// may say yes for a page that was never added, but never no for one that was.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "common/types/ids.h"

namespace replaycheck::code {

class PageSet {
 public:
  // For one thread at a time.
  void Add(Address address, uint64_t size) {
    const uint64_t first = address >> kPageShift;
    const uint64_t pages = ((address + size - 1) >> kPageShift) - first + 1;
    lowest_ = std::min(lowest(), first << kPageShift);
    for (uint64_t page = 0; page < std::min(pages, kBits); ++page) {
      const uint64_t bit = BitOf(first + page);
      words_[bit / 64].fetch_or(uint64_t{1} << (bit % 64), std::memory_order_relaxed);
    }
  }

  bool MayHave(Address address) const {
    if (address < lowest()) return false;
    const uint64_t bit = BitOf(address >> kPageShift);
    return ((words_[bit / 64].load(std::memory_order_relaxed) >> (bit % 64)) & 1U) != 0;
  }

  // It has no address below this.
  Address lowest() const { return lowest_.load(std::memory_order_relaxed); }

 private:
  // The driver gives device memory and host memory their addresses in separate pages of 2 MiB.
  static constexpr unsigned kPageShift = 21;
  // The bitmap takes 128 KiB. 80 GiB of memory set 4% of its bits, which is then the rate of a
  // false yes.
  static constexpr uint64_t kBits = uint64_t{1} << 20U;

  // Neighbouring pages stay in one cache line. The upper bits are scattered, so that two small
  // integers side by side do not land on the pages in use.
  static uint64_t BitOf(uint64_t page) { return (page + ((page >> 11U) * 0x9e3779b1)) % kBits; }

  // It keeps the thousands of small integers in some arguments from reaching the bitmap at all.
  std::atomic<Address> lowest_{UINT64_MAX};
  std::array<std::atomic<uint64_t>, kBits / 64> words_{};
};

}  // namespace replaycheck::code
