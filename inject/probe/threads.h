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
  // CUPTI's threads bear the program's name. They are those that appear between these two calls,
  // which surround its start and the making of a context.
  void BeforeToolStarts() {
    const std::scoped_lock lock(mutex_);
    before_ = platform::ProgramThreads();
  }
  void AfterToolStarts() {
    const std::scoped_lock lock(mutex_);
    std::vector<uint32_t> appeared = platform::ProgramThreads();
    std::erase_if(appeared, [&](uint32_t id) { return std::ranges::count(before_, id) != 0; });
    // More than one means that the program was starting threads too.
    if (appeared.size() == 1) tools_.push_back(appeared[0]);
  }

  uint32_t Others() {
    const std::scoped_lock lock(mutex_);
    const uint32_t self = platform::ThreadId();
    return std::ranges::count_if(platform::ProgramThreads(),
                                 [&](uint32_t id) { return id != self && std::ranges::count(tools_, id) == 0; });
  }

 private:
  std::mutex mutex_;
  std::vector<uint32_t> before_;
  std::vector<uint32_t> tools_;
};

}  // namespace replaycheck::inject
