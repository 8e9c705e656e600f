// The fake driver's graphs, of kernels, host functions and event records. A stream capture takes
// only kernels, and they all come out unordered.
#include <algorithm>
#include <future>
#include <list>
#include <memory>

#include "tests/fakes/driver.h"

struct CUgraphNode_st {
  CUgraph graph;
  uint64_t id;
  CUgraphNodeType type;
  std::vector<uint64_t> after;
  CUfunction function;
  unsigned blocks;
  fake::Arguments arguments;
  std::vector<void*> pointers;
  CUDA_HOST_NODE_PARAMS host;
  CUevent event;
};
// An executable graph is a copy of this.
struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
  uint64_t made = 0;
};

namespace {

// The real driver may run all host functions on one thread.
std::mutex& host_functions = *new std::mutex;

CUgraph NewGraph(const CUgraph_st& contents = {}) {
  static auto* const graphs = new std::deque<CUgraph_st>;
  static auto* const guard = new std::mutex;
  const std::scoped_lock lock(*guard);
  return &graphs->emplace_back(contents);
}

CUgraphNode AddNode(CUgraph graph, CUgraphNodeType type, const CUgraphNode* after, size_t count) {
  CUgraphNode_st& node =
      graph->nodes.emplace_back(graph, (uint64_t{1} << 32U) + graph->made++, type);
  for (size_t i = 0; i < count; ++i) node.after.push_back(after[i]->id);
  return &node;
}

CUgraphNode NodeWithId(CUgraph graph, uint64_t id) {
  return &*std::ranges::find(graph->nodes, id, &CUgraphNode_st::id);
}

// Each node's type, and the places of its dependencies.
std::vector<std::vector<int64_t>> TopologyOf(const CUgraph_st& graph) {
  std::vector<std::vector<int64_t>> topology;
  for (const CUgraphNode_st& node : graph.nodes) {
    topology.push_back({node.type});
    for (const uint64_t id : node.after)
      topology.back().push_back(std::distance(
          graph.nodes.begin(), std::ranges::find(graph.nodes, id, &CUgraphNode_st::id)));
  }
  return topology;
}

std::function<void()> WorkOf(const CUgraphNode_st& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_HOST) {
    return [host = node.host] {
      const std::scoped_lock lock(host_functions);
      host.fn(host.userData);
    };
  }
  if (node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
    node.event->reached = std::make_shared<std::atomic<uint64_t>>();
    return [reached = node.event->reached] { *reached = fake::Now(); };
  }
  if (node.type != CU_GRAPH_NODE_TYPE_KERNEL ||
      fake::ProfileAlone(node.function, node.blocks, node.arguments))
    return [] {};
  return fake::Timed(
      {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .node = node.id + (uint64_t{1} << 32U)},
      [node] { node.function->kernel->run(node.arguments); });
}

struct Task {
  std::vector<uint64_t> after;
  std::function<void()> work;
};

void RunTasks(const std::map<uint64_t, Task>& tasks) {
  std::map<uint64_t, std::promise<void>> ends;
  std::map<uint64_t, std::shared_future<void>> ended;
  for (const auto& [id, task] : tasks) ended[id] = ends[id].get_future();
  std::vector<std::thread> threads;
  threads.reserve(tasks.size());
  for (const auto& entry : tasks) {
    threads.emplace_back([&] {
      for (const uint64_t earlier : entry.second.after) ended.at(earlier).wait();
      entry.second.work();
      ends.at(entry.first).set_value();
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

CUgraphNode fake::AddKernelNode(CUgraph graph, CUfunction function, unsigned blocks,
                                const Arguments& arguments) {
  CUgraphNode node = AddNode(graph, CU_GRAPH_NODE_TYPE_KERNEL, nullptr, 0);
  node->function = function;
  node->blocks = blocks;
  node->arguments = arguments;
  for (uint64_t& argument : node->arguments) node->pointers.push_back(&argument);
  return node;
}

#undef cuGraphAddDependencies
#undef cuGraphGetEdges

FAKE_API uint64_t fakeNodeId(CUgraphNode node) { return node->id; }

FAKE_API CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  TRACED(cuStreamBeginCapture_v2, stream, mode);
  return fake::Traced(id, &params, [&] { stream->capture = NewGraph(); });
}

FAKE_API CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  TRACED(cuStreamEndCapture, stream, graph);
  return fake::Traced(id, &params, [&] { *graph = stream->capture.exchange(nullptr); });
}

FAKE_API CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = fake::StreamOf(stream).capture != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                      : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  *graph = NewGraph();
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphDestroy(CUgraph graph) {
  graph->nodes.clear();
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                       size_t count, const CUDA_KERNEL_NODE_PARAMS* params) {
  *node = fake::AddKernelNode(graph, params->func, params->gridDimX,
                              fake::ArgumentsOf(params->func, params->kernelParams));
  for (size_t i = 0; i < count; ++i) (*node)->after.push_back(after[i]->id);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                     size_t count, const CUDA_HOST_NODE_PARAMS* params) {
  *node = AddNode(graph, CU_GRAPH_NODE_TYPE_HOST, after, count);
  (*node)->host = *params;
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph,
                                            const CUgraphNode* after, size_t count, CUevent event) {
  if (const int error = fake::Setting("FAKE_NODE_ERROR", 0)) return static_cast<CUresult>(error);
  *node = AddNode(graph, CU_GRAPH_NODE_TYPE_EVENT_RECORD, after, count);
  (*node)->event = event;
  return CUDA_SUCCESS;
}

// It frees nothing.
FAKE_API CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                        size_t count, CUdeviceptr /*address*/) {
  *node = AddNode(graph, CU_GRAPH_NODE_TYPE_MEM_FREE, after, count);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphAddDependencies(CUgraph /*graph*/, const CUgraphNode* from,
                                         const CUgraphNode* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (std::ranges::count(to[i]->after, from[i]->id) != 0) return CUDA_ERROR_INVALID_VALUE;
    to[i]->after.push_back(from[i]->id);
  }
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphDestroyNode(CUgraphNode node) {
  const uint64_t id = node->id;
  std::list<CUgraphNode_st>& nodes = node->graph->nodes;
  if (std::ranges::count(nodes, CU_GRAPH_NODE_TYPE_MEM_FREE, &CUgraphNode_st::type) != 0)
    return CUDA_ERROR_NOT_SUPPORTED;
  for (CUgraphNode_st& other : nodes) std::erase(other.after, id);
  nodes.remove_if([&](const CUgraphNode_st& other) { return other.id == id; });
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph,
                                              unsigned long long flags) {
  TRACED(cuGraphInstantiateWithFlags, exec, graph, flags);
  return fake::Traced(id, &params, [&] {
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 &&
        std::ranges::count(graph->nodes, CU_GRAPH_NODE_TYPE_HOST, &CUgraphNode_st::type) != 0)
      return CUDA_ERROR_INVALID_VALUE;
    *exec = reinterpret_cast<CUgraphExec>(NewGraph(*graph));
    return CUDA_SUCCESS;
  });
}

FAKE_API CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph,
                                    CUgraphExecUpdateResultInfo* result) {
  TRACED(cuGraphExecUpdate_v2, exec, graph, result);
  return fake::Traced(id, &params, [&] {
    CUgraph_st& updated = *reinterpret_cast<CUgraph>(exec);
    if (TopologyOf(updated) != TopologyOf(*graph)) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    updated = *graph;
    return CUDA_SUCCESS;
  });
}

FAKE_API CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  TRACED(cuGraphLaunch, exec, stream);
  return fake::Traced(id, &params, [&] {
    std::map<uint64_t, Task> tasks;
    for (const CUgraphNode_st& node : reinterpret_cast<CUgraph>(exec)->nodes)
      tasks[node.id] = {.after = node.after, .work = WorkOf(node)};
    fake::StreamOf(stream).queue.Push([tasks] { RunTasks(tasks); });
  });
}

FAKE_API CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  *count = graph->nodes.size();
  if (nodes != nullptr)
    std::ranges::transform(graph->nodes, nodes, [](CUgraphNode_st& node) { return &node; });
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to,
                                  size_t* count) {
  *count = 0;
  for (CUgraphNode_st& node : graph->nodes) {
    for (const uint64_t earlier : node.after) {
      if (from != nullptr) from[*count] = NodeWithId(graph, earlier);
      if (to != nullptr) to[*count] = &node;
      ++*count;
    }
  }
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = node->type;
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* params) {
  params->func = node->function;
  params->gridDimX = node->blocks;
  params->gridDimY = params->gridDimZ = 1;
  params->blockDimX = params->blockDimY = params->blockDimZ = 1;
  params->kernelParams = node->pointers.data();
  return CUDA_SUCCESS;
}
