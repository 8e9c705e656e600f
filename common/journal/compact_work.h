// A second encoding of WorkIssued, in which every field has a fixed place. Nearly all records are
// of this event, and it is written inside the program's launch. LEB128 would take a third of the
// time that a launch spends in the library, and a quarter of the analysis.
//
// Work that does not fit, such as a graph launch or any with a site, has the usual encoding.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

#include "common/journal/format.h"
#include "common/types/events.h"

namespace replaycheck::journal {

// The last type that a tag can hold, which leaves the others for new events.
inline constexpr size_t kCompactWorkType = 254;

class CompactWork {
 public:
  // False if some field is too large for its place, or has none.
  bool From(const WorkIssued& work) {
    const Action& action = work.action;
    if (action.accesses.size() > kMaxAccesses) return false;
    // It collects the bits that are left out.
    uint64_t lost = Number(work.site) | Number(work.graph);
    head_ = {.time = work.time,
             .id = Narrow<uint32_t>(Number(work.id), lost),
             .call = work.call,
             .thread = work.thread,
             .stream = work.stream,
             .kernel = action.kernel,
             .shared_bytes = action.shared_bytes,
             .grid_x = action.grid[0],
             .grid_y = Narrow<uint16_t>(action.grid[1], lost),
             .grid_z = Narrow<uint16_t>(action.grid[2], lost),
             .block_x = Narrow<uint16_t>(action.block[0], lost),
             .block_y = Narrow<uint16_t>(action.block[1], lost),
             .block_z = Narrow<uint8_t>(action.block[2], lost),
             .kind = action.kind,
             .flags = Narrow<uint8_t>(action.flags, lost),
             .accesses = static_cast<uint8_t>(action.accesses.size())};
    Access* next = accesses_.data();
    for (const MemoryAccess& access : action.accesses) {
      *next++ = {.address_low = static_cast<uint32_t>(access.address),
                 .address_high = Narrow<uint16_t>(access.address >> 32U, lost),
                 .uses = PackUses(access, lost),
                 .size = Narrow<uint32_t>(access.size, lost)};
      // This also keeps the compiler from vectorising the loop, into ten times the code.
      if (lost != 0) return false;
    }
    *next = {};
    return lost == 0;
  }

  // For a record, once From has succeeded. It is padded with zeros to whole words.
  std::string_view payload() const {
    return {reinterpret_cast<const char*>(this), PayloadSize(head_.accesses)};
  }

  // False if the payload's length is not that of its accesses.
  static bool Decode(std::string_view payload, WorkIssued& work) {
    if (payload.size() < sizeof(Head)) return false;
    const auto head = Take<Head>(payload);
    if (sizeof head + payload.size() != PayloadSize(head.accesses)) return false;
    work.id = WorkId{head.id};
    work.call = head.call;
    work.thread = head.thread;
    work.stream = head.stream;
    work.time = head.time;
    work.site = {};
    work.graph = {};
    Action& action = work.action;
    action.kind = head.kind;
    action.kernel = head.kernel;
    action.flags = head.flags;
    action.grid = {head.grid_x, head.grid_y, head.grid_z};
    action.block = {head.block_x, head.block_y, head.block_z};
    action.shared_bytes = head.shared_bytes;
    action.accesses.resize(head.accesses);
    for (MemoryAccess& access : action.accesses) {
      const auto stored = Take<Access>(payload);
      access = {.address = (Address{stored.address_high} << 32U) | stored.address_low,
                .size = stored.size,
                .uses = UnpackUses(stored.uses)};
    }
    return true;
  }

 private:
  // These two are the file format, and can get no more fields.
  struct Head {
    Time time;
    uint32_t id;
    CallId call;
    ThreadId thread;
    StreamId stream;
    KernelId kernel;
    uint32_t shared_bytes;
    uint32_t grid_x;
    uint16_t grid_y;
    uint16_t grid_z;
    uint16_t block_x;
    uint16_t block_y;
    uint8_t block_z;
    WorkKind kind;
    uint8_t flags;
    // How many follow.
    uint8_t accesses;
  };
  struct Access {
    uint32_t address_low;
    uint16_t address_high;
    uint16_t uses;
    uint32_t size;
  };
  static_assert(sizeof(Head) == 48 && sizeof(Access) == 12);

  template <class T>
  static constexpr size_t kFieldsOf = std::tuple_size_v<decltype(T::Fields(std::declval<T&>()))>;
  static_assert(kFieldsOf<WorkIssued> == 8 && kFieldsOf<Action> == 7,
                "From must refuse work that uses a new field, and Decode must clear that field");

  template <class Small>
  static Small Narrow(uint64_t number, uint64_t& lost) {
    lost |= number >> (8 * sizeof(Small));
    return static_cast<Small>(number);
  }
  // Above its flags, a poll has the number of its loop. The first 16 loops have room.
  static constexpr unsigned kFlagBits = 12;
  static constexpr AccessFlags kPackedFlags = (1U << kFlagBits) - 1;
  static uint16_t PackUses(const MemoryAccess& access, uint64_t& lost) {
    const AccessFlags flags = access.uses - (access.Loop() << kLoopShift);
    lost |= flags & ~kPackedFlags;
    return Narrow<uint16_t>(flags | (access.Loop() << kFlagBits), lost);
  }
  static AccessFlags UnpackUses(AccessFlags packed) {
    return (packed & kPackedFlags) | (packed >> kFlagBits << kLoopShift);
  }

  template <class Part>
  static Part Take(std::string_view& bytes) {
    Part part;
    std::memcpy(&part, &bytes.front(), sizeof part);
    bytes.remove_prefix(sizeof part);
    return part;
  }
  static size_t PayloadSize(size_t accesses) {
    return PaddedToWords(sizeof(Head) + (accesses * sizeof(Access)));
  }

  Head head_;
  // The one after the last is the padding.
  std::array<Access, kMaxAccesses + 1> accesses_;
};

}  // namespace replaycheck::journal
