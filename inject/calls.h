// The table of the driver calls that are recorded, for any event source.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "inject/recorder.h"

namespace replaycheck::inject {

using Handler = void (*)(Recorder&, const Call&);

// A call's arguments as a hook gets them, one to a word. There are at most this many.
using Arguments = std::array<uint64_t, 14>;

struct CallRow {
  // Without the suffix of a per-thread default stream; its parameters are the same.
  std::string_view name;
  // Lays them out as CUPTI does, in no more space. Null where the handlers read none.
  void (*pack)(const Arguments& arguments, void* params) = nullptr;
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
