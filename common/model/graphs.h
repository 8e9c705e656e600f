// Executable graphs, and the nodes in them that poll what an unordered sibling writes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/model/memory.h"
#include "common/model/work.h"

namespace replaycheck::model {

class Graph {
 public:
  struct SiblingWait {
    uint32_t waiter = 0;
    uint32_t writer = 0;
    Meeting meeting;
  };

  struct Summary {
    std::map<KernelId, uint64_t> launches;
    bool waits = false;
    // Its edges, if it has branches that can overlap; zero for a chain.
    uint64_t branch_edges = 0;
    // Only those in which ncu, going through the nodes in order, meets the waiter first.
    std::vector<SiblingWait> sibling_waits;
  };

  explicit Graph(std::string hidden = "") : hidden_(std::move(hidden)) {}

  void Set(const GraphNodeSeen& event, bool waits);
  const Summary& Summarise(const Memory& memory);

  const std::string& hidden() const { return hidden_; }
  std::shared_ptr<const std::vector<Work>> nodes() const { return nodes_; }
  uint32_t TraceId(uint32_t node) const { return links_[node].trace_id; }

 private:
  struct Links {
    uint32_t trace_id = 0;
    std::vector<uint32_t> after;
  };

  void FindSiblings(uint32_t waiter, const Memory& memory, Summary& summary) const;

  std::string hidden_;
  std::shared_ptr<std::vector<Work>> nodes_ = std::make_shared<std::vector<Work>>();
  std::vector<Links> links_;
  std::optional<Summary> summary_;
};

}  // namespace replaycheck::model
