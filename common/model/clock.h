// A vector clock: for each stream, its last entry that happens before some point.
//
// A program that makes a stream for each task has clocks with thousands of entries, and copies or
// merges one at every event. So a clock is a tree over the digits of the stream ids, whose nodes
// never change and are shared between clocks. A copy shares them all, and a merge visits only the
// nodes in which two clocks differ.
//
// A new entry costs a new node at each level of the tree. So the last few entries are kept beside
// it, and go into it together. Most clocks then need no node of their own.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "common/model/local_ptr.h"
#include "common/types/ids.h"

namespace replaycheck::model {

// The nth entry of a stream, counted from one.
struct StreamPosition {
  StreamId stream{};
  uint64_t index = 0;
};

struct ClockNode;

class Clock {
 public:
  // Whether it has that entry or a later one of the same stream. It may lack complete entries.
  bool Includes(StreamPosition position) const;

  bool empty() const { return !root_ && recent_count_ == 0; }

  void Merge(StreamPosition position);
  void Merge(const Clock& other);

  // Asks `is_complete` of its entries, until one is not. What is complete stays so, and no clock
  // that shares those nodes asks of them again.
  bool AllComplete(absl::FunctionRef<bool(StreamPosition)> is_complete) const;

  // A later point of the program.
  struct Later {
    const Clock& clock;
    absl::FunctionRef<bool(StreamPosition)> is_complete;
    // Whether it follows an entry. That must hold for those of its clock, and for complete ones.
    absl::FunctionRef<bool(StreamPosition)> follows;
  };
  // Whether `later` follows all its entries. It remembers which nodes of that clock include its
  // own, so a similar question takes time only for what has changed.
  bool AllBefore(const Later& later) const;

 private:
  // With more, the tree changes less often, and each clock is larger.
  static constexpr size_t kMostRecent = 6;

  std::span<const StreamPosition> recent() const { return {recent_.data(), recent_count_}; }

  LocalPtr<const ClockNode> root_;
  // At most one for each stream.
  std::array<StreamPosition, kMostRecent> recent_;
  size_t recent_count_ = 0;
};

}  // namespace replaycheck::model
