// Counts the program's other threads. If there are none, a store from the host is the launcher's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "common/platform/process.h"

namespace replaycheck::inject {

class Threads {
 public:
  // CUPTI's threads bear the program's name. It starts one as it is subscribed to and one as the
  // driver's start ends, so they are those that have appeared by then, since this object was made.
  void DriverStarted() {
    constexpr size_t kCuptiThreads = 2;
    std::vector<uint32_t> appeared = platform::ProgramThreads();
    std::erase_if(appeared, [&](uint32_t id) { return std::ranges::count(first_, id) != 0; });
    // Other threads of the program may have been starting their own meanwhile.
    if (first_.size() > 1 && appeared.size() != kCuptiThreads) return;
    const std::scoped_lock lock(mutex_);
    tools_ = std::move(appeared);
  }

  uint32_t Others() {
    const std::vector<uint32_t> all = platform::ProgramThreads();
    // Where threads cannot be listed, there may be some.
    if (all.empty()) return 1;
    const uint32_t self = platform::ThreadId();
    const std::scoped_lock lock(mutex_);
    return std::ranges::count_if(
        all, [&](uint32_t id) { return id != self && std::ranges::count(tools_, id) == 0; });
  }

 private:
  const std::vector<uint32_t> first_ = platform::ProgramThreads();
  std::mutex mutex_;
  std::vector<uint32_t> tools_;
};

}  // namespace replaycheck::inject
