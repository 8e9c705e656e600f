#include "inject/kernels/graphs.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace replaycheck::inject {
namespace {

// Finding whether an event node covers all the graph's work takes a pass over the graph. Event
// nodes past this many are taken not to, which claims less order than there is.
constexpr size_t kMaxPlacedEvents = 16;

bool DoesWork(const GraphNode& node) {
  return !node.disabled && node.event.action.kind != WorkKind::kOther;
}

bool CanWait(const GraphNode& node) {
  return node.kernel != nullptr ? node.kernel->code.waits : CanBlockStream(node.event.action.kind);
}

// Whether all work comes before the node, if it records, and otherwise after it.
bool CoversGraph(const std::vector<GraphNode>& nodes, uint32_t index, bool records) {
  std::vector<bool> ordered(nodes.size());
  ordered[index] = true;
  if (records) {
    for (const GraphNode& node : nodes | std::views::reverse) {
      for (const uint32_t earlier : node.event.after) {
        if (ordered[node.event.index] &&
            std::ranges::count(node.event.after_start_only, earlier) == 0)
          ordered[earlier] = true;
      }
    }
  } else {
    for (const GraphNode& node : nodes) {
      if (std::ranges::any_of(node.event.after, [&](uint32_t earlier) { return ordered[earlier]; }))
        ordered[node.event.index] = true;
    }
  }
  return std::ranges::all_of(
      nodes, [&](const GraphNode& node) { return ordered[node.event.index] || !DoesWork(node); });
}

// The device can change a node's arguments unseen. That matters only if its kernel waits or
// signals.
GraphGap GapOf(const GraphContents& contents) {
  const bool changes_unseen = std::ranges::any_of(contents.nodes, [](const GraphNode& node) {
    return node.updatable_on_device && node.kernel != nullptr && node.kernel->communicates;
  });
  return changes_unseen ? GraphGap::kUpdatedOnDevice : contents.gap;
}

}  // namespace

const GraphSummary& Graphs::Summarise(Graph& graph) const {
  const uint64_t generation = allocations_.generation();
  if (graph.summary && graph.summary->memory_generation == generation) return *graph.summary;
  GraphSummary& summary = graph.summary.emplace(GraphSummary{.memory_generation = generation});
  const std::vector<GraphNode>& nodes = graph.contents.nodes;
  for (const GraphNode& node : nodes) {
    if (node.cuda_event != nullptr) {
      const bool records = node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD;
      summary.events.push_back({.event = EventId{reinterpret_cast<uintptr_t>(node.cuda_event)},
                                .records = records,
                                .covers_graph = summary.events.size() < kMaxPlacedEvents &&
                                                CoversGraph(nodes, node.event.index, records)});
    }
    if (!DoesWork(node)) continue;
    const code::Risks risks = allocations_.RisksOf(node.event.action, CanWait(node));
    summary.risks.Add(risks);
    if (node.kernel != nullptr) ++summary.kernels;
    // One is enough to tell that another stream uses the same workspace.
    if (risks.wait == code::WaitRisk::kOwnLock && summary.locks.empty())
      summary.locks.assign(node.event.action.accesses.begin(), node.event.action.accesses.end());
  }
  return summary;
}

void Graphs::Publish(const Graph& graph, const GraphNode& node) {
  GraphNodeSeen event = node.event;
  event.graph = graph.id;
  if (node.disabled) {
    event.action.kind = WorkKind::kOther;
    event.action.kernel = {};
    event.action.flags = 0;
    event.action.accesses.clear();
  }
  journal_.Append(event);
}

void Graphs::Publish(Graph& graph) {
  if (std::exchange(graph.published, true)) return;
  journal_.Append(GraphSeen{.id = graph.id,
                            .gap = GapOf(graph.contents),
                            .has_conditional_node = graph.contents.has_conditional_node});
  for (const GraphNode& node : graph.contents.nodes) Publish(graph, node);
}

void Graphs::Instantiated(CUcontext context, CUgraphExec handle, CUgraph source) {
  const auto graph = std::make_shared<Graph>();
  graph->contents = reader_.Read(context, source);
  for (const GraphNode& node : graph->contents.nodes)
    graph->index_of[node.handle] = node.event.index;
  const MutexLock lock(mutex_);
  graph->id = GraphId{++count_};
  graphs_[handle] = graph;
}

// The driver accepts an update only if the topology is the same.
void Graphs::Replace(Graph& graph, uint32_t first, uint32_t count, GraphContents fresh) {
  graph.published = false;
  graph.summary.reset();
  if (fresh.gap != GraphGap::kNone) graph.contents.gap = fresh.gap;
  if (fresh.nodes.size() != count) {
    graph.contents.gap = GraphGap::kUnknownNodeUpdated;
    return;
  }
  for (uint32_t index = 0; index < count; ++index) {
    GraphNode& from = fresh.nodes[index];
    GraphNode& node = graph.contents.nodes[first + index];
    if (from.type != node.type) graph.contents.gap = GraphGap::kUnknownNodeUpdated;
    node.event.action = from.event.action;
    node.event.site = from.event.site;
    node.kernel = from.kernel;
    node.arguments = std::move(from.arguments);
    node.cuda_event = from.cuda_event;
  }
}

void Graphs::Updated(CUcontext context, CUgraphExec handle, CUgraph source) {
  if (const std::shared_ptr<Graph> graph = Find(handle))
    Replace(*graph, 0, graph->contents.nodes.size(), reader_.Read(context, source));
}

void Graphs::SetChild(CUcontext context, CUgraphExec handle, CUgraphNode node, CUgraph source) {
  Change(handle, node, [&](const GraphNode& child) {
    Replace(*Find(handle), child.first_inner, child.event.index - child.first_inner,
            reader_.Read(context, source));
  });
}

void Graphs::Change(CUgraphExec handle, CUgraphNode node,
                    absl::FunctionRef<void(GraphNode&)> change) {
  const std::shared_ptr<Graph> graph = Find(handle);
  if (!graph) return;
  const auto index = graph->index_of.find(node);
  if (index == graph->index_of.end()) return MarkGap(handle, GraphGap::kUnknownNodeUpdated);
  GraphNode& changed = graph->contents.nodes[index->second];
  change(changed);
  graph->summary.reset();
  if (changed.updatable_on_device) graph->published = false;
  if (graph->published) Publish(*graph, changed);
}

void Graphs::SetKernel(CUcontext context, CUgraphExec handle, CUgraphNode node,
                       const CUDA_KERNEL_NODE_PARAMS& params) {
  Change(handle, node, [&](GraphNode& changed) { reader_.ReadKernel(context, params, changed); });
}

void Graphs::MarkGap(CUgraphExec handle, GraphGap gap) {
  const std::shared_ptr<Graph> graph = Find(handle);
  if (!graph || graph->contents.gap != GraphGap::kNone) return;
  graph->contents.gap = gap;
  graph->published = false;
}

void Graphs::Destroyed(CUgraphExec handle) {
  const MutexLock lock(mutex_);
  if (const auto removed = graphs_.extract(handle); removed && removed.mapped()->published)
    journal_.Append(GraphDestroyed{removed.mapped()->id});
}

std::shared_ptr<Graph> Graphs::Find(CUgraphExec handle) {
  const MutexLock lock(mutex_);
  const auto found = graphs_.find(handle);
  return found == graphs_.end() ? nullptr : found->second;
}

void Graphs::AddToFootprint(Graph& graph, FootprintReader& footprint) {
  for (GraphNode& node : graph.contents.nodes) {
    if (!DoesWork(node)) continue;
    if (node.kernel == nullptr || node.updatable_on_device) {
      footprint.AddOther(node.event.action);
      continue;
    }
    Action action = node.event.action;
    footprint.AddNode(
        node.kernel->binder,
        {.packed = node.arguments, .globals = node.kernel->globals, .pages = &allocations_.pages()},
        node.conditional, action);
    if (action == node.event.action) continue;
    node.event.action = action;
    graph.summary.reset();
    Publish(graph, node);
  }
}

}  // namespace replaycheck::inject
