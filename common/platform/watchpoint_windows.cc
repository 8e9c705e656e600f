#include "common/platform/watchpoint.h"

namespace replaycheck::platform {

// Here a debug register raises an exception in the program's thread, which could do harm.
std::unique_ptr<Watchpoint> Watchpoint::Set(uint32_t /*thread*/, uint64_t /*address*/,
                                            size_t /*size*/, Kind /*kind*/) {
  return nullptr;
}

// None is ever made here, so there is nothing to close.
Watchpoint::~Watchpoint() {}

void Watchpoint::Enable(bool /*on*/) const {}

std::optional<uint64_t> Watchpoint::Count() const { return std::nullopt; }

}  // namespace replaycheck::platform
