#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/platform/descriptors_posix.h"
#include "common/platform/watchpoint.h"

namespace replaycheck::platform {
namespace {

std::optional<uint64_t> IdOfEvent(int descriptor) {
  uint64_t id = 0;
  return ioctl(descriptor, PERF_EVENT_IOC_ID, &id) == 0 ? std::optional(id) : std::nullopt;
}

}  // namespace

std::unique_ptr<Watchpoint> Watchpoint::Set(uint32_t thread, uint64_t address, size_t size,
                                            Kind kind) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.size = sizeof attributes;
  attributes.bp_type = kind == Kind::kStores ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW;
  attributes.bp_addr = address;
  attributes.bp_len = size;
  // An ordinary user may watch no more than that.
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  constexpr int kAnyCpu = -1;
  constexpr int kNoGroup = -1;
  const int descriptor = AboveStandardStreams(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, thread, kAnyCpu, kNoGroup, PERF_FLAG_FD_CLOEXEC)));
  const std::optional<uint64_t> id = IdOfEvent(descriptor);
  return id ? std::make_unique<Watchpoint>(descriptor, *id) : nullptr;
}

Watchpoint::~Watchpoint() {
  if (IdOfEvent(descriptor_) == id_) close(descriptor_);
}

void Watchpoint::Enable(bool on) const {
  if (IdOfEvent(descriptor_) == id_)
    ioctl(descriptor_, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

std::optional<uint64_t> Watchpoint::Count() const {
  uint64_t count = 0;
  if (IdOfEvent(descriptor_) != id_ || read(descriptor_, &count, sizeof count) != sizeof count)
    return std::nullopt;
  return count;
}

}  // namespace replaycheck::platform
