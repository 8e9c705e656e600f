#include "inject/capture/stream_stops.h"

#include <cstddef>
#include <memory>
#include <utility>

#include "common/platform/process.h"
#include "inject/support/own_thread.h"

namespace replaycheck::inject {
namespace {

// Short beside the saving itself, and long enough to leave the core to the program.
constexpr std::chrono::microseconds kBetweenLooksAtStop{200};

}  // namespace

StreamStops::StreamStops(const Driver& driver, const std::atomic<uint64_t>& progress)
    : driver_(driver), progress_(progress) {
  platform::HideFromForks(pages_, sizeof(Pages));
  if (driver_.mem_host_register(pages_, sizeof(Pages), CU_MEMHOSTREGISTER_DEVICEMAP) !=
          CUDA_SUCCESS ||
      driver_.mem_host_get_device_pointer(&on_device_, pages_, 0) != CUDA_SUCCESS)
    on_device_ = 0;
}

bool StreamStops::Add(CUstream stream, Stop::Errand errand) {
  if (on_device_ == 0 || used_ == pages_->words.size()) return false;
  const CUdeviceptr address = on_device_ + (used_ * sizeof(Words));
  Words* const words = &pages_->words[used_++];
  const auto stop = std::make_shared<Stop>(progress_);
  stop->Give(std::move(errand));
  // The thread comes first: if it cannot be started, the stream must not wait for it.
  RunOnOwnThread([words, stop] {
    while (words->reached == 0) platform::Pause(kBetweenLooksAtStop);
    stop->Reached();
    words->released = 1;
  });
  if (driver_.stream_write_value(stream, address + offsetof(Words, reached), 1,
                                 CU_STREAM_WRITE_VALUE_DEFAULT) == CUDA_SUCCESS &&
      driver_.stream_wait_value(stream, address + offsetof(Words, released), 1,
                                CU_STREAM_WAIT_VALUE_EQ) == CUDA_SUCCESS)
    return true;
  stop->Give(nullptr);
  words->reached = 1;
  return false;
}

}  // namespace replaycheck::inject
