// The work that awaits its times from CUPTI, by its call and, in a graph, by its node.
//
// It keeps no work alive, as times are of use only for work that something else still refers to.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/model/id_map.h"
#include "common/model/work.h"

namespace replaycheck::model {

class UntimedWork {
 public:
  // `node` is zero for the work of the call as a whole.
  void Add(CallId call, uint32_t node, const WorkPtr& work) {
    if (size() >= sweep_at_) Sweep();
    (node == 0 ? calls_[call] : nodes_[{call, node}]) = work;
  }

  // Null if no such work was added, or if it is gone.
  WorkPtr Find(CallId call, uint32_t node) const {
    if (node == 0) {
      const LocalWeakPtr<Work>* work = calls_.Find(call);
      return work == nullptr ? nullptr : work->lock();
    }
    const auto found = nodes_.find(std::pair(call, node));
    return found == nodes_.end() ? nullptr : found->second.lock();
  }

 private:
  // A sweep costs a pass over the tables, so it waits until they have doubled, and have this size.
  static constexpr size_t kFirstSweep = 512;

  size_t size() const { return calls_.size() + nodes_.size(); }

  void Sweep() {
    calls_.EraseIf([](CallId /*call*/, const LocalWeakPtr<Work>& work) { return work.expired(); });
    absl::erase_if(nodes_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = std::max(kFirstSweep, 2 * size());
  }

  IdMap<CallId, LocalWeakPtr<Work>> calls_;
  absl::flat_hash_map<std::pair<CallId, uint32_t>, LocalWeakPtr<Work>> nodes_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace replaycheck::model
