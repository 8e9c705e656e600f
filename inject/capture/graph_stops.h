// Makes a graph pause before and after one of its kernels, so that memory can be read there.
//
// An executable graph cannot be given new nodes. So each kernel that may be wanted gets its stops
// as the graph is instantiated:
//
//   its dependencies -> stop -> event -> the kernel -> event -> stop -> what depends on it
//
// They are added to the program's graph on entry to that call, and removed at its exit. An update
// needs the same topology, and so gets them too. A stop is a host node, which returns at once
// unless it has been given an errand. The program's own nodes and edges stay as they are.
#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "inject/capture/stop.h"
#include "inject/kernels/graph_reader.h"

namespace replaycheck::inject {

// Never freed, as a graph that has been destroyed can still be running.
struct NodeStops {
  explicit NodeStops(const std::atomic<uint64_t>& progress) : before(progress), after(progress) {}

  Stop before;
  Stop after;
  CUevent start = nullptr;
  CUevent end = nullptr;
  // Read while the node exists, as the program may destroy its graph once that is instantiated.
  std::vector<CUlaunchAttribute> attributes;
};

// By the index of the kernel's node.
using StopsOfGraph = std::map<uint32_t, NodeStops*>;

// For each node: whether every other node comes before or after it.
std::vector<bool> OrderedWithAllOthers(const GraphContents& graph);

// Fails, with the reason why none of its kernels can be saved, if the graph cannot take stops.
absl::Status CanTakeStops(const GraphContents& graph);

// The nodes that the library has added to a graph of the program, for as long as it lives.
class AddedNodes {
 public:
  AddedNodes(const Driver& driver, CUgraph source) : driver_(driver), source_(source) {}
  AddedNodes(const AddedNodes&) = delete;
  AddedNodes& operator=(const AddedNodes&) = delete;
  ~AddedNodes();

  // `graph` is what the source has without them. False if the driver refuses any part.
  bool AddStops(const GraphContents& graph, const StopsOfGraph& stops);

 private:
  CUgraphNode AddStop(Stop& stop, std::span<const CUgraphNode> after);
  CUgraphNode AddRecord(CUevent& event, CUgraphNode after);
  void AddEdge(CUgraphNode from, CUgraphNode to);

  const Driver& driver_;
  CUgraph source_;
  std::vector<CUgraphNode> added_;
  // Once it is set, nothing more is added.
  bool refused_ = false;
};

}  // namespace replaycheck::inject
