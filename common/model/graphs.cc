#include "common/model/graphs.h"

#include <algorithm>

namespace replaycheck::model {

void Graph::Set(const GraphNodeSeen& event, bool waits) {
  const auto is_earlier = [&](uint32_t other) { return other < event.index; };
  if (event.index > links_.size() || !std::ranges::all_of(event.after, is_earlier)) {
    hidden_ = "its nodes are out of order in the journal";
    return;
  }
  // Earlier launches keep the nodes that they had.
  if (nodes_.use_count() > 1) nodes_ = std::make_shared<std::vector<Work>>(*nodes_);
  if (event.index == links_.size()) {
    links_.emplace_back();
    nodes_->emplace_back();
  }
  const Action& action = event.action;
  links_[event.index] = {.trace_id = event.trace_id, .after = event.after};
  (*nodes_)[event.index] = {.kind = action.kind,
                            .kernel = action.kernel,
                            .flags = action.flags,
                            .touches = {action.touches.begin(), action.touches.end()},
                            .waits = waits,
                            .site = event.site,
                            .in_graph = true};
  summary_.reset();
}

const Graph::Summary& Graph::Summarise(const Memory& memory) {
  if (summary_) return *summary_;
  Summary summary;
  bool chain = true;
  uint64_t edges = 0;
  for (uint32_t index = 0; index < links_.size(); ++index) {
    const Work& node = (*nodes_)[index];
    if (node.kind == WorkKind::kKernel) ++summary.launches[node.kernel];
    summary.waits = summary.waits || node.waits;
    edges += links_[index].after.size();
    chain = chain && (index == 0 || std::ranges::count(links_[index].after, index - 1) != 0);
  }
  if (!chain) summary.branch_edges = edges;
  for (uint32_t index = 0; !chain && index < links_.size(); ++index) {
    if ((*nodes_)[index].waits) FindSiblings(index, memory, summary);
  }
  return summary_.emplace(std::move(summary));
}

void Graph::FindSiblings(uint32_t waiter, const Memory& memory, Summary& summary) const {
  std::vector<bool> follows(links_.size());
  follows[waiter] = true;
  SiblingWait best{.waiter = waiter};
  for (uint32_t index = waiter + 1; index < links_.size(); ++index) {
    follows[index] =
        std::ranges::any_of(links_[index].after, [&](uint32_t n) { return follows[n]; });
    if (follows[index]) continue;
    const Meeting meeting = Meet((*nodes_)[waiter], (*nodes_)[index], memory);
    // A node that writes what it polls has a lock or barrier of its own, unless a sibling shares
    // it.
    if (meeting.poll.Has(kSelfWritten) && meeting.reach < Reach::kNear) continue;
    if (meeting.reach > best.meeting.reach)
      best = {.waiter = waiter, .writer = index, .meeting = meeting};
  }
  if (best.meeting.reach != Reach::kNone) summary.sibling_waits.push_back(best);
}

}  // namespace replaycheck::model
