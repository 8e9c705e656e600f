#include "inject/capture/graph_stops.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace replaycheck::inject {
namespace {

// No node can be removed from a graph that allocates memory. The others that are left out have
// graphs inside them, or limits on what their graph may hold.
constexpr auto kPlainNodes = std::to_array<CUgraphNodeType>(
    {CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_MEMSET,
     CU_GRAPH_NODE_TYPE_HOST, CU_GRAPH_NODE_TYPE_EMPTY, CU_GRAPH_NODE_TYPE_WAIT_EVENT,
     CU_GRAPH_NODE_TYPE_EVENT_RECORD, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP});

// Those that the node has, of the attributes that decide how a kernel runs.
std::vector<CUlaunchAttribute> AttributesOf(CUgraphNode node, const Driver& driver) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW}) {
    CUlaunchAttribute attribute{.id = id};
    const bool told = driver.kernel_node_get_attribute(node, id, &attribute.value) == CUDA_SUCCESS;
    if (told && std::ranges::any_of(attribute.value.pad, [](char byte) { return byte != 0; }))
      attributes.push_back(attribute);
  }
  return attributes;
}

void CUDA_CB ReachStop(void* stop) { static_cast<Stop*>(stop)->Reached(); }

}  // namespace

// The nodes are listed after their dependencies. So all earlier ones lead to a node if each has a
// dependant that is no later than it. All later ones follow it if each has such a dependency.
std::vector<bool> OrderedWithAllOthers(const GraphContents& graph) {
  const size_t count = graph.nodes.size();
  std::vector<bool> ordered(count);
  std::set<uint32_t> without_dependant;
  for (const GraphNode& node : graph.nodes) {
    for (const uint32_t earlier : node.event.after) without_dependant.erase(earlier);
    ordered[node.event.index] = without_dependant.empty();
    without_dependant.insert(node.event.index);
  }
  size_t followed_below = count;
  for (size_t index = count; index-- > 0;) {
    ordered[index] = ordered[index] && index < followed_below;
    const std::vector<uint32_t>& after = graph.nodes[index].event.after;
    followed_below =
        std::min<size_t>(followed_below, after.empty() ? 0 : std::ranges::max(after) + 1);
  }
  return ordered;
}

absl::Status CanTakeStops(const GraphContents& graph) {
  if (graph.gap != GraphGap::kNone) return absl::UnimplementedError("its graph could not be read");
  const std::vector<bool> ordered = OrderedWithAllOthers(graph);
  for (const GraphNode& node : graph.nodes) {
    // The driver may run host functions one at a time. One that waits for a kernel would then keep
    // back the stop before that kernel for ever.
    if (node.type == CU_GRAPH_NODE_TYPE_HOST && !ordered[node.event.index])
      return absl::UnimplementedError("its graph has a host node that runs beside other nodes");
    if (node.updatable_on_device)
      return absl::UnimplementedError("its graph can be changed from the device");
    if (std::ranges::count(kPlainNodes, node.type) == 0)
      return absl::UnimplementedError(
          "its graph has a child graph, a conditional node, a semaphore or an allocation");
  }
  return absl::OkStatus();
}

AddedNodes::~AddedNodes() {
  // That also removes their edges.
  for (CUgraphNode node : added_) driver_.graph_destroy_node(node);
}

CUgraphNode AddedNodes::AddStop(Stop& stop, std::span<const CUgraphNode> after) {
  const CUDA_HOST_NODE_PARAMS params{.fn = ReachStop, .userData = &stop};
  CUgraphNode node = nullptr;
  refused_ = refused_ || driver_.graph_add_host_node(&node, source_, after.data(), after.size(),
                                                     &params) != CUDA_SUCCESS;
  if (!refused_) added_.push_back(node);
  return node;
}

CUgraphNode AddedNodes::AddRecord(CUevent& event, CUgraphNode after) {
  if (event == nullptr && driver_.event_create(&event, CU_EVENT_DEFAULT) != CUDA_SUCCESS)
    refused_ = true;
  CUgraphNode node = nullptr;
  refused_ =
      refused_ || driver_.graph_add_record_node(&node, source_, &after, 1, event) != CUDA_SUCCESS;
  if (!refused_) added_.push_back(node);
  return node;
}

void AddedNodes::AddEdge(CUgraphNode from, CUgraphNode to) {
  refused_ = refused_ || driver_.graph_add_edges(source_, &from, &to, 1) != CUDA_SUCCESS;
}

bool AddedNodes::AddStops(const GraphContents& graph, const StopsOfGraph& stops) {
  // For each node, what its dependants must wait for: the node itself, or the stop after it.
  std::vector<CUgraphNode> ends;
  for (const GraphNode& node : graph.nodes) {
    const auto own = stops.find(node.event.index);
    if (own == stops.end()) {
      for (const uint32_t earlier : node.event.after) {
        if (stops.contains(earlier)) AddEdge(ends[earlier], node.handle);
      }
      ends.push_back(node.handle);
      continue;
    }
    std::vector<CUgraphNode> dependencies;
    dependencies.reserve(node.event.after.size());
    for (const uint32_t earlier : node.event.after) dependencies.push_back(ends[earlier]);
    NodeStops& around = *own->second;
    around.attributes = AttributesOf(node.handle, driver_);
    AddEdge(AddRecord(around.start, AddStop(around.before, dependencies)), node.handle);
    CUgraphNode ended = AddRecord(around.end, node.handle);
    ends.push_back(AddStop(around.after, {&ended, 1}));
  }
  return !refused_;
}

}  // namespace replaycheck::inject
