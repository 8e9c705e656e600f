#include "inject/graphs.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "inject/transfers.h"

namespace replaycheck::inject {
namespace {

constexpr size_t kMaxNodeSites = 100'000;

struct Topology {
  std::vector<CUgraphNode> nodes;
  std::vector<std::vector<size_t>> before;
  std::vector<std::vector<size_t>> after;
};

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
    topology.before[index.at(to[edge])].push_back(index.at(from[edge]));
    topology.after[index.at(from[edge])].push_back(index.at(to[edge]));
  }
  return topology;
}

bool Communicates(const GraphNode& node) {
  return node.kernel != nullptr ? node.kernel->communicates
                                : CanBlockStream(node.event.action.kind);
}

void Renew(Graph& graph) {
  graph.published = false;
  graph.communicating.clear();
  graph.kernels = 0;
  for (const GraphNode& node : graph.nodes) {
    if (Communicates(node)) graph.communicating.push_back(node.event.index);
    if (node.kernel != nullptr) ++graph.kernels;
  }
}

}  // namespace

code::Binding BindingOf(const Kernel& kernel, void** arguments, void** extra) {
  code::Binding binding{.arguments = arguments, .globals = kernel.globals};
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (; arguments == nullptr && extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<const size_t*>(extra[1]);
  }
  if (buffer != nullptr && size != nullptr) binding.packed = {buffer, *size};
  return binding;
}

void Graphs::NoteCaptured(CUstream stream, SiteId site) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* newest = nullptr;
  size_t count = 0;
  if (driver_.stream_get_capture_info(stream, &status, nullptr, nullptr, &newest, &count) !=
          CUDA_SUCCESS ||
      count != 1)
    return;
  const std::scoped_lock lock(mutex_);
  if (sites_.size() == kMaxNodeSites) sites_.clear();
  sites_[newest[0]] = site;
}

std::vector<uint32_t> Graphs::Walk(CUcontext context, CUgraph source,
                                   const std::vector<uint32_t>& after, bool top, Graph& graph) {
  const std::optional<Topology> topology = ReadTopology(driver_, source);
  if (!topology) graph.hidden = "the driver did not give its nodes";
  if (!topology || topology->nodes.empty()) return after;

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
    CUgraphNode handle = topology->nodes[next];
    GraphNode node;
    if (topology->before[next].empty()) node.event.after = after;
    for (const size_t earlier : topology->before[next]) node.event.after.push_back(placed[earlier]);
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver_.node_get_type(handle, &type);
    if (CUgraph child = nullptr; type == CU_GRAPH_NODE_TYPE_GRAPH &&
                                 driver_.child_node_get_graph(handle, &child) == CUDA_SUCCESS) {
      node.event.after = Walk(context, child, node.event.after, false, graph);
    } else {
      ReadNode(context, handle, type, node, graph);
    }
    node.event.index = placed[next] = graph.nodes.size();
    if (top && trace_ids_) node.event.trace_id = trace_ids_(handle);
    graph.index_of[handle] = node.event.index;
    graph.nodes.push_back(std::move(node));
    if (topology->after[next].empty()) last.push_back(placed[next]);
    for (const size_t later : topology->after[next]) {
      if (--unmet[later] == 0) ready.insert(later);
    }
  }
  return last;
}

void Graphs::ReadNode(CUcontext context, CUgraphNode handle, CUgraphNodeType type, GraphNode& node,
                      Graph& graph) {
  const auto read = [&]<class Params>(CUresult (*get)(CUgraphNode, Params*), const auto& use) {
    if (Params params{}; get(handle, &params) == CUDA_SUCCESS) {
      use(params);
    } else {
      graph.hidden = "the driver did not give a node's parameters";
    }
  };
  Action& action = node.event.action;
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      read(driver_.kernel_node_get_params,
           [&](const auto& params) { ReadKernel(context, params, node); });
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      read(driver_.memcpy_node_get_params,
           [&](const auto& params) { action = PitchedCopy(params); });
      break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
      read(driver_.memset_node_get_params,
           [&](const auto& params) { action = NodeMemset(params); });
      break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      read(driver_.mem_op_node_get_params,
           [&](const auto& params) { action = MemoryOperations(params.paramArray, params.count); });
      break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      read(driver_.alloc_node_get_params, [&](const auto& params) {
        allocations_.Add(
            {.address = params.dptr, .size = params.bytesize, .kind = MemoryKind::kPool}, context);
      });
      break;
    case CU_GRAPH_NODE_TYPE_HOST:
      action.kind = WorkKind::kHostFunction;
      break;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      action.kind = WorkKind::kSemaphoreWait;
      break;
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      break;
    default:
      graph.hidden = type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? "it has a conditional node"
                                                            : "it has a node of an unknown type";
  }
  const std::scoped_lock lock(mutex_);
  if (const auto site = sites_.find(handle); site != sites_.end()) node.event.site = site->second;
}

void Graphs::ReadKernel(CUcontext context, const CUDA_KERNEL_NODE_PARAMS& params, GraphNode& node) {
  node.kernel = &kernels_.Find(
      context, params.func != nullptr ? params.func : reinterpret_cast<CUfunction>(params.kern),
      nullptr);
  const code::Binding binding = BindingOf(*node.kernel, params.kernelParams, params.extra);
  node.arguments = code::PackArguments(node.kernel->code, binding);
  const Action action{.kind = WorkKind::kKernel,
                      .kernel = node.kernel->id,
                      .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
                      .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
                      .shared_bytes = params.sharedMemBytes};
  node.event.action = action;
  code::Bind(node.kernel->code, binding, node.event.action);
}

void Graphs::Publish(Graph& graph) {
  if (std::exchange(graph.published, true)) return;
  journal_.Append(GraphSeen{.id = graph.id, .hidden = graph.hidden});
  for (GraphNode& node : graph.nodes) {
    node.event.graph = graph.id;
    journal_.Append(node.event);
  }
}

void Graphs::Instantiated(CUcontext context, CUgraphExec handle, CUgraph source) {
  const auto graph = std::make_shared<Graph>();
  Walk(context, source, {}, true, *graph);
  const std::scoped_lock lock(mutex_);
  graph->id = GraphId{++count_};
  graphs_[handle] = graph;
  Renew(*graph);
}

void Graphs::Updated(CUcontext context, CUgraphExec handle, CUgraph source) {
  const std::shared_ptr<Graph> graph = Find(handle);
  if (!graph) return;
  Graph fresh;
  Walk(context, source, {}, true, fresh);
  for (size_t i = 0; i < std::min(fresh.nodes.size(), graph->nodes.size()); ++i) {
    fresh.nodes[i].event.trace_id = graph->nodes[i].event.trace_id;
  }
  graph->nodes = std::move(fresh.nodes);
  graph->hidden = fresh.hidden;
  Renew(*graph);
}

void Graphs::Change(CUgraphExec handle, CUgraphNode node,
                    const std::function<void(GraphNode&)>& change) {
  const std::shared_ptr<Graph> graph = Find(handle);
  if (!graph) return;
  const auto index = graph->index_of.find(node);
  if (index == graph->index_of.end() || index->second >= graph->nodes.size()) {
    return Hide(handle, "an update named a node that was not seen");
  }
  GraphNode& changed = graph->nodes[index->second];
  change(changed);
  if (graph->published) journal_.Append(changed.event);
  std::erase(graph->communicating, index->second);
  if (Communicates(changed)) graph->communicating.push_back(index->second);
}

void Graphs::SetKernel(CUcontext context, CUgraphExec handle, CUgraphNode node,
                       const CUDA_KERNEL_NODE_PARAMS& params) {
  Change(handle, node, [&](GraphNode& changed) { ReadKernel(context, params, changed); });
}

void Graphs::SetAction(CUgraphExec handle, CUgraphNode node, const Action& action) {
  Change(handle, node, [&](GraphNode& changed) { changed.event.action = action; });
}

void Graphs::Hide(CUgraphExec handle, const std::string& reason) {
  const std::shared_ptr<Graph> graph = Find(handle);
  if (!graph || !graph->hidden.empty()) return;
  graph->hidden = reason;
  graph->published = false;
}

void Graphs::Destroyed(CUgraphExec handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto removed = graphs_.extract(handle); removed && removed.mapped()->published)
    journal_.Append(GraphDestroyed{removed.mapped()->id});
}

std::shared_ptr<Graph> Graphs::Find(CUgraphExec handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = graphs_.find(handle);
  return found == graphs_.end() ? nullptr : found->second;
}

void Graphs::Rebind(Graph& graph, code::PointerReader read) {
  for (GraphNode& node : graph.nodes) {
    if (node.kernel == nullptr || !code::LoadsPointers(node.kernel->code)) continue;
    Action action = node.event.action;
    code::Bind(node.kernel->code,
               {.packed = node.arguments, .globals = node.kernel->globals, .read = read}, action);
    if (action == node.event.action) continue;
    node.event.action = action;
    journal_.Append(node.event);
  }
}

}  // namespace replaycheck::inject
