#include "inject/kernels/graph_reader.h"

#include <set>

#include "inject/cuda/newer_calls.h"
#include "inject/cuda/transfers.h"

namespace replaycheck::inject {
namespace {

// Nodes are destroyed without notice, so both tables are emptied when they reach this size.
constexpr size_t kMaxNotedNodes = 100'000;

struct Edge {
  size_t from = 0;
  // The later node may start while the earlier one still runs.
  bool start_only = false;
};

struct Topology {
  std::vector<CUgraphNode> nodes;
  std::vector<std::vector<Edge>> before;
  std::vector<std::vector<size_t>> after;
  bool has_unknown_edge = false;
};

bool IsKnown(const CUgraphEdgeData& edge) {
  return edge.type <= CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && edge.to_port == 0 &&
         edge.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER;
}

std::optional<Topology> ReadTopology(const Driver& driver, CUgraph graph) {
  size_t count = 0;
  if (driver.graph_get_nodes(graph, nullptr, &count) != CUDA_SUCCESS) return std::nullopt;
  Topology topology{.nodes = std::vector<CUgraphNode>(count)};
  if (count != 0 && driver.graph_get_nodes(graph, topology.nodes.data(), &count) != CUDA_SUCCESS)
    return std::nullopt;
  topology.before.resize(count);
  topology.after.resize(count);

  // The older call refuses a graph with programmatic edges.
  const auto get_edges = [&](CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                             size_t* size) {
    return (driver.graph_get_edges_with_data != nullptr
                ? driver.graph_get_edges_with_data(graph, from, to, data, size)
                : driver.graph_get_edges(graph, from, to, size)) == CUDA_SUCCESS;
  };
  if (!get_edges(nullptr, nullptr, nullptr, &count)) return std::nullopt;
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> data(count);
  if (count != 0 && !get_edges(from.data(), to.data(), data.data(), &count)) return std::nullopt;
  absl::flat_hash_map<CUgraphNode, size_t> index;
  for (size_t i = 0; i < topology.nodes.size(); ++i) index[topology.nodes[i]] = i;
  for (size_t edge = 0; edge < count; ++edge) {
    topology.before[index.at(to[edge])].push_back(
        {.from = index.at(from[edge]),
         .start_only = data[edge].from_port != CU_GRAPH_KERNEL_NODE_PORT_DEFAULT});
    topology.after[index.at(from[edge])].push_back(index.at(to[edge]));
    topology.has_unknown_edge = topology.has_unknown_edge || !IsKnown(data[edge]);
  }
  return topology;
}

}  // namespace

void GraphReader::NoteCaptured(CUstream stream, SiteId site) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* newest = nullptr;
  size_t count = 0;
  if (driver_.stream_get_capture_info(stream, &status, nullptr, nullptr, &newest, &count) !=
          CUDA_SUCCESS ||
      count != 1)
    return;
  const MutexLock lock(mutex_);
  if (sites_.size() == kMaxNotedNodes) sites_.clear();
  sites_[newest[0]] = site;
}

void GraphReader::NoteBodies(CUgraphNode node, std::span<const CUgraph> bodies) {
  const MutexLock lock(mutex_);
  if (bodies_.size() == kMaxNotedNodes) bodies_.clear();
  bodies_[node].assign(bodies.begin(), bodies.end());
}

GraphContents GraphReader::Read(CUcontext context, CUgraph source) {
  GraphContents contents;
  Walk(source, {.context = context, .top = true}, contents);
  return contents;
}

// Unset if they cannot be had.
std::optional<std::vector<CUgraph>> GraphReader::InnerGraphs(const GraphNode& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    if (driver_.child_node_get_graph(node.handle, &child) != CUDA_SUCCESS) return std::nullopt;
    return std::vector{child};
  }
  if (node.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return std::vector<CUgraph>();
  const MutexLock lock(mutex_);
  const auto found = bodies_.find(node.handle);
  return found == bodies_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<uint32_t> GraphReader::Walk(CUgraph source, const Place& place,
                                        GraphContents& contents) {
  const std::optional<Topology> topology = ReadTopology(driver_, source);
  if (!topology) contents.gap = GraphGap::kNodesRefused;
  if (!topology || topology->nodes.empty()) return place.after;
  if (topology->has_unknown_edge) contents.gap = GraphGap::kUnknownEdgeType;

  // Of the nodes that are ready, the one that was made first goes first.
  std::vector<size_t> unmet(topology->nodes.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < unmet.size(); ++i) {
    unmet[i] = topology->before[i].size();
    if (unmet[i] == 0) ready.insert(i);
  }
  std::vector<uint32_t> placed(unmet.size());
  std::vector<uint32_t> last;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    GraphNode node{.handle = topology->nodes[next],
                   .first_inner = static_cast<uint32_t>(contents.nodes.size()),
                   .conditional = place.conditional};
    if (topology->before[next].empty()) node.event.after = place.after;
    for (const Edge& edge : topology->before[next]) {
      node.event.after.push_back(placed[edge.from]);
      if (edge.start_only) node.event.after_start_only.push_back(placed[edge.from]);
    }
    if (!ReadParameters(place.context, node, contents)) contents.gap = GraphGap::kParametersRefused;

    const bool branches = node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    const std::optional<std::vector<CUgraph>> inner = InnerGraphs(node);
    if (!inner) contents.gap = branches ? GraphGap::kBodyNotSeen : GraphGap::kNodesRefused;
    // No two bodies of a conditional node overlap, so they are taken one after the other.
    for (CUgraph graph : inner.value_or(std::vector<CUgraph>())) {
      node.event.after = Walk(graph,
                              {.context = place.context,
                               .after = node.event.after,
                               .conditional = place.conditional || branches},
                              contents);
    }
    node.event.index = placed[next] = contents.nodes.size();
    if (place.top && trace_ids_) node.event.trace_id = trace_ids_(node.handle);
    contents.nodes.push_back(std::move(node));
    if (topology->after[next].empty()) last.push_back(placed[next]);
    for (const size_t later : topology->after[next]) {
      if (--unmet[later] == 0) ready.insert(later);
    }
  }
  return last;
}

bool GraphReader::ReadParameters(CUcontext context, GraphNode& node, GraphContents& contents) {
  const auto read = [&]<class Params>(CUresult (*get)(CUgraphNode, Params*), const auto& use) {
    Params params{};
    if (get(node.handle, &params) != CUDA_SUCCESS) return false;
    use(params);
    return true;
  };
  {
    const MutexLock lock(mutex_);
    if (const auto site = sites_.find(node.handle); site != sites_.end())
      node.event.site = site->second;
  }
  if (driver_.node_get_type(node.handle, &node.type) != CUDA_SUCCESS) return false;
  Action& action = node.event.action;
  switch (static_cast<int>(node.type)) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      CUkernelNodeAttrValue updatable{};
      driver_.kernel_node_get_attribute(
          node.handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
      node.updatable_on_device = updatable.deviceUpdatableKernelNode.deviceUpdatable != 0;
      return read(driver_.kernel_node_get_params,
                  [&](const auto& params) { ReadKernel(context, params, node); });
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return read(driver_.memcpy_node_get_params,
                  [&](const auto& params) { action = PitchedCopy(params); });
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return read(driver_.memset_node_get_params,
                  [&](const auto& params) { action = NodeMemset(params); });
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return read(driver_.mem_op_node_get_params, [&](const auto& params) {
        action = ReadStreamMemOps(params.paramArray, params.count, unknowns_).action;
      });
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      return read(driver_.alloc_node_get_params, [&](const auto& params) {
        allocations_.Add(
            {.address = params.dptr, .size = params.bytesize, .kind = MemoryKind::kPool}, context);
      });
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return driver_.wait_node_get_event(node.handle, &node.cuda_event) == CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return driver_.record_node_get_event(node.handle, &node.cuda_event) == CUDA_SUCCESS;
    case newer::kMemcpyBatchNode:
      action.kind = WorkKind::kCopy;
      action.flags = kHiddenWrites;
      return true;
    case CU_GRAPH_NODE_TYPE_HOST:
      action.kind = WorkKind::kHostFunction;
      return true;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      action.kind = WorkKind::kSemaphoreWait;
      return true;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      contents.has_conditional_node = true;
      return true;
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      return true;
    default:
      contents.gap = GraphGap::kUnknownNodeType;
      return true;
  }
}

void GraphReader::ReadKernel(CUcontext context, const CUDA_KERNEL_NODE_PARAMS& params,
                             GraphNode& node) {
  node.kernel = &kernels_.Find(
      context, params.func != nullptr ? params.func : reinterpret_cast<CUfunction>(params.kern),
      nullptr);
  const code::Binding binding = kernels_.BindingOf(*node.kernel, params.kernelParams, params.extra);
  node.arguments = code::PackArguments(node.kernel->code, binding);
  const Action action{.kind = WorkKind::kKernel,
                      .kernel = node.kernel->id,
                      .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
                      .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
                      .shared_bytes = params.sharedMemBytes};
  node.event.action = action;
  node.kernel->binder.Bind(binding, node.event.action);
  // The device may give it other arguments.
  if (node.updatable_on_device) node.event.action.flags |= kHiddenWrites;
}

}  // namespace replaycheck::inject
