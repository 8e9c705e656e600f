// An index of memory accesses by address, which finds those that overlap a new access.
//
// Work in one stream runs in order. So when a stream repeats an access exactly, the index keeps
// only the later one: whatever happens after it also happens after the earlier one.
//
// Two accesses matter to each other only if one writes. So those that do are kept apart, and a read
// costs nothing for all the other reads of the same input.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <optional>
#include <span>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "common/model/finger_map.h"
#include "common/platform/prefetch.h"
#include "common/types/access.h"
#include "common/types/ids.h"

namespace replaycheck::model {

// The entries of one band of an index whose addresses lie between two, both included.
struct EntryRun {
  size_t band = 0;
  Address first = 0;
  Address last = 0;
};

inline std::optional<Address> PassOverNone(const EntryRun& /*run*/) { return std::nullopt; }

// `User` identifies the work that made an access: a pointer to it, or the number of a graph's node.
template <class User>
class AccessIndex {
 public:
  // The slot for the user of this access in this stream. It is default-constructed if the access is
  // new.
  User& At(StreamId stream, const MemoryAccess& access) {
    if (first_streams_.size() <= kLastingStreams) first_streams_.insert(stream);
    Part& part = PartOf(access);
    Band& band = part.BandOf(access);
    band.longest = std::max(band.longest, access.Reach());
    part.extent.Add(access);
    return band.users[{access.address, access.size, access.uses, stream}];
  }

  // Calls `visit` with each user and access that overlaps `access`, if one of the two writes and
  // `matters` accepts it. An access that does not matter costs one look, however many streams have
  // made it.
  //
  // A long search shows `pass_over` the run that lies ahead. That may return an address up to which
  // the entries are of no interest.
  void ForEachOverlap(const MemoryAccess& access, const auto& matters, const auto& visit,
                      const auto& pass_over) const {
    for (const Part& part : std::span(parts_).first(access.Has(kWrites) ? 2 : 1)) {
      if (part.extent.Misses(access)) continue;
      for (const Band& band : part.bands) {
        if (!band.users.empty()) ForEachOverlapIn(band, access, matters, visit, pass_over);
      }
    }
  }

  // The band of an access's entry, counted through both parts.
  static size_t BandNumber(const MemoryAccess& access) {
    return (PartNumber(access) * kBands) + BandInPart(access);
  }

  void ForEachUserIn(const EntryRun& run, const auto& visit) const {
    const auto& users = parts_[run.band / kBands].bands[run.band % kBands].users;
    for (auto at = users.LowerBound({run.first, 0, 0, StreamId{}});
         at != users.end() && AccessOf(at->first).address <= run.last; ++at)
      visit(at->second);
  }

  // For a program that makes a stream for each task, in which each repeats the accesses of the last
  // on a new stream. It drops the users of this access, and of shorter ones of the same kind at its
  // address, until it meets one that must stay.
  void DropRepeats(const MemoryAccess& access, const auto& can_go) {
    if (first_streams_.size() <= kLastingStreams) return;
    auto& users = PartOf(access).BandOf(access).users;
    auto at = users.LowerBound({access.address, access.size, access.uses, StreamId{}});
    const auto can_drop_previous = [&] {
      if (at == users.begin()) return false;
      const auto& [key, user] = *std::prev(at);
      return IsFirstPartOf(AccessOf(key), access) && can_go(user);
    };
    for (size_t gone = 0; gone < kMostDropped && can_drop_previous(); ++gone)
      at = users.Erase(std::prev(at));
    const auto at_repeat = [&] { return at != users.end() && IsKeyOf(access, at->first); };
    for (size_t kept = 0; kept < kLastingStreams && at_repeat(); ++kept) ++at;
    for (size_t gone = 0; gone < kMostDropped && at_repeat() && can_go(at->second); ++gone)
      at = users.Erase(at);
  }

  void Erase(StreamId stream, const MemoryAccess& access) {
    auto& users = PartOf(access).BandOf(access).users;
    const Key key{access.address, access.size, access.uses, stream};
    if (const auto at = users.LowerBound(key); at != users.end() && at->first == key)
      users.Erase(at);
  }

  void ForEachUser(const auto& visit) const {
    for (const Part& part : parts_) {
      for (const Band& band : part.bands) {
        for (const auto& [key, user] : band.users) visit(user);
      }
    }
  }

  void EraseIf(const auto& unwanted) {
    for (Part& part : parts_) {
      part.extent = {};
      const auto erase_or_measure = [&](const auto& entry) {
        if (unwanted(entry.second)) return true;
        part.extent.Add(AccessOf(entry.first));
        return false;
      };
      for (Band& band : part.bands) band.users.EraseIf(erase_or_measure);
    }
  }

  size_t size() const {
    size_t entries = 0;
    for (const Part& part : parts_) {
      for (const Band& band : part.bands) entries += band.users.size();
    }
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
  // It drops at most this many at a time, which still outpaces the one entry that is added. A pool
  // of streams then keeps its entries, which it would only have to add again in its next round.
  static constexpr size_t kMostDropped = 4;
  // A shorter search is quicker than any attempt to pass over its entries.
  static constexpr size_t kLongSearch = 4;
  static constexpr StreamId kLastStream{~uint32_t{0}};

  using Key = std::tuple<Address, uint64_t, AccessFlags, StreamId>;
  struct Band {
    FingerMap<Key, User> users;
    uint64_t longest = 0;
  };

  // The lowest and the highest byte that some accesses cover.
  struct Extent {
    Address lowest = ~Address{0};
    Address highest = 0;

    void Add(const MemoryAccess& access) {
      lowest = std::min(lowest, access.address);
      highest = std::max(highest, LastByteOf(access));
    }
    bool Misses(const MemoryAccess& access) const {
      return access.address > highest || (access.address < lowest && !access.Covers(lowest));
    }
  };

  // The accesses that write, or all others.
  struct Part {
    std::array<Band, kBands> bands;
    // It holds all entries. Often those are just a few buffers of a side stream that the program
    // never waited for, and most searches then end here.
    Extent extent;

    Band& BandOf(const MemoryAccess& access) { return bands[BandInPart(access)]; }
  };

  // With thousands of streams, the last work of each has left the CPU's caches when its turn comes
  // again.
  [[gnu::always_inline]] static void PrefetchUser(const User& user) {
    if constexpr (requires { user.get(); }) platform::PrefetchWhole(*user);
  }

  static MemoryAccess AccessOf(const Key& key) {
    const auto& [address, size, uses, stream] = key;
    return {.address = address, .size = size, .uses = uses};
  }
  static bool IsKeyOf(const MemoryAccess& access, const Key& key) {
    return AccessOf(key) == access;
  }
  // An access of size zero has no known end.
  static bool IsFirstPartOf(const MemoryAccess& part, const MemoryAccess& whole) {
    return part.address == whole.address && part.uses == whole.uses && part.size != 0 &&
           part.size < whole.size;
  }
  static size_t PartNumber(const MemoryAccess& access) { return access.Has(kWrites) ? 0 : 1; }
  static size_t BandInPart(const MemoryAccess& access) {
    return std::min<size_t>(std::bit_width(access.Reach()) / kBitsInBand, kBands - 1);
  }
  Part& PartOf(const MemoryAccess& access) { return parts_[PartNumber(access)]; }
  static Address LastByteOf(const MemoryAccess& access) {
    return access.address + std::min(access.Reach() - 1, ~Address{0} - access.address);
  }

  static void ForEachOverlapIn(const Band& band, const MemoryAccess& access, const auto& matters,
                               const auto& visit, const auto& pass_over) {
    const Address lowest = access.address - std::min(access.address, band.longest - 1);
    auto at = band.users.LowerBound({lowest, 0, 0, StreamId{}});
    // After each failure, it goes twice as far before it asks again.
    size_t ask_at = kLongSearch;
    for (size_t looks = 1; at != band.users.end(); ++looks) {
      const MemoryAccess other = AccessOf(at->first);
      if (other.address > access.address && !access.Covers(other.address)) {
        // Streams that share out a buffer tend to take its parts in order.
        PrefetchUser(at->second);
        break;
      }
      if (looks == ask_at) {
        // The entries that start before the access tend to be of one buffer, and have one address.
        const Address last = other.address < access.address ? other.address : LastByteOf(access);
        const std::optional<Address> passed =
            pass_over(EntryRun{.band = BandNumber(other), .first = other.address, .last = last});
        ask_at += passed ? 1 : looks;
        if (passed) {
          at = band.users.UpperBound({*passed, ~uint64_t{0}, ~AccessFlags{0}, kLastStream});
          continue;
        }
      }
      const bool wanted = other.Overlaps(access) && matters(other);
      if (wanted) visit(at->second, other);
      ++at;
      if (!wanted && at != band.users.end() && IsKeyOf(other, at->first))
        at = band.users.UpperBound({other.address, other.size, other.uses, kLastStream});
    }
  }

  // The writes, and then all other accesses. A write is compared with both, and a read only with
  // the first.
  std::array<Part, 2> parts_;
  // Up to one more than kLastingStreams. With fewer, DropRepeats has nothing to look for.
  absl::flat_hash_set<StreamId> first_streams_;
};

}  // namespace replaycheck::model
