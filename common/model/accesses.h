// The memory that unfinished work uses, kept by address, to find unordered work on the same bytes.
#pragma once

#include <deque>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "common/model/memory.h"
#include "common/model/order.h"
#include "common/model/pairs.h"
#include "common/model/work.h"

namespace replaycheck::model {

class Accesses {
 public:
  Accesses(const Order& order, const Memory& memory, Pairs& pairs)
      : order_(order), memory_(memory), pairs_(pairs) {}

  // Pairs newly issued work with what it conflicts with, and remembers it.
  void Add(const WorkPtr& work);

  // The unfinished work that writes at or near what `waiter` polls. For a lock of its own, work
  // that precedes it may be left out.
  std::vector<WorkPtr> WritersFor(const Work& waiter);

  // Work that uses the allocation, and that the newest entry of `stream` does not follow.
  WorkPtr UnorderedUser(const Allocated& allocation, StreamId stream);

 private:
  struct Use {
    WorkPtr work;
    Touch touch;
  };

  bool FollowsAllOthers(StreamId stream);
  void IndexDeferred(StreamId unless_before);
  void Index(const WorkPtr& work, bool compare);
  void AddKernel(const WorkPtr& work, const Touch& touch);
  void CompareKernel(const WorkPtr& work, const Touch& touch);
  void CompareTransfer(const WorkPtr& work, const Touch& touch);
  void Compare(const Use& earlier, const WorkPtr& work, const Touch& touch);
  bool CopiesHostMemory(const Work& work) const;

  const Order& order_;
  const Memory& memory_;
  Pairs& pairs_;
  // A kernel's extent is seldom known, so it is kept under the lowest address that it uses.
  absl::btree_map<Address, absl::InlinedVector<Use, 1>> kernels_;
  std::deque<Use> transfers_;
  // A chain of work, each piece of which followed all before it. Most is never needed by address.
  std::deque<WorkPtr> deferred_;
  // The last indexed work of each stream that may be unfinished.
  std::vector<Position> indexed_;
  // A stream that is known to follow all of those.
  StreamId follows_indexed_{};
  uint64_t newest_ = 0;
};

}  // namespace replaycheck::model
