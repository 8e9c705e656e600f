// What the library does only inside ncu, or to make capsules for it. Each part is made, if at all,
// before the first call.
#pragma once

#include <memory>

#include "inject/capture/capturer.h"
#include "inject/ncu/range_inserter.h"
#include "inject/ncu/stall_detector.h"

namespace replaycheck::inject {

struct NcuHelpers {
  std::unique_ptr<NcuStallDetector> stall_detector;
  std::unique_ptr<RangeInserter> inserter;
  std::unique_ptr<Capturer> capturer;

  bool Any() const { return stall_detector || inserter || capturer; }
};

}  // namespace replaycheck::inject
