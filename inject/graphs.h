// Executable graphs: their nodes and edges as instantiated, kept up to date and journalled.
#pragma once

#include <cuda.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/code/binding.h"
#include "common/journal/writer.h"
#include "inject/allocations.h"
#include "inject/driver.h"
#include "inject/kernels.h"
#include "inject/probe/sampler.h"

namespace replaycheck::inject {

struct GraphNode {
  GraphNodeSeen event;
  Kernel* kernel = nullptr;
  std::string arguments;
};

// CUDA does not let two threads use one executable graph at once, so this has no lock.
struct Graph {
  GraphId id{};
  std::string hidden;
  std::vector<GraphNode> nodes;
  // Updates name a node by its handle in the graph that was instantiated.
  absl::flat_hash_map<CUgraphNode, uint32_t> index_of;
  // The nodes that wait, block or make a strong store.
  std::vector<uint32_t> communicating;
  uint64_t kernels = 0;
  std::atomic<uint32_t> sites_taken{0};
  // The journal has it as it is now. A graph that is never launched takes no space there.
  bool published = false;
  // Outlives the graph, for the probe.
  std::shared_ptr<Sampler> sampler = std::make_shared<Sampler>();
};

// The arguments of a launch, in either of the driver's two forms.
code::Binding BindingOf(const Kernel& kernel, void** arguments, void** extra);

class Graphs {
 public:
  // Gives the number by which the event source reports a node's times; zero if it has none.
  using TraceIds = std::function<uint32_t(CUgraphNode)>;

  Graphs(const Driver& driver, journal::Writer& journal, Kernels& kernels, Allocations& allocations)
      : driver_(driver), journal_(journal), kernels_(kernels), allocations_(allocations) {}
  void UseTraceIds(TraceIds trace_ids) { trace_ids_ = std::move(trace_ids); }

  // Gives the node that `stream` has just captured the site of its call.
  void NoteCaptured(CUstream stream, SiteId site);

  void Instantiated(CUcontext context, CUgraphExec handle, CUgraph source);
  void Updated(CUcontext context, CUgraphExec handle, CUgraph source);
  void SetKernel(CUcontext context, CUgraphExec handle, CUgraphNode node,
                 const CUDA_KERNEL_NODE_PARAMS& params);
  void SetAction(CUgraphExec handle, CUgraphNode node, const Action& action);
  void Hide(CUgraphExec handle, const std::string& reason);
  void Destroyed(CUgraphExec handle);

  std::shared_ptr<Graph> Find(CUgraphExec handle);
  // Before a launch that is recorded.
  void Publish(Graph& graph);
  // Follows the pointers that kernel nodes load from memory, as that memory is now.
  void Rebind(Graph& graph, code::PointerReader read);

 private:
  // Appends `source`, and returns the nodes that nothing in it follows.
  std::vector<uint32_t> Walk(CUcontext context, CUgraph source, const std::vector<uint32_t>& after,
                             bool top, Graph& graph);
  void ReadNode(CUcontext context, CUgraphNode handle, CUgraphNodeType type, GraphNode& node,
                Graph& graph);
  void ReadKernel(CUcontext context, const CUDA_KERNEL_NODE_PARAMS& params, GraphNode& node);
  void Change(CUgraphExec handle, CUgraphNode node, const std::function<void(GraphNode&)>& change);

  const Driver& driver_;
  journal::Writer& journal_;
  Kernels& kernels_;
  Allocations& allocations_;
  TraceIds trace_ids_;
  std::mutex mutex_;
  uint32_t count_ = 0;
  absl::flat_hash_map<CUgraphExec, std::shared_ptr<Graph>> graphs_;
  absl::flat_hash_map<CUgraphNode, SiteId> sites_;
};

}  // namespace replaycheck::inject
