// The launches that have not been seen to finish. They are the suspects when a run hangs, faults or
// is cut short.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/model/id_map.h"
#include "common/model/work.h"

namespace replaycheck::model {

class Progress {
 public:
  explicit Progress(const Order& order) : order_(order) {}

  void Launched(const WorkPtr& work) {
    if (latest_.size() + finished_.size() >= sweep_at_) Sweep();
    latest_[{work->position.stream, work->kernel}] = work;
  }

  void Refused(const Work& work) { latest_.erase({work.position.stream, work.kernel}); }

  // For work that CUPTI timed, or that the probe saw finish. All before it on its stream has then
  // finished too.
  void SeenToFinish(const Work& work) {
    uint64_t& index = finished_[work.position.stream];
    index = std::max(index, work.position.index);
    const auto latest = latest_.find({work.position.stream, work.kernel});
    if (latest != latest_.end() && latest->second.get() == &work) latest_.erase(latest);
  }

  // Of each kernel on each stream, the latest launch if it is unfinished. They are in the order of
  // issue.
  std::vector<WorkPtr> InFlight() const {
    std::vector<WorkPtr> launches;
    for (const auto& [key, work] : latest_) {
      if (!Finished(*work)) launches.push_back(work);
    }
    std::ranges::sort(launches, {}, &Work::id);
    return launches;
  }

 private:
  // A sweep costs a pass over the tables, so it waits until they have doubled, and have this size.
  static constexpr size_t kFirstSweep = 4096;

  void Sweep() {
    absl::erase_if(latest_, [&](const auto& entry) { return Finished(*entry.second); });
    finished_.EraseIf([&](StreamId stream, uint64_t index) {
      return order_.Complete({.stream = stream, .index = index});
    });
    sweep_at_ = std::max(kFirstSweep, 2 * (latest_.size() + finished_.size()));
  }

  bool Finished(const Work& work) const {
    const uint64_t* seen = finished_.Find(work.position.stream);
    return order_.Complete(work.position) || (seen != nullptr && work.position.index <= *seen);
  }

  const Order& order_;
  absl::flat_hash_map<std::pair<StreamId, KernelId>, WorkPtr> latest_;
  IdMap<StreamId, uint64_t> finished_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace replaycheck::model
