#include "common/model/accesses.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

constexpr size_t kMaxAddresses = 16'384;
constexpr size_t kMaxUsesOfAddress = 8;
// More than the driver queues for one stream.
constexpr size_t kMaxDeferred = 2048;
constexpr size_t kMaxTransfers = 128;
constexpr size_t kMaxAddressesInCopy = 64;

// Volatile and atomic accesses are meant to race.
bool Plain(const Touch& touch) {
  return !touch.Has(kStrong | kAtomic | kPolls | kGuessed | kStrided);
}

}  // namespace

bool Accesses::FollowsAllOthers(StreamId stream) {
  if (stream == follows_indexed_) return true;
  std::erase_if(indexed_, [&](Position last) { return order_.Complete(last); });
  const bool follows =
      std::ranges::all_of(indexed_, [&](Position last) { return order_.Precedes(last, stream); });
  if (follows) follows_indexed_ = stream;
  return follows;
}

void Accesses::IndexDeferred(StreamId unless_before) {
  auto first = deferred_.end();
  while (first != deferred_.begin() && !order_.Complete(first[-1]->position) &&
         !order_.Precedes(first[-1]->position, unless_before))
    --first;
  // Deferred work had nothing to conflict with, and the order has moved on since.
  std::for_each(first, deferred_.end(),
                [&](const WorkPtr& work) { Index(work, /*compare=*/false); });
  deferred_.erase(first, deferred_.end());
}

void Accesses::Add(const WorkPtr& work) {
  if (work->touches.empty()) return;
  const StreamId stream = work->position.stream;
  if (!deferred_.empty() && deferred_.back()->position.stream != stream) IndexDeferred(stream);
  if (!FollowsAllOthers(stream)) return Index(work, /*compare=*/true);
  if (deferred_.size() == kMaxDeferred) deferred_.pop_front();
  deferred_.push_back(work);
}

void Accesses::Index(const WorkPtr& work, bool compare) {
  follows_indexed_ = {};
  newest_ = std::max(newest_, Number(work->id));
  const auto last = std::ranges::find(indexed_, work->position.stream, &Position::stream);
  if (last == indexed_.end()) {
    indexed_.push_back(work->position);
  } else {
    last->index = std::max(last->index, work->position.index);
  }
  while (!transfers_.empty() && (transfers_.size() > kMaxTransfers ||
                                 order_.Complete(transfers_.front().work->position))) {
    transfers_.pop_front();
  }
  if (kernels_.size() > kMaxAddresses) {
    // What was issued this long ago has left the driver's queues.

    absl::erase_if(kernels_, [&](const auto& entry) {
      return newest_ > Number(entry.second.back().work->id) + (kMaxAddresses / kMaxTouches);
    });
  }
  for (const Touch& touch : work->touches) {
    if (!touch.Has(kReads | kWrites)) continue;
    if (work->kind == WorkKind::kKernel) {
      if (compare) CompareKernel(work, touch);
      AddKernel(work, touch);
    } else if (!work->waits) {
      if (compare) CompareTransfer(work, touch);
      transfers_.push_back({.work = work, .touch = touch});
    }
  }
}

void Accesses::CompareKernel(const WorkPtr& work, const Touch& touch) {
  for (const Use& transfer : transfers_) {
    if (transfer.touch.Covers(touch.address)) Compare(transfer, work, touch);
  }
  if (const auto found = kernels_.find(touch.address); found != kernels_.end()) {
    for (const Use& use : found->second) Compare(use, work, touch);
  }
}

void Accesses::AddKernel(const WorkPtr& work, const Touch& touch) {
  auto& uses = kernels_[touch.address];
  auto* twin = std::ranges::find_if(uses, [&](const Use& use) {
    return use.work->position.stream == work->position.stream && use.touch.uses == touch.uses;
  });
  if (twin != uses.end()) {
    // Deferred work can come after newer work.
    if (twin->work->id > work->id) return;
    uses.erase(twin);
  }
  if (uses.size() == kMaxUsesOfAddress) uses.erase(uses.begin());
  uses.push_back({.work = work, .touch = touch});
}

void Accesses::CompareTransfer(const WorkPtr& work, const Touch& touch) {
  size_t left = kMaxAddressesInCopy;
  for (auto at = kernels_.lower_bound(touch.address);
       at != kernels_.end() && touch.Covers(at->first) && left > 0; ++at, --left) {
    for (const Use& use : at->second) Compare(use, work, touch);
  }
}

void Accesses::Compare(const Use& earlier, const WorkPtr& work, const Touch& touch) {
  const Work& other = *earlier.work;
  if (other.position.stream == work->position.stream || other.gated || work->gated ||
      !Plain(earlier.touch) || !Plain(touch) ||
      (!earlier.touch.Has(kWrites) && !touch.Has(kWrites)) ||
      order_.Precedes(other.position, work->position.stream)) {
    return;
  }
  const Touch& kernel_side = work->kind == WorkKind::kKernel ? touch : earlier.touch;
  pairs_.Add({.kind = PairKind::kConflict,
              .first = earlier.work,
              .second = work,
              .first_touch = earlier.touch,
              .place = memory_.PlaceOf(kernel_side.address, kernel_side.size),
              .second_writes = touch.Has(kWrites),
              .host_copy = CopiesHostMemory(other) || CopiesHostMemory(*work)});
}

bool Accesses::CopiesHostMemory(const Work& work) const {
  return work.kind == WorkKind::kCopy && std::ranges::any_of(work.touches, [&](const Touch& touch) {
           const MemoryKind kind = memory_.KindOf(touch.address);
           return OnHost(kind) || kind == MemoryKind::kUnknown;
         });
}

WorkPtr Accesses::UnorderedUser(const Allocated& allocation, StreamId stream) {
  IndexDeferred(stream);
  const auto unordered = [&](const Use& use) {
    return use.touch.address - allocation.address < allocation.size && Plain(use.touch) &&
           !order_.Precedes(use.work->position, stream);
  };
  for (auto at = kernels_.lower_bound(allocation.address);
       at != kernels_.end() && at->first - allocation.address < allocation.size; ++at) {
    if (const auto* use = std::ranges::find_if(at->second, unordered); use != at->second.end())
      return use->work;
  }
  const auto transfer = std::ranges::find_if(transfers_, unordered);
  return transfer == transfers_.end() ? nullptr : transfer->work;
}

std::vector<WorkPtr> Accesses::WritersFor(const Work& waiter) {
  bool own_locks = true;
  ForEachPart(waiter, [&](const Work& part) {
    for (const Touch& poll : part.touches) own_locks = own_locks && !poll.PollsOthers();
  });
  IndexDeferred(own_locks ? waiter.position.stream : StreamId{});
  std::vector<WorkPtr> writers;
  const auto consider = [&](const Use& use, const Touch& poll) {
    if (use.touch.Has(kWrites) && use.touch.Overlaps(poll) &&
        !order_.Complete(use.work->position) &&
        std::ranges::find(writers, use.work) == writers.end()) {
      writers.push_back(use.work);
    }
  };
  ForEachPart(waiter, [&](const Work& part) {
    for (const Touch& poll : part.touches) {
      if (!poll.Has(kPolls)) continue;
      for (const Use& transfer : transfers_) consider(transfer, poll);
      for (auto at = kernels_.lower_bound(poll.address - kNearBytes);
           at != kernels_.end() && at->first < poll.address + poll.Reach(); ++at) {
        for (const Use& use : at->second) consider(use, poll);
      }
    }
  });
  return writers;
}

}  // namespace replaycheck::model
