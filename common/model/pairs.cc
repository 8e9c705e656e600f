#include "common/model/pairs.h"

#include <utility>

namespace replaycheck::model {
namespace {

// Far more than CUPTI's buffers hold back.
constexpr size_t kMaxWaiting = 50'000;

}  // namespace

Timing Pair::timing() const {
  if (!first->ran || !second->ran) return Timing::kUntimed;
  if (first->ran->end <= second->ran->start) return Timing::kInOrder;
  return second->ran->end <= first->ran->start ? Timing::kReversed : Timing::kOverlapped;
}

void Pairs::Count(const Pair& pair, std::map<Key, PairGroup>& groups) {
  const Work& first = *pair.first;
  const Work& second = *pair.second;
  PairGroup& group = groups[{pair.kind, pair.timing(), first.kind, first.kernel, second.kind,
                             second.kernel, pair.reach, pair.host_copy, pair.written_before,
                             first.range != 0, first.range == second.range, pair.Serialised()}];
  if (group.count++ == 0) group.example = pair;
}

void Pairs::Add(Pair pair) {
  ++added_;
  waiting_.push_back(std::move(pair));
  while (!waiting_.empty() &&
         (waiting_.size() > kMaxWaiting || waiting_.front().timing() != Timing::kUntimed)) {
    Count(waiting_.front(), groups_);
    waiting_.pop_front();
  }
}

std::vector<PairGroup> Pairs::Groups() const {
  std::map<Key, PairGroup> all = groups_;
  for (const Pair& pair : waiting_) Count(pair, all);
  std::vector<PairGroup> groups;
  groups.reserve(all.size());
  for (auto& [key, group] : all) groups.push_back(std::move(group));
  return groups;
}

}  // namespace replaycheck::model
