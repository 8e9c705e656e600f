#include "common/model/accesses.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace replaycheck::model {
namespace {

// The chain keeps every launch in memory, while the index keeps only the latest launch for each
// access. So a chain of this length moves its oldest work to the index. No race is missed by that.
constexpr size_t kLongestChain = 2048;
// Likewise for the nodes that launches of changed graphs keep alive, at about 400 bytes each.
constexpr size_t kMostNodesInChain = 32'768;
// Bounds memory: an entry and its work take up to 500 bytes. Past this, the older half is evicted.
constexpr size_t kMaxIndexed = 131'072;
// Sweeping out finished work costs a pass over the index, so it waits for this many new entries.
constexpr size_t kFewestBetweenSweeps = 1024;
// Finished work also slows each comparison. So a sweep is due, too, after more comparisons than the
// index has entries, and more than this.
constexpr size_t kFewestComparedBetweenSweeps = 64;
// The most pairs that one piece of work can make, as a single copy can span the buffers of any
// number of launches. Past this, the work counts as not fully compared, which leaves it `unknown`.
constexpr size_t kMaxPairsOfWork = 4096;

// An ordinary load or store of known bytes, as opposed to one that is made for synchronisation, a
// guess, or a range with gaps.
bool IsPlain(const MemoryAccess& access) {
  return access.Has(kReads | kWrites) &&
         !access.Has(kStrong | kAtomic | kPolls | kGuessed | kStrided);
}

// The bytes that the access is sure to cover. Of an array that may be used only in part, that is
// its first byte.
MemoryAccess SurePart(const MemoryAccess& access) {
  const bool whole = access.Exact() || (access.Has(kIndexed) && access.Has(kDense));
  return {.address = access.address, .size = whole ? access.size : 1};
}

// Whether `access` writes a word that `earlier` polls as a lock of its own, so that `earlier` may
// have to wait for it. Other kinds of wait are paired by LaterWriters, and stalls by obligations.
bool WritesLockOf(const Work& earlier, const MemoryAccess& earlier_access,
                  const MemoryAccess& access) {
  return access.Has(kWrites) && earlier_access.Has(kPolls) &&
         earlier.risks.wait == code::WaitRisk::kOwnLock && !earlier.probed.stalled &&
         !earlier.NeedsNoLaterWork();
}

}  // namespace

bool Conflict(const MemoryAccess& one, const MemoryAccess& other) {
  return IsPlain(one) && IsPlain(other) && (one.Has(kWrites) || other.Has(kWrites)) &&
         SurePart(one).Overlaps(SurePart(other));
}

bool CouldPair(const MemoryAccess& earlier, const MemoryAccess& later) {
  return Conflict(earlier, later) || (earlier.Has(kPolls) && later.Has(kWrites));
}

void Accesses::IndexChain(StreamId stream) {
  auto first = chain_.end();
  while (first != chain_.begin() && !order_.Complete(first[-1]->position) &&
         !order_.Precedes(first[-1]->position, stream))
    --first;
  std::for_each(first, chain_.end(), [&](const WorkPtr& work) { Index(work); });
  chain_.erase(first, chain_.end());
}

void Accesses::Add(const WorkPtr& work) {
  if (work->AllAccesses().empty()) return;
  evicted_.Check(work);
  const StreamId stream = work->position.stream;
  if (!chain_.empty() && chain_.back()->position.stream != stream) IndexChain(stream);
  // The new work stands for whatever happens before it, as it goes into the chain or the index.
  const bool follows_all_indexed =
      indexed_.DropWhile([&](StreamPosition last) { return order_.Precedes(last, stream); });
  if (!follows_all_indexed) {
    if (++compared_since_sweep_ > std::max(kFewestComparedBetweenSweeps, index_.size())) Sweep();
    Compare(work);
    DropSuperseded(*work);
  }
  Append(work);
}

void Accesses::Append(const WorkPtr& work) {
  if (work->has_new_nodes) nodes_in_chain_ += work->nodes->size();
  const bool too_many_nodes = nodes_in_chain_ > kMostNodesInChain;
  if (too_many_nodes) nodes_in_chain_ = 0;
  // One at a time, so that the next work gets its memory straight from the allocator's cache.
  if (!chain_.empty() && order_.Complete(chain_.front()->position)) chain_.pop_front();
  for (; chain_.size() >= (too_many_nodes ? 1 : kLongestChain); chain_.pop_front()) {
    if (!order_.Complete(chain_.front()->position)) Index(chain_.front());
  }
  chain_.push_back(work);
}

void Accesses::DropSuperseded(const Work& work) {
  if (work.gated || work.waits) return;
  for (const MemoryAccess& access : work.AllAccesses()) {
    index_.DropRepeats(access, [&](const WorkPtr& earlier) {
      return order_.Complete(earlier->position) ||
             (earlier->kind == work.kind && earlier->kernel == work.kernel &&
              earlier->thread == work.thread &&
              order_.Precedes(earlier->position, work.position.stream));
    });
  }
}

void Accesses::Index(const WorkPtr& work) {
  indexed_.Add(work->position);
  for (const MemoryAccess& access : work->AllAccesses()) {
    WorkPtr& user = index_.At(work->position.stream, access);
    if (!user) ++added_since_sweep_;
    // Work that comes from the chain can be older than what the index holds already.
    if (!user || user->id < work->id) user = work;
    crowds_.Indexed(access, *work);
  }
  if (added_since_sweep_ > std::max(kFewestBetweenSweeps, kept_by_sweep_)) Sweep();
}

void Accesses::Sweep() {
  const size_t before = index_.size();
  // Work is not complete when it is indexed, so there is none to find without a sync.
  if (std::exchange(completions_at_sweep_, order_.completions()) != order_.completions())
    index_.EraseIf([&](const WorkPtr& work) { return order_.Complete(work->position); });
  // It takes a pass over their entries to make them again.
  if (index_.size() != before || crowds_.size() > index_.size()) crowds_.Clear();
  if (index_.size() > kMaxIndexed) {
    std::vector<WorkId> kept;
    index_.ForEachUser([&](const WorkPtr& work) { kept.push_back(work->id); });
    const auto middle = kept.begin() + (kept.size() / 2);
    std::ranges::nth_element(kept, middle);
    index_.EraseIf([&](const WorkPtr& work) {
      // Work whose times have arrived has ended, so it cannot race with anything issued from now
      // on.
      if (work->id < *middle && !work->ran) evicted_.Add(*work);
      return work->id < *middle;
    });
  }
  added_since_sweep_ = 0;
  compared_since_sweep_ = 0;
  kept_by_sweep_ = index_.size();
}

void Accesses::ForEachUnordered(const MemoryAccess& access, StreamId stream, const auto& matters,
                                const auto& visit) {
  index_.ForEachOverlap(
      access, matters,
      [&](const WorkPtr& user, const MemoryAccess& use) {
        if (!order_.Precedes(user->position, stream)) visit(user, use);
      },
      [&](const EntryRun& run) { return crowds_.PrecedingUpTo(run, stream); });
}

void Accesses::Compare(const WorkPtr& work) {
  size_t pairs = 0;
  std::vector<const Work*> locks;
  for (const MemoryAccess& access : work->AllAccesses()) {
    const auto matters = [&](const MemoryAccess& earlier) { return CouldPair(earlier, access); };
    ForEachUnordered(access, work->position.stream, matters,
                     [&](const WorkPtr& earlier, const MemoryAccess& earlier_access) {
                       const bool writes_lock = WritesLockOf(*earlier, earlier_access, access);
                       if (!writes_lock && !Conflict(earlier_access, access)) return;
                       if (++pairs > kMaxPairsOfWork) return;
                       if (!writes_lock) return AddConflict(earlier, earlier_access, work, access);
                       if (std::ranges::count(locks, earlier.get()) != 0) return;
                       locks.push_back(earlier.get());
                       pairs_.AddWait(earlier, work, MatchPolls(*earlier, *work, memory_), memory_);
                     });
  }
  if (pairs > kMaxPairsOfWork) evicted_.NoteUncompared(work);
}

void Accesses::AddConflict(const WorkPtr& first, const MemoryAccess& first_access,
                           const WorkPtr& second, const MemoryAccess& second_access) {
  // Two copies do not race on pageable memory, which is in no known allocation: the driver reads
  // such a source, or writes such a destination, before the call returns.
  if (!IsLaunch(first->kind) && !IsLaunch(second->kind) &&
      memory_.Find(first_access.address) == nullptr)
    return;
  Pair pair = Pair::Racing(first, first_access, second, second_access, memory_);
  pair.host_copy = CopiesHostMemory(*first) || CopiesHostMemory(*second);
  pairs_.Add(std::move(pair));
}

bool Accesses::CopiesHostMemory(const Work& work) const {
  return work.kind == WorkKind::kCopy &&
         std::ranges::any_of(work.accesses, [&](const MemoryAccess& access) {
           const MemoryKind kind = memory_.KindOf(access.address);
           return OnHost(kind) || kind == MemoryKind::kUnknown;
         });
}

WorkPtr Accesses::UnorderedUser(const Allocated& allocation, StreamId stream) {
  IndexChain(stream);
  WorkPtr found;
  std::tuple<bool, Address, WorkId> rank_of_found;
  // To free memory disturbs its readers as a write would.
  const MemoryAccess whole{.address = allocation.address, .size = allocation.size, .uses = kWrites};
  const auto uses_allocation = [&](const MemoryAccess& access) {
    return whole.Covers(access.address) && IsPlain(access);
  };
  ForEachUnordered(whole, stream, uses_allocation,
                   [&](const WorkPtr& user, const MemoryAccess& use) {
                     // Graph launches are passed over, as the graph's own nodes may have allocated
                     // the memory.
                     if (user->nodes) return;
                     const bool is_launch = IsLaunch(user->kind);
                     const std::tuple rank(!is_launch, is_launch ? use.address : 0, user->id);
                     if (found && rank >= rank_of_found) return;
                     found = user;
                     rank_of_found = rank;
                   });
  return found;
}

void Accesses::ForEachWriter(const Work& waiter, const auto& visit, const auto& pass_over) {
  IndexChain(StreamId{});
  absl::flat_hash_set<WorkId> visited;
  const auto writes = [](const MemoryAccess& access) { return access.Has(kWrites); };
  std::vector<std::pair<StreamId, MemoryAccess>> finished;
  const auto visit_once = [&](const WorkPtr& user, const MemoryAccess& write) {
    if (order_.Complete(user->position)) {
      finished.emplace_back(user->position.stream, write);
    } else if (user->id != waiter.id && visited.insert(user->id).second) {
      visit(user);
    }
  };
  for (const MemoryAccess& poll : waiter.AllAccesses()) {
    if (poll.Has(kPolls)) index_.ForEachOverlap(poll, writes, visit_once, pass_over);
  }
  // The oldest writers come first, so each later search would go through these again.
  for (const auto& [stream, write] : finished) index_.Erase(stream, write);
}

std::vector<WorkPtr> Accesses::WritersFor(const Work& waiter, WorkId before) {
  std::vector<WorkPtr> writers;
  const auto add_if_earlier = [&](const WorkPtr& writer) {
    if (writer->id < before) writers.push_back(writer);
  };
  ForEachWriter(waiter, add_if_earlier, PassOverNone);
  return writers;
}

std::vector<WorkPtr> Accesses::WritersForNewest(const Work& waiter) {
  std::vector<WorkPtr> writers;
  Sought sought{.memset = true, .other = true};
  const auto add = [&](const WorkPtr& writer) {
    if (writer->id > waiter.id) return;
    (writer->kind == WorkKind::kMemset ? sought.memset : sought.other) = false;
    writers.push_back(writer);
  };
  ForEachWriter(waiter, add, [&](const EntryRun& run) {
    return crowds_.PrecedingUpTo(run, waiter.position.stream, sought);
  });
  return writers;
}

}  // namespace replaycheck::model
