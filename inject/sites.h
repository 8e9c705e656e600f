// Call sites: stacks taken now, and turned into a file and line only if a finding needs one.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "common/platform/symbols.h"
#include "common/types/events.h"

namespace replaycheck::inject {

class Sites {
 public:
  SiteId Capture();
  // The innermost frame that is the program's own. For one thread at a time.
  SiteLocated Locate(SiteId id);

 private:
  std::mutex mutex_;
  std::map<std::vector<uintptr_t>, SiteId> ids_;
  std::vector<const std::vector<uintptr_t>*> stacks_;
  platform::Symboliser symboliser_;
};

}  // namespace replaycheck::inject
