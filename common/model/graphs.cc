#include "common/model/graphs.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "common/model/access_index.h"
#include "common/model/accesses.h"

namespace replaycheck::model {
namespace {

// Bounds the graph's vector clocks to 64 MiB. They take four bytes for each lane at each fork or
// join.
constexpr size_t kMaxClockEntries = size_t{1} << 24U;
// Bounds the cost of a launch, as each pair of siblings is timed and counted again at every launch.
constexpr size_t kMaxSiblingPairs = 4096;

}  // namespace

void Graph::Set(const GraphNodeSeen& event, bool waits, WaitLimit limit) {
  summary_.reset();
  const auto is_earlier = [&](uint32_t other) { return other < event.index; };
  if (event.index > links_.size() || !std::ranges::all_of(event.after, is_earlier) ||
      !std::ranges::all_of(event.after_start_only, is_earlier)) {
    seen_.gap = GraphGap::kNodesOutOfOrder;
    return;
  }
  // Copy on write: launches that were made already keep the nodes that they had.
  if (nodes_.use_count() > 1) nodes_ = std::make_shared<SharedList<Work>>(*nodes_);
  if (event.index == links_.size()) links_.emplace_back();
  const Action& action = event.action;
  links_[event.index] = {
      .trace_id = event.trace_id, .after = event.after, .after_start_only = event.after_start_only};
  nodes_->Set(event.index, {.kind = action.kind,
                            .kernel = action.kernel,
                            .flags = action.flags,
                            .accesses = {action.accesses.begin(), action.accesses.end()},
                            .waits = waits,
                            .limit = limit,
                            .site = event.site,
                            .in_graph = true});
}

const Graph::Summary& Graph::Summarise(const Memory& memory) {
  if (summary_) return *summary_;
  Summary& summary = summary_.emplace(Summary{.gap = seen_.gap});
  absl::flat_hash_set<std::tuple<Address, uint64_t, AccessFlags>> distinct;
  distinct.reserve(links_.size());
  std::vector<MemoryAccess> accesses;
  std::vector<uint32_t> waiters;
  bool chain = true;
  uint64_t edges = 0;
  for (uint32_t index = 0; index < links_.size(); ++index) {
    const Work& node = (*nodes_)[index];
    const code::Risks risks =
        code::Classify(node.kind, node.waits, node.flags, node.accesses,
                       [&](const MemoryAccess& access) { return memory.FactsFor(access); });
    if (node.kind == WorkKind::kKernel) ++summary.launches[node.kernel];
    if (node.waits && node.kind == WorkKind::kKernel)
      summary.limit = LessCertain(summary.limit, node.limit);
    if (risks.wait > code::WaitRisk::kOwnLock) waiters.push_back(index);
    summary.waits = summary.waits || node.waits;
    summary.flags |= node.flags & (kHiddenAccesses | kLaunchesGraphs);
    summary.risks.Add(risks);
    for (const MemoryAccess& access : node.accesses) {
      if (distinct.emplace(access.address, access.size, access.uses).second)
        accesses.push_back(access);
    }
    edges += links_[index].after.size();
    chain = chain && (index == 0 || std::ranges::count(links_[index].after, index - 1) != 0);
  }
  summary.accesses = std::make_shared<const std::vector<MemoryAccess>>(std::move(accesses));
  // A node behind a programmatic edge waits for its data in its own code. So for races and shared
  // locks such an edge orders the two nodes. For waits, below, it does not: the earlier node can
  // still be running when the later one starts.
  if (!chain) {
    summary.branch_edges = edges;
    const std::optional<NodeOrder> order = OrderNodes(/*to_the_end=*/false);
    if (order) FindSharedAccesses(*order, memory, summary);
    if (!order) summary.gap = GraphGap::kTooManyBranches;
  }
  if (!waiters.empty()) {
    const std::optional<NodeOrder> order = OrderNodes(/*to_the_end=*/true);
    for (size_t i = 0; order && i < waiters.size(); ++i)
      FindLaterWriter(waiters[i], *order, memory, summary);
    if (!order) summary.gap = GraphGap::kTooManyBranches;
  }
  return summary;
}

std::optional<NodeOrder> Graph::OrderNodes(bool to_the_end) const {
  NodeOrder order;
  for (const Links& links : links_) {
    if (!to_the_end || links.after_start_only.empty()) {
      order.Add(links.after, {});
    } else {
      std::vector<uint32_t> after_end = links.after;
      for (const uint32_t started : links.after_start_only) std::erase(after_end, started);
      order.Add(after_end, links.after_start_only);
    }
    if (order.clock_entries() > kMaxClockEntries) return std::nullopt;
  }
  return order;
}

// Finds the siblings that race, and those of which the second writes a lock of the first. A node
// that writes what it polls is taken to have a lock or barrier of its own, unless a sibling writes
// it too.
void Graph::FindSharedAccesses(const NodeOrder& order, const Memory& memory,
                               Summary& summary) const {
  AccessIndex<uint32_t> index;
  // Two nodes are paired at most once for a race, and once for a lock.
  struct PairKey {
    uint32_t first = 0;
    uint32_t second = 0;
    bool writes_lock = false;
    auto operator<=>(const PairKey&) const = default;
  };
  std::set<PairKey> paired;
  for (uint32_t second = 0; second < links_.size(); ++second) {
    const Work& node = (*nodes_)[second];
    for (const MemoryAccess& access : node.accesses) {
      const auto matters = [&](const MemoryAccess& earlier) { return CouldPair(earlier, access); };
      const auto pair_with = [&](uint32_t first, const MemoryAccess& earlier) {
        const bool writes_lock =
            access.Has(kWrites) &&
            code::WaitRiskOf(earlier, memory.FactsFor(earlier)) == code::WaitRisk::kOwnLock;
        if ((!writes_lock && !Conflict(earlier, access)) || order.Precedes(first, second)) return;
        if (paired.size() == kMaxSiblingPairs) {
          summary.gap = GraphGap::kTooManyBranches;
        } else if (paired.insert({.first = first, .second = second, .writes_lock = writes_lock})
                       .second) {
          (writes_lock ? summary.waits_for_siblings : summary.races)
              .push_back({.first = first,
                          .second = second,
                          .first_access = earlier,
                          .second_access = access,
                          .aliasing = access.Has(kGuessed) ? Aliasing::kGuessed : Aliasing::kNear});
        }
      };
      index.ForEachOverlap(access, matters, pair_with, PassOverNone);
    }
    for (const MemoryAccess& access : node.accesses)
      index.At(StreamId{order.LaneOf(second)}, access) = second;
  }
}

// Pairs a waiting node with the later sibling that most surely writes what it polls, if there is
// one.
void Graph::FindLaterWriter(uint32_t waiter, const NodeOrder& order, const Memory& memory,
                            Summary& summary) const {
  Siblings best{.first = waiter, .aliasing = Aliasing::kNone};
  for (uint32_t later = waiter + 1; later < links_.size() && best.aliasing != Aliasing::kExact;
       ++later) {
    if (order.Precedes(waiter, later)) continue;
    const PollMatch match = MatchPolls((*nodes_)[waiter], (*nodes_)[later], memory);
    if (match.aliasing > best.aliasing)
      best = {
          .first = waiter, .second = later, .first_access = match.poll, .aliasing = match.aliasing};
  }
  if (best.aliasing == Aliasing::kNone) return;
  for (uint32_t index = 0; index < waiter && !best.written_before; ++index) {
    const Work& earlier = (*nodes_)[index];
    best.written_before =
        earlier.kind != WorkKind::kMemset &&
        MatchPolls((*nodes_)[waiter], earlier, memory).aliasing >= Aliasing::kNear;
  }
  summary.waits_for_siblings.push_back(best);
}

}  // namespace replaycheck::model
