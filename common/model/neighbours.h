// Which kernels' times depend on the work around them, judged from their first launches.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "common/model/work.h"

namespace replaycheck::model {

class Neighbours {
 public:
  static constexpr uint64_t kLaunchesOfKernel = 8;

  // `previous` is what its thread issued before it.
  void Add(const WorkPtr& launch, const Work* previous) {
    if (samples_.size() < kMaxSamples) samples_.push_back(launch);
    if (previous == nullptr || !IsLaunch(previous->kind)) return;
    for (const Touch& read : launch->touches) {
      const auto feeds = [&](const Touch& write) {
        return write.Has(kWrites) && write.address == read.address;
      };
      if (read.Has(kReads) && std::ranges::any_of(previous->touches, feeds))
        warm_.insert(launch->kernel);
    }
  }

  // They read what the kernel before them wrote, which may still have been in a cache.
  const std::set<KernelId>& warm() const { return warm_; }

  // They ran while a kernel of another stream did.
  std::set<KernelId> Overlapping() const {
    std::vector<WorkPtr> timed = samples_;
    std::erase_if(timed, [](const WorkPtr& work) { return !work->ran; });
    std::ranges::sort(timed, {}, [](const WorkPtr& work) { return work->ran->start; });
    std::set<KernelId> kernels;
    const Work* longest = nullptr;
    for (const WorkPtr& work : timed) {
      if (longest != nullptr && longest->ran->end > work->ran->start &&
          longest->position.stream != work->position.stream)
        kernels.insert({longest->kernel, work->kernel});
      if (longest == nullptr || work->ran->end > longest->ran->end) longest = work.get();
    }
    return kernels;
  }

 private:
  static constexpr size_t kMaxSamples = 4096;

  std::vector<WorkPtr> samples_;
  std::set<KernelId> warm_;
};

}  // namespace replaycheck::model
