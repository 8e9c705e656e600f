// An index of memory accesses by address, which finds those that overlap a new access.
//
// Work in one stream runs in order. So when a stream repeats an access exactly, the index keeps
// only the later one: whatever happens after it also happens after the earlier one.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/types/access.h"
#include "common/types/ids.h"

namespace replaycheck::model {

// `User` identifies the work that made an access: a pointer to it, or the number of a graph's node.
template <class User>
class AccessIndex {
 public:
  // The slot for the user of this access in this stream. It is default-constructed if the access is
  // new.
  User& At(StreamId stream, const MemoryAccess& access) {
    if (first_streams_.size() <= kLastingStreams) first_streams_.insert(stream);
    Band& band = BandOf(access);
    band.longest = std::max(band.longest, access.Reach());
    extent_.Add(access);
    // New buffers often lie above all others, and the hint then saves the search.
    const Key key(access.address, access.size, access.uses, stream);
    return band.users.try_emplace(band.users.end(), key)->second;
  }

  // Calls `visit` with each user and access that overlaps `access`, and that `matters` accepts. An
  // access that does not matter costs one look, however many streams have made it.
  void ForEachOverlap(const MemoryAccess& access, const auto& matters, const auto& visit) const {
    if (extent_.Misses(access)) return;
    for (const Band& band : bands_) {
      if (band.users.empty()) continue;
      const Address lowest = access.address - std::min(access.address, band.longest - 1);
      if (lowest > std::get<0>(band.users.rbegin()->first)) continue;
      auto at = band.users.lower_bound({lowest, 0, 0, StreamId{}});
      while (at != band.users.end()) {
        const auto& [address, size, uses, stream] = at->first;
        if (address > access.address && !access.Covers(address)) break;
        const MemoryAccess other{.address = address, .size = size, .uses = uses};
        const bool wanted = other.Overlaps(access) && matters(other);
        if (wanted) visit(at->second, other);
        ++at;
        if (!wanted && at != band.users.end() && IsKeyOf(other, at->first))
          at = band.users.upper_bound({address, size, uses, kLastStream});
      }
    }
  }

  // For a program that makes a stream for each task, in which each repeats the accesses of the last
  // on a new stream. It drops the users of just this access, until it meets one that must stay.
  void DropRepeats(const MemoryAccess& access, const auto& can_go) {
    if (first_streams_.size() <= kLastingStreams) return;
    auto& users = BandOf(access).users;
    auto at = users.lower_bound({access.address, access.size, access.uses, StreamId{}});
    for (size_t kept = 0; at != users.end() && IsKeyOf(access, at->first);) {
      if (kept < kLastingStreams) {
        ++kept;
        ++at;
      } else if (can_go(at->second)) {
        at = users.erase(at);
      } else {
        break;
      }
    }
  }

  void ForEachUser(const auto& visit) const {
    for (const Band& band : bands_) {
      for (const auto& [key, user] : band.users) visit(user);
    }
  }

  void EraseIf(const auto& unwanted) {
    extent_ = {};
    for (Band& band : bands_) {
      absl::erase_if(band.users, [&](const auto& entry) {
        if (unwanted(entry.second)) return true;
        const auto& [address, size, uses, stream] = entry.first;
        extent_.Add({.address = address, .size = size, .uses = uses});
        return false;
      });
    }
  }

  size_t size() const {
    size_t entries = 0;
    for (const Band& band : bands_) entries += band.users.size();
    return entries;
  }

 private:
  // A search for overlaps must start as far before its address as the longest access is long. So
  // accesses are kept in bands whose lengths differ by at most a factor of 16 (4 bits), and one
  // huge buffer does not slow the search among small ones. The last band takes all from 32 GiB up.
  static constexpr size_t kBitsInBand = 4;
  static constexpr size_t kBands = 10;

  // DropRepeats passes over this many of the oldest streams. They tend to be those that last, and
  // one whose work must stay would stop every search.
  static constexpr size_t kLastingStreams = 16;
  static constexpr StreamId kLastStream{~uint32_t{0}};

  using Key = std::tuple<Address, uint64_t, AccessFlags, StreamId>;
  struct Band {
    absl::btree_map<Key, User> users;
    uint64_t longest = 0;
  };

  // The lowest and the highest byte that some accesses cover.
  struct Extent {
    Address lowest = ~Address{0};
    Address highest = 0;

    void Add(const MemoryAccess& access) {
      const uint64_t bytes_above = ~Address{0} - access.address;
      lowest = std::min(lowest, access.address);
      highest = std::max(highest, access.address + std::min(access.Reach() - 1, bytes_above));
    }
    bool Misses(const MemoryAccess& access) const {
      return access.address > highest || (access.address < lowest && !access.Covers(lowest));
    }
  };

  static bool IsKeyOf(const MemoryAccess& access, const Key& key) {
    return key == Key(access.address, access.size, access.uses, std::get<StreamId>(key));
  }
  Band& BandOf(const MemoryAccess& access) {
    return bands_[std::min<size_t>(std::bit_width(access.Reach()) / kBitsInBand, kBands - 1)];
  }

  std::array<Band, kBands> bands_;
  // It holds all entries. Often those are just a few buffers of a side stream that the program
  // never waited for, and most searches then end here.
  Extent extent_;
  // Up to one more than kLastingStreams. With fewer, DropRepeats has nothing to look for.
  absl::flat_hash_set<StreamId> first_streams_;
};

}  // namespace replaycheck::model
