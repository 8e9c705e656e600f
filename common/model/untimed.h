// The work that awaits its times from CUPTI, by its call and, in a graph, by its node.
//
// It keeps no work alive, as times are of use only for work that something else still refers to.
#pragma once

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/model/id_map.h"
#include "common/model/link.h"
#include "common/model/work.h"

namespace replaycheck::model {

class UntimedWork {
 public:
  // `node` is zero for the work of the call as a whole. The work must stay where it is.
  void Add(CallId call, uint32_t node, Work& work) {
    if (size() >= sweep_at_) Sweep();
    Entry& entry = node == 0 ? calls_[call] : nodes_[{call, node}];
    entry.work = &work;
    entry.link.Join(work.untimed_entry);
  }

  // Null if no such work was added, or if it is gone.
  Work* Find(CallId call, uint32_t node) const {
    if (node == 0) {
      const Entry* entry = calls_.Find(call);
      return entry == nullptr ? nullptr : entry->UnlessGone();
    }
    const auto found = nodes_.find(std::pair(call, node));
    return found == nodes_.end() ? nullptr : found->second.UnlessGone();
  }

 private:
  // A sweep costs a pass over the tables, so it waits until they have doubled, and have this size.
  static constexpr size_t kFirstSweep = 512;

  struct Entry {
    Work* work = nullptr;
    Link link;

    Work* UnlessGone() const { return link.joined() ? work : nullptr; }
  };

  size_t size() const { return calls_.size() + nodes_.size(); }

  void Sweep() {
    calls_.EraseIf([](CallId /*call*/, const Entry& entry) { return !entry.link.joined(); });
    absl::erase_if(nodes_, [](const auto& entry) { return !entry.second.link.joined(); });
    sweep_at_ = std::max(kFirstSweep, 2 * size());
  }

  IdMap<CallId, Entry> calls_;
  absl::flat_hash_map<std::pair<CallId, uint32_t>, Entry> nodes_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace replaycheck::model
