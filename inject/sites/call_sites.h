// Where the program made a call. A stack is taken at the call, and turned into a file and a line
// only if a finding needs one.
//
// Taking a stack costs about as much as a launch, so each use has a quota. Calls past it have no
// site.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/platform/symbols.h"
#include "common/types/events.h"
#include "inject/sites/python_stack.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// How many stacks one use has taken.
using SitesTaken = std::atomic<uint32_t>;

// The uses that have one quota for the whole process. Each kernel and graph has its own.
enum class SiteUse : uint8_t { kAllocation, kOrdering, kWork };

class CallSites {
 public:
  // The line of Python that the thread is running, or else its native stack.
  SiteId Capture();
  // Both give none once the quota is used up.
  SiteId CaptureFor(SiteUse use) {
    // Findings name memory by where it was allocated, and a program makes most of its allocations
    // at its start. Other calls repeat in loops, so the first ones show every site that there is.
    constexpr uint32_t kSitesOfAllocations = 4096;
    constexpr uint32_t kSitesOfOtherCalls = 1024;
    return CaptureWithin(taken_[static_cast<size_t>(use)],
                         use == SiteUse::kAllocation ? kSitesOfAllocations : kSitesOfOtherCalls);
  }
  SiteId CaptureWithin(SitesTaken& taken, uint32_t quota) {
    if (taken.load(std::memory_order_relaxed) >= quota) [[likely]]
      return {};
    taken.fetch_add(1, std::memory_order_relaxed);
    return Capture();
  }
  // Cheaper than a stack. None unless the thread is running Python.
  SiteId CapturePython();
  // Whether Locate has its answer already, and need not read the program's debug information.
  bool IsPython(SiteId id) ABSL_LOCKS_EXCLUDED(mutex_);
  // The innermost frame that is the program's own. For one thread at a time.
  SiteLocated Locate(SiteId id) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // A native stack, or else the file, line and function of Python.
  using Key = std::tuple<std::vector<uintptr_t>, std::string, uint32_t, std::string>;

  SiteId Add(Key key) ABSL_LOCKS_EXCLUDED(mutex_);

  Mutex mutex_{lock_level::kTable};
  std::map<Key, SiteId> ids_ ABSL_GUARDED_BY(mutex_);
  std::vector<const Key*> keys_ ABSL_GUARDED_BY(mutex_);
  // By SiteUse.
  std::array<SitesTaken, 3> taken_{};
  const std::optional<PythonStack> python_ = PythonStack::Find();
  platform::Symboliser symboliser_;
};

}  // namespace replaycheck::inject
