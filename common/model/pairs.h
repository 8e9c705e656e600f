// Pairs of unordered work that use the same memory. Each waits here for the times at which its two
// sides ran, and is then counted with its like.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "common/model/work.h"

namespace replaycheck::model {

enum class PairKind : uint8_t {
  // Plain accesses, at least one of them a write.
  kConflict,
  // The first waits, was not held, and the second writes what it polls.
  kUnheldWait,
  // Likewise, for two nodes of one graph.
  kSiblingWait,
};

enum class Timing : uint8_t { kUntimed, kInOrder, kOverlapped, kReversed };

struct Pair {
  PairKind kind = PairKind::kConflict;
  // In the order in which ncu runs them.
  WorkPtr first;
  WorkPtr second;
  Touch first_touch;
  Reach reach = Reach::kExact;
  Place place;
  // For a conflict: the second side writes, and one side is a copy to or from host memory.
  bool second_writes = false;
  bool host_copy = false;
  // For a wait: other work had already been issued that writes the polled memory.
  bool written_before = false;

  Timing timing() const;
  // Whether ncu would change when the two run.
  bool Serialised() const {
    return KeptApart(*first, *second) || (kind == PairKind::kConflict && first->behind_profiled);
  }
};

struct PairGroup {
  Pair example;
  uint64_t count = 0;
};

class Pairs {
 public:
  void Add(Pair pair);
  std::vector<PairGroup> Groups() const;
  uint64_t added() const { return added_; }

 private:
  using Key = std::tuple<PairKind, Timing, WorkKind, KernelId, WorkKind, KernelId, Reach, bool,
                         bool, bool, bool, bool>;
  static void Count(const Pair& pair, std::map<Key, PairGroup>& groups);

  uint64_t added_ = 0;
  std::deque<Pair> waiting_;
  std::map<Key, PairGroup> groups_;
};

}  // namespace replaycheck::model
