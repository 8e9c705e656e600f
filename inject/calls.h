// The table of the driver calls that are recorded, for any event source.
#pragma once

#include <string_view>

#include "inject/recorder.h"

namespace replaycheck::inject {

using Handler = void (*)(Recorder&, const Call&);

struct CallRow {
  // Without the suffix of a per-thread default stream; its parameters are the same.
  std::string_view name;
  Handler enter = nullptr;
  Handler exit = nullptr;
};

struct CallMatch {
  // Null for a call that is not recorded.
  const CallRow* row = nullptr;
  bool per_thread = false;
};

CallMatch FindCall(std::string_view name);

}  // namespace replaycheck::inject
