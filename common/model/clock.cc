#include "common/model/clock.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <variant>

namespace replaycheck::model {
namespace {

// Each level of the tree takes this many bits of a stream's id. Most programs then need one or two
// levels, and a node is cheap to copy.
constexpr uint32_t kDigitBits = 3;
constexpr uint32_t kSlots = 1U << kDigitBits;
// How many other nodes a node can know itself to cover. Where cudaMallocAsync passes several blocks
// among the streams, a clock is merged with that of each block in turn.
constexpr size_t kMostCovered = 8;

using ClockNodePtr = LocalPtr<const ClockNode>;
using Indices = std::array<uint64_t, kSlots>;
using Children = std::array<ClockNodePtr, kSlots>;

}  // namespace

// A child can be several levels below its parent. The digits between the two are then zero.
struct ClockNode {
  // It names a node without keeping it alive. No two nodes get the same, and none gets zero.
  enum class Serial : uint64_t {};
  static Serial NextSerial() {
    static constinit std::atomic<uint64_t> last{0};
    return Serial{last.fetch_add(1, std::memory_order_relaxed) + 1};
  }

  bool KnownToCover(const ClockNode& other) const {
    return std::ranges::find(covered, other.serial) != covered.end();
  }
  void NoteCovers(const ClockNode& other) const {
    std::shift_right(covered.begin(), covered.end(), 1);
    covered.front() = other.serial;
  }

  uint32_t level = 0;
  // Indices at level zero, and children above it.
  std::variant<Indices, Children> slots;
  // The rest only saves work. All its entries are complete.
  mutable bool complete = false;
  // Nodes whose unfinished entries are all in this one, the latest found first.
  mutable std::array<Serial, kMostCovered> covered{};
  // A node that has all the unfinished entries of this one.
  mutable Serial covered_by{};
  Serial serial = NextSerial();
};

namespace {

constinit const ClockNodePtr kNoNode;

const ClockNodePtr& UnlessComplete(ClockNodePtr&& temporary) = delete;
const ClockNodePtr& UnlessComplete(const ClockNodePtr& node) {
  return node && node->complete ? kNoNode : node;
}

// A node's slots after a merge, and whether they are just those of either side.
struct MergedSlots {
  std::variant<Indices, Children> slots;
  bool as_first = true;
  bool as_second = true;
};

ClockNodePtr Merged(const ClockNodePtr& one, const ClockNodePtr& other);

MergedSlots MergeIndices(const Indices& first, const Indices& second) {
  Indices indices{};
  std::ranges::transform(first, second, indices.begin(), std::ranges::max);
  return {.slots = indices, .as_first = indices == first, .as_second = indices == second};
}

// `second` is at the level of `first`, or below it.
MergedSlots MergeChildren(const ClockNode& first, const ClockNodePtr& second) {
  const bool same_level = first.level == second->level;
  MergedSlots merged{.slots = Children(), .as_second = same_level};
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    const ClockNodePtr& own = UnlessComplete(std::get<Children>(first.slots)[slot]);
    const ClockNodePtr& if_lower = slot == 0 ? second : kNoNode;
    const ClockNodePtr& theirs =
        UnlessComplete(same_level ? std::get<Children>(second->slots)[slot] : if_lower);
    ClockNodePtr& child = std::get<Children>(merged.slots)[slot];
    child = !theirs || theirs == own ? own : Merged(own, theirs);
    merged.as_first = merged.as_first && child == own;
    merged.as_second = merged.as_second && child == theirs;
  }
  return merged;
}

// It returns one of the two wherever it can, so that clocks go on sharing their nodes.
ClockNodePtr Merged(const ClockNodePtr& one, const ClockNodePtr& other) {
  if (!one || one->complete) return other;
  if (!other || other->complete || one == other || one->KnownToCover(*other)) return one;
  if (other->KnownToCover(*one)) return other;
  const ClockNodePtr& first = one->level >= other->level ? one : other;
  const ClockNodePtr& second = one->level >= other->level ? other : one;
  MergedSlots merged = first->level == 0 ? MergeIndices(std::get<Indices>(first->slots),
                                                        std::get<Indices>(second->slots))
                                         : MergeChildren(*first, second);
  if (merged.as_second) {
    second->NoteCovers(*first);
    return second;
  }
  if (merged.as_first) {
    first->NoteCovers(*second);
    return first;
  }
  // It includes all that `one` does. A join meets the same clock of the fork in each branch.
  return MakeLocal<const ClockNode>(
      ClockNode{.level = first->level, .slots = std::move(merged.slots), .covered = one->covered});
}

// `first_id` is that of the stream in the node's first slot.
bool AllCompleteUnder(const ClockNodePtr& node, uint32_t first_id,
                      absl::FunctionRef<bool(StreamPosition)> is_complete) {
  if (!node || node->complete) return true;
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    const uint32_t id = first_id + (slot << (node->level * kDigitBits));
    if (node->level != 0) {
      if (!AllCompleteUnder(std::get<Children>(node->slots)[slot], id, is_complete)) return false;
    } else if (const uint64_t index = std::get<Indices>(node->slots)[slot]; index != 0) {
      if (!is_complete({.stream = StreamId{id}, .index = index})) return false;
    }
  }
  node->complete = true;
  return true;
}

// Whether a later point follows some entries, from the weakest answer to the strongest.
enum class Follows : uint8_t {
  kNo,
  // It does, but not by its tree alone, so the answer holds for no other point.
  kOtherwise,
  // Each entry is in that node of its tree, or is complete.
  kByTree,
};

Follows FollowsEntry(StreamPosition entry, uint64_t index_in_tree, const Clock::Later& later) {
  if (entry.index <= index_in_tree || later.is_complete(entry)) return Follows::kByTree;
  return later.follows(entry) ? Follows::kOtherwise : Follows::kNo;
}

// `theirs` is of the later point's tree. The first slots of both are those of `first_id`.
Follows FollowsAllUnder(const ClockNodePtr& node, const ClockNodePtr& theirs, uint32_t first_id,
                        const Clock::Later& later) {
  if (!node || node->complete) return Follows::kByTree;
  if (theirs && theirs->level > node->level)
    return FollowsAllUnder(node, std::get<Children>(theirs->slots)[0], first_id, later);
  if (theirs && node->covered_by == theirs->serial) return Follows::kByTree;
  const bool same_level = theirs && theirs->level == node->level;
  Follows all = Follows::kByTree;
  for (uint32_t slot = 0; slot < kSlots && all != Follows::kNo; ++slot) {
    const uint32_t id = first_id + (slot << (node->level * kDigitBits));
    if (node->level != 0) {
      const ClockNodePtr& if_lower = slot == 0 ? theirs : kNoNode;
      const ClockNodePtr& child = same_level ? std::get<Children>(theirs->slots)[slot] : if_lower;
      all = std::min(all, FollowsAllUnder(std::get<Children>(node->slots)[slot], child, id, later));
    } else {
      const StreamPosition entry{.stream = StreamId{id},
                                 .index = std::get<Indices>(node->slots)[slot]};
      const uint64_t in_tree = theirs ? std::get<Indices>(theirs->slots)[slot] : 0;
      all = std::min(all, FollowsEntry(entry, in_tree, later));
    }
  }
  if (all == Follows::kByTree) {
    node->covered_by = theirs ? theirs->serial : ClockNode::Serial{};
    node->complete = !theirs;
  }
  return all;
}

bool TreeIncludes(const ClockNodePtr& root, StreamPosition position) {
  uint32_t rest = Number(position.stream);
  for (const ClockNode* node = root.get(); node != nullptr;) {
    const uint32_t shift = node->level * kDigitBits;
    const uint32_t slot = rest >> shift;
    if (slot >= kSlots) return false;
    if (node->level == 0) return std::get<Indices>(node->slots)[slot] >= position.index;
    rest -= slot << shift;
    node = std::get<Children>(node->slots)[slot].get();
  }
  return false;
}

// The positions are sorted by stream, and there is at least one. `first_id` is that of the stream
// in the first slot of the tree.
ClockNodePtr TreeOf(std::span<const StreamPosition> positions, uint32_t first_id) {
  uint32_t level = 0;
  const auto slot_of = [&](StreamPosition position) {
    return (Number(position.stream) - first_id) >> (level * kDigitBits);
  };
  while (slot_of(positions.back()) >= kSlots) ++level;
  const auto node = MakeLocal<ClockNode>();
  node->level = level;
  if (level == 0) {
    for (const StreamPosition position : positions)
      std::get<Indices>(node->slots)[slot_of(position)] = position.index;
    return node;
  }
  Children& children = node->slots.emplace<Children>();
  while (!positions.empty()) {
    const uint32_t slot = slot_of(positions.front());
    const size_t count = std::ranges::count(positions, slot, slot_of);
    children[slot] = TreeOf(positions.first(count), first_id + (slot << (level * kDigitBits)));
    positions = positions.subspan(count);
  }
  return node;
}

}  // namespace

bool Clock::Includes(StreamPosition position) const {
  for (const StreamPosition own : recent()) {
    if (own.stream == position.stream && own.index >= position.index) return true;
  }
  return TreeIncludes(root_, position);
}

void Clock::Merge(StreamPosition position) {
  for (StreamPosition& own : std::span(recent_).first(recent_count_)) {
    if (own.stream != position.stream) continue;
    own.index = std::max(own.index, position.index);
    return;
  }
  if (TreeIncludes(root_, position)) return;
  if (recent_count_ == kMostRecent) {
    std::ranges::sort(recent_, {}, &StreamPosition::stream);
    root_ = Merged(root_, TreeOf(recent_, 0));
    recent_count_ = 0;
  }
  recent_[recent_count_++] = position;
}

void Clock::Merge(const Clock& other) {
  if (other.root_ && other.root_ != root_ && !(root_ && root_->KnownToCover(*other.root_))) {
    root_ = Merged(root_, other.root_);
    const auto now_in_tree = [&](StreamPosition own) { return TreeIncludes(other.root_, own); };
    recent_count_ -=
        std::ranges::remove_if(std::span(recent_).first(recent_count_), now_in_tree).size();
  }
  for (const StreamPosition position : other.recent()) Merge(position);
}

bool Clock::AllComplete(absl::FunctionRef<bool(StreamPosition)> is_complete) const {
  return std::ranges::all_of(recent(), is_complete) && AllCompleteUnder(root_, 0, is_complete);
}

bool Clock::AllBefore(const Later& later) const {
  return std::ranges::all_of(recent(), later.follows) &&
         FollowsAllUnder(root_, later.clock.root_, 0, later) != Follows::kNo;
}

}  // namespace replaycheck::model
