// Makes a stream pause after the work that it has so far, without keeping its thread back.
//
// The stream writes a word of pinned memory, and then waits for a second one. A thread of the
// library sees the first, runs the errand, and writes the second. A host function would be simpler,
// but the driver runs those one at a time, so one of the program could block it for ever.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>

#include "inject/capture/stop.h"
#include "inject/cuda/driver.h"

namespace replaycheck::inject {

// For the context that is current, when it is made and when it is used. Its owner locks it.
class StreamStops {
 public:
  // Pinning memory can wait for running kernels, so this comes before the first launch.
  StreamStops(const Driver& driver, const std::atomic<uint64_t>& progress);

  // False if the driver refuses, or if there have been too many. The errand then never runs.
  bool Add(CUstream stream, Stop::Errand errand);

 private:
  struct Words {
    std::atomic<uint32_t> reached{0};
    std::atomic<uint32_t> released{0};
  };
  // Whole pages, as the driver pins those.
  struct alignas(4096) Pages {
    std::array<Words, 8192> words;
  };

  const Driver& driver_;
  const std::atomic<uint64_t>& progress_;
  // Never freed, and not the driver's, as a stop's thread can outlive the context.
  Pages* pages_ = new Pages;
  // Zero if they could not be pinned.
  CUdeviceptr on_device_ = 0;
  size_t used_ = 0;
};

}  // namespace replaycheck::inject
