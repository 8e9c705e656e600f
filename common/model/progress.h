// The launches that have not been seen to finish, for a run that is cut short.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/model/work.h"

namespace replaycheck::model {

class Progress {
 public:
  explicit Progress(const Order& order) : order_(order) {}

  void Launched(const WorkPtr& work) {
    if (latest_.size() >= sweep_at_) {
      absl::erase_if(latest_, [&](const auto& entry) { return Finished(*entry.second); });
      sweep_at_ = std::max(kFirstSweep, 2 * latest_.size());
    }
    latest_[{work->position.stream, work->kernel}] = work;
  }

  void Refused(const Work& work) { latest_.erase({work.position.stream, work.kernel}); }

  // All that came before it on its stream has then finished too.
  void SeenToFinish(Position position) {
    uint64_t& index = finished_[position.stream];
    index = std::max(index, position.index);
  }

  // The latest launch of each kernel on each stream, in the order of issue.
  std::vector<WorkPtr> InFlight() const {
    std::vector<WorkPtr> launches;
    for (const auto& [key, work] : latest_) {
      if (!Finished(*work)) launches.push_back(work);
    }
    std::ranges::sort(launches, {}, &Work::id);
    return launches;
  }

 private:
  static constexpr size_t kFirstSweep = 4096;

  bool Finished(const Work& work) const {
    const auto seen = finished_.find(work.position.stream);
    return order_.Complete(work.position) ||
           (seen != finished_.end() && work.position.index <= seen->second);
  }

  const Order& order_;
  absl::flat_hash_map<std::pair<StreamId, KernelId>, WorkPtr> latest_;
  absl::flat_hash_map<StreamId, uint64_t> finished_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace replaycheck::model
