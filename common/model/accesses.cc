#include "common/model/accesses.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

constexpr size_t kMaxAddresses = 16'384;
constexpr size_t kMaxUsesOfAddress = 8;
constexpr size_t kMaxTransfers = 128;
constexpr size_t kMaxAddressesInCopy = 64;

// Volatile and atomic accesses are meant to race.
bool Plain(const Touch& touch) {
  return !touch.Has(kStrong | kAtomic | kPolls | kGuessed | kStrided);
}

}  // namespace

void Accesses::Add(const WorkPtr& work) {
  while (!transfers_.empty() && (transfers_.size() > kMaxTransfers ||
                                 order_.Complete(transfers_.front().work->position))) {
    transfers_.pop_front();
  }
  if (kernels_.size() > kMaxAddresses) {
    // What was issued this long ago has left the driver's queues.
    const uint64_t newest = Number(work->id);
    absl::erase_if(kernels_, [&](const auto& entry) {
      return newest - Number(entry.second.back().work->id) > kMaxAddresses / kMaxTouches;
    });
  }
  for (const Touch& touch : work->touches) {
    if (!touch.Has(kReads | kWrites)) continue;
    if (work->kind == WorkKind::kKernel) {
      AddKernel(work, touch);
    } else if (!work->waits) {
      AddTransfer(work, touch);
    }
  }
}

void Accesses::AddKernel(const WorkPtr& work, const Touch& touch) {
  for (const Use& transfer : transfers_) {
    if (transfer.touch.Covers(touch.address)) Compare(transfer, work, touch);
  }
  auto& uses = kernels_[touch.address];
  for (const Use& use : uses) Compare(use, work, touch);
  uses.erase(std::remove_if(uses.begin(), uses.end(),
                            [&](const Use& use) {
                              return use.work->position.stream == work->position.stream &&
                                     use.touch.uses == touch.uses;
                            }),
             uses.end());
  if (uses.size() == kMaxUsesOfAddress) uses.erase(uses.begin());
  uses.push_back({.work = work, .touch = touch});
}

void Accesses::AddTransfer(const WorkPtr& work, const Touch& touch) {
  size_t left = kMaxAddressesInCopy;
  for (auto at = kernels_.lower_bound(touch.address);
       at != kernels_.end() && touch.Covers(at->first) && left > 0; ++at, --left) {
    for (const Use& use : at->second) Compare(use, work, touch);
  }
  transfers_.push_back({.work = work, .touch = touch});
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

std::vector<WorkPtr> Accesses::WritersFor(const Work& waiter) const {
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
