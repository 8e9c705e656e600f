#include "common/model/nvtx.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

// Both are for a program that never closes its ranges. Each CUDA call visits at most kMaxDepth
// ranges of each kind, so that calls do not get ever slower.
constexpr size_t kMaxDepth = 64;
// Past this many open ranges the oldest are dropped, so that memory stays bounded.
constexpr size_t kMaxOpen = 4096;

}  // namespace

std::shared_ptr<const NvtxRange> Nvtx::Innermost(ThreadId thread) const {
  if (const auto stack = stacks_.find(thread); stack != stacks_.end()) return stack->second.back();
  return started_.empty() ? nullptr : started_.rbegin()->second;
}

void Nvtx::On(const RangeOpened& event) {
  ++opened_;
  const bool push = event.id == RangeId{};
  NvtxRange range{.name = {.domain = event.domain, .name = event.name, .push_pop = push}};
  if (auto parent = Innermost(event.thread); push && parent && parent->depth < kMaxDepth) {
    range.depth = parent->depth + 1;
    range.parent = std::move(parent);
  }
  auto shared = std::make_shared<const NvtxRange>(std::move(range));
  if (push) {
    auto& stack = stacks_[event.thread];
    if (stack.size() == kMaxOpen) {
      stack.erase(stack.begin(), stack.begin() + (kMaxOpen / 2));
      overflowed_ = true;
    }
    stack.push_back(std::move(shared));
  } else {
    if (started_.size() == kMaxOpen) started_.erase(started_.begin());
    started_[event.id] = std::move(shared);
  }
}

void Nvtx::On(const RangeClosed& event) {
  if (event.id != RangeId{}) {
    started_.erase(event.id);
    return;
  }
  const auto found = stacks_.find(event.thread);
  if (found == stacks_.end()) return PoppedNothing(event);
  auto& stack = found->second;
  const auto top = std::find_if(stack.rbegin(), stack.rend(), [&](const auto& range) {
    return range->name.domain == event.domain;
  });
  if (top == stack.rend()) return PoppedNothing(event);
  stack.erase(std::next(top).base());
  if (stack.empty()) stacks_.erase(found);
}

void Nvtx::PoppedNothing(const RangeClosed& event) {
  if (overflowed_) return;
  const NvtxRange* elsewhere = nullptr;
  ThreadId owner{};
  for (const auto& [thread, stack] : stacks_) {
    if (stack.back()->name.domain != event.domain || thread < owner) continue;
    elsewhere = stack.back().get();
    owner = thread;
  }
  faults_.Add(elsewhere == nullptr
                  ? Fault{.kind = FaultKind::kPopWithoutPush}
                  : Fault{.kind = FaultKind::kPopOnOtherThread, .range = elsewhere->name.name});
}

std::set<NvtxName> Nvtx::Open() const {
  std::set<NvtxName> names;
  for (const auto& [thread, stack] : stacks_) {
    for (const auto& range : stack) names.insert(range->name);
  }
  for (const auto& [id, range] : started_) names.insert(range->name);
  return names;
}

std::shared_ptr<const NvtxRange> Nvtx::Call(ThreadId thread, Time time) {
  if (started_.empty() && stacks_.empty()) return nullptr;
  size_t left = kMaxDepth;
  for (auto range = started_.rbegin(); range != started_.rend() && left > 0; ++range, --left) {
    range->second->last_call = time;
  }
  if (const auto stack = stacks_.find(thread); stack != stacks_.end()) {
    left = kMaxDepth;
    for (auto range = stack->second.rbegin(); range != stack->second.rend() && left > 0;
         ++range, --left) {
      (*range)->last_call = time;
    }
  }
  return Innermost(thread);
}

}  // namespace replaycheck::model
