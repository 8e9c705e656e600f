#include "common/model/work.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

Reach ReachOf(const Touch& poll, const Touch& write, const Memory& memory) {
  const bool guessed = poll.Has(kGuessed) || write.Has(kGuessed);
  if (poll.Overlaps(write)) {
    if (guessed) return Reach::kSameAllocation;
    return poll.Exact() && write.Exact() ? Reach::kExact : Reach::kNear;
  }
  const Touch& lower = poll.address < write.address ? poll : write;
  const Allocated* allocation = memory.Find(poll.address);
  return !lower.Exact() && allocation != nullptr && allocation == memory.Find(write.address)
             ? Reach::kSameAllocation
             : Reach::kNone;
}

Meeting MeetParts(const Work& waiter, const Work& writer, const Memory& memory) {
  const auto writes = [](const Touch& touch) { return touch.Has(kWrites); };
  const bool hidden_writes = (writer.flags & kHiddenWrites) != 0;
  Meeting best;
  if ((waiter.flags & kHiddenPolls) != 0 &&
      (hidden_writes || std::ranges::any_of(writer.touches, writes))) {
    best.reach = Reach::kHidden;
  }
  for (const Touch& poll : waiter.touches) {
    if (!poll.Has(kPolls)) continue;
    Reach reach = hidden_writes ? Reach::kHidden : Reach::kNone;
    for (const Touch& write : writer.touches) {
      if (writes(write)) reach = std::max(reach, ReachOf(poll, write, memory));
    }
    if (reach > best.reach) best = {.reach = reach, .poll = poll};
  }
  return best;
}

}  // namespace

Party Work::As(Role role) const {
  return {.role = role,
          .kind = kind,
          .kernel = kernel,
          .stream = position.stream,
          .thread = thread,
          .site = site,
          .in_graph = in_graph,
          .range = nvtx ? nvtx->name.name : "",
          .called = called,
          .started = ran ? ran->start : 0,
          .ended = ran ? ran->end : 0};
}

Work Work::Node(const Work& node) const {
  Work part = *this;
  part.kind = node.kind;
  part.kernel = node.kernel;
  part.flags = node.flags;
  part.touches = node.touches;
  part.waits = node.waits;
  if (node.site != SiteId{}) part.site = node.site;
  part.in_graph = true;
  part.nodes = nullptr;
  return part;
}

Meeting Meet(const Work& waiter, const Work& writer, const Memory& memory) {
  Meeting best;
  ForEachPart(waiter, [&](const Work& polling) {
    if (!polling.waits) return;
    ForEachPart(writer, [&](const Work& writing) {
      const Meeting meeting = MeetParts(polling, writing, memory);
      if (meeting.reach <= best.reach) return;
      best = meeting;
      if (waiter.nodes) best.waiter_node = &polling;
      if (writer.nodes) best.writer_node = &writing;
    });
  });
  return best;
}

}  // namespace replaycheck::model
