// Reads the program's memory for a capsule, on the calling thread and a stream of its own. No wait
// is without a limit, as a kernel of the program may be waiting for this very thread.
#pragma once

#include <cuda.h>

#include <atomic>
#include <functional>
#include <span>

#include "absl/status/status.h"
#include "common/capsule/manifest.h"
#include "inject/cuda/driver.h"
#include "inject/objects/allocations.h"
#include "inject/support/clock.h"

namespace replaycheck::inject {

// Asks until the answer is no longer CUDA_ERROR_NOT_READY, or the time is up.
CUresult AwaitResult(const std::function<CUresult()>& query, Clock::duration patience);

// Makes a context current, and keeps this thread's calls from spoiling another's stream capture.
class InContext {
 public:
  InContext(const Driver& driver, CUcontext context);
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  const Driver& driver_;
  CUcontext outer_ = nullptr;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// For the context that is current, when it is made and when it is used.
class MemoryCopier {
 public:
  // Making pinned memory can wait for running kernels, so this comes before the first launch.
  // It counts up `blocks_read`.
  MemoryCopier(const Driver& driver, const Allocations& allocations,
               std::atomic<uint64_t>& blocks_read);

  absl::Status Read(const capsule::Region& region, uint64_t offset, std::span<char> bytes);

 private:
  absl::Status ReadBlock(const capsule::Region& region, uint64_t offset, std::span<char> bytes);

  const Driver& driver_;
  const Allocations& allocations_;
  std::atomic<uint64_t>& blocks_read_;
  CUstream stream_ = nullptr;
  // Null if it could not be made.
  void* buffer_ = nullptr;
  // The last copy did not end in time, and owns the buffer until it does.
  bool copy_is_stuck_ = false;
};

}  // namespace replaycheck::inject
