// An executable graph, and the hazards between its own nodes.
//
// ncu runs the nodes one at a time, in the order of their numbers. That matters only for siblings:
// two nodes with no path of edges between them. Summarise finds the siblings that race, and those
// of which the first polls a word that the second writes. The summary is kept until a node changes,
// so a graph that is launched many times is analysed once.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/model/memory.h"
#include "common/model/node_order.h"
#include "common/model/work.h"

namespace replaycheck::model {

class Graph {
 public:
  // Two nodes that nothing orders. The first polls what the second may write, or the two race.
  struct Siblings {
    uint32_t first = 0;
    uint32_t second = 0;
    MemoryAccess first_access;
    MemoryAccess second_access;
    Aliasing aliasing = Aliasing::kExact;
    // A node that ncu runs before `first`, other than a memset, writes the polled memory too.
    bool written_before = false;
  };

  // What a launch of the whole graph does.
  struct Summary {
    std::map<KernelId, uint64_t> launches;
    bool waits = false;
    WaitLimit limit = WaitLimit::kNone;
    WorkFlags flags = 0;
    code::Risks risks;
    std::shared_ptr<const std::vector<MemoryAccess>> accesses;
    // The number of edges if the graph has branches that can overlap; zero if it is a single chain.
    uint64_t branch_edges = 0;
    std::vector<Siblings> waits_for_siblings;
    std::vector<Siblings> races;
    GraphGap gap = GraphGap::kNone;
  };

  explicit Graph(GraphSeen seen = {.gap = GraphGap::kInstantiationNotSeen})
      : seen_(std::move(seen)) {}

  // Adds or replaces a node. `waits` and `limit` are as in Work.
  void Set(const GraphNodeSeen& event, bool waits, WaitLimit limit);
  const Summary& Summarise(const Memory& memory);

  bool summarised() const { return summary_.has_value(); }
  const GraphSeen& seen() const { return seen_; }
  std::shared_ptr<const SharedList<Work>> nodes() const { return nodes_; }
  uint32_t TraceId(uint32_t node) const { return links_[node].trace_id; }

 private:
  struct Links {
    uint32_t trace_id = 0;
    std::vector<uint32_t> after;
    std::vector<uint32_t> after_start_only;
  };

  // Happens-before among the nodes; unset if the graph has too many branches. With `to_the_end`, a
  // programmatic or launch-order edge says only that the earlier node has started. Without it, such
  // an edge counts like any other.
  std::optional<NodeOrder> OrderNodes(bool to_the_end) const;
  void FindSharedAccesses(const NodeOrder& order, const Memory& memory, Summary& summary) const;
  void FindLaterWriter(uint32_t waiter, const NodeOrder& order, const Memory& memory,
                       Summary& summary) const;

  GraphSeen seen_;
  std::shared_ptr<SharedList<Work>> nodes_ = std::make_shared<SharedList<Work>>();
  std::vector<Links> links_;
  std::optional<Summary> summary_;
};

}  // namespace replaycheck::model
