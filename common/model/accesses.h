// The race detector. It pairs newly issued work with earlier, unfinished work that uses the same
// bytes and does not happen before it. The pairs go to `Pairs`; it does not judge them.
//
//   fill<<<..., stream_a>>>(buffer);   // writes buffer
//   sum<<<..., stream_b>>>(buffer);    // reads it, with no event between: a pair
//
// Most programs order nearly all their work, and an index by address would be wasted on them. So
// new work is appended to a list, the chain, in which each happens after the one before. Whatever
// end of the chain is unordered with the new work is first moved into the index. The new work is
// compared with the index only if some of that may be unordered with it.
#pragma once

#include <deque>
#include <vector>

#include "common/model/access_index.h"
#include "common/model/crowds.h"
#include "common/model/evicted.h"
#include "common/model/frontier.h"
#include "common/model/memory.h"
#include "common/model/order.h"
#include "common/model/pairs.h"
#include "common/model/work.h"

namespace replaycheck::model {

// Whether two accesses are a data race if nothing orders them: they surely overlap, one of them
// writes, and neither is volatile or atomic.
bool Conflict(const MemoryAccess& one, const MemoryAccess& other);
// Whether two overlapping accesses could make a pair: they race, or the later writes what the
// earlier polls.
bool CouldPair(const MemoryAccess& earlier, const MemoryAccess& later);

class Accesses {
 public:
  Accesses(const Order& order, const Memory& memory, Pairs& pairs)
      : order_(order), memory_(memory), pairs_(pairs) {}

  // Pairs newly issued work with each unordered work that it races with, or whose lock it writes.
  void Add(const WorkPtr& work);

  // The unfinished work, issued before `before`, that writes what `waiter` polls.
  std::vector<WorkPtr> WritersFor(const Work& waiter, WorkId before);
  // The same for newly issued work, in less time. Of the writers that happen before it, it may
  // leave out all but one memset and one other.
  std::vector<WorkPtr> WritersForNewest(const Work& waiter);

  // Work that uses the allocation and does not happen before the newest entry of `stream`, or null.
  // Suppressions go by its name, so the choice among several is fixed: the earliest launch at the
  // lowest address, or with no launch the earliest copy or memset.
  WorkPtr UnorderedUser(const Allocated& allocation, StreamId stream);

  const EvictedWork& evicted() const { return evicted_; }

 private:
  // Moves to the index that end of the chain which does not happen before the newest entry of
  // `stream`.
  void IndexChain(StreamId stream);
  // Adds to the chain, and keeps that within its limits.
  void Append(const WorkPtr& work);
  void Index(const WorkPtr& work);
  // Drops finished work from the index, and evicts unfinished work if too much is left.
  void Sweep();
  // As AccessIndex::ForEachOverlap, for the users that do not happen before the newest entry of
  // `stream`.
  void ForEachUnordered(const MemoryAccess& access, StreamId stream, const auto& matters,
                        const auto& visit);
  // Calls `visit` once with each unfinished work that writes what `waiter` polls.
  void ForEachWriter(const Work& waiter, const auto& visit, const auto& pass_over);
  void Compare(const WorkPtr& work);
  // Drops from the index what newly issued work repeats, happens after, and can stand for.
  void DropSuperseded(const Work& work);
  void AddConflict(const WorkPtr& first, const MemoryAccess& first_access, const WorkPtr& second,
                   const MemoryAccess& second_access);
  bool CopiesHostMemory(const Work& work) const;

  const Order& order_;
  const Memory& memory_;
  Pairs& pairs_;
  AccessIndex<WorkPtr> index_;
  Crowds crowds_{index_, order_};
  // Work that is not indexed. Each happens after the one before it.
  std::deque<WorkPtr> chain_;
  // The new nodes of graphs since the chain was last emptied for them.
  size_t nodes_in_chain_ = 0;
  // All indexed work that may be unfinished is at or before these positions, or else happens before
  // some work in the chain.
  Frontier indexed_;
  size_t added_since_sweep_ = 0;
  size_t compared_since_sweep_ = 0;
  size_t kept_by_sweep_ = 0;
  uint64_t completions_at_sweep_ = 0;
  EvictedWork evicted_{order_};
};

}  // namespace replaycheck::model
