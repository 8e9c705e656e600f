// Asks the driver about streams and device memory. A driver call can block for as long as a kernel
// spins, so the calls are made on a helper thread, and whoever asks waits only until a deadline.
#pragma once

#include <cuda.h>

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "inject/cuda/driver.h"
#include "inject/objects/allocations.h"
#include "inject/objects/streams.h"
#include "inject/support/clock.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class GpuReader {
 public:
  // The size of the pinned buffer for each context: one page, which holds any flag or small array
  // of flags.
  static constexpr size_t kLargestRead = 4096;

  GpuReader(const Driver& driver, const Streams& streams, const Allocations& allocations)
      : driver_(driver), streams_(streams), allocations_(allocations) {}

  // Makes the stream and buffer for device reads, before anything is known to be blocked.
  void Prepare(const Context& context) ABSL_LOCKS_EXCLUDED(mutex_);

  // A per-thread default stream is queried on the calling thread, and is kUnseen for any other.
  std::vector<StreamState> Query(const std::vector<Stream*>& streams) ABSL_LOCKS_EXCLUDED(mutex_);
  // Reads host memory on the calling thread, and device memory by a copy. Unset if that fails.
  std::optional<std::string> Read(const Context& context, Address address, size_t size)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether it makes its copies in the stream that has this id in the driver, and so in CUPTI.
  bool OwnsStream(uint64_t id) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits for the call in progress. The caller has first marked what it is about to invalidate.
  void AwaitCurrentCall() ABSL_LOCKS_EXCLUDED(mutex_);
  // No driver call is started afterwards.
  void Stop() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct CopyChannel {
    CUstream stream = nullptr;
    void* buffer = nullptr;
  };

  // Has the helper thread run the job, and returns whether it finished in time. A job may outlive
  // its caller, so it owns all that it uses.
  bool Run(std::function<void()> job, Clock::duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);
  void Serve() ABSL_LOCKS_EXCLUDED(mutex_);
  bool MakeCurrent(const Context& context) const;
  void OpenChannel(const Context& context) ABSL_LOCKS_EXCLUDED(mutex_);
  bool IsMapped(Address address, size_t size) const;
  std::optional<std::string> ReadDevice(const Context& context, Address address, size_t size);

  const Driver& driver_;
  const Streams& streams_;
  const Allocations& allocations_;
  Mutex mutex_{lock_level::kTable};
  ConditionVariable changed_;
  std::function<void()> job_ ABSL_GUARDED_BY(mutex_);
  // The number of jobs that have ended.
  uint64_t finished_ ABSL_GUARDED_BY(mutex_) = 0;
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  // There is a job. It is changed only under the lock.
  std::atomic<bool> running_{false};
  std::atomic<bool> stopped_{false};
  std::vector<const Context*> prepared_ ABSL_GUARDED_BY(mutex_);
  std::vector<uint64_t> stream_ids_ ABSL_GUARDED_BY(mutex_);
  // The helper thread's alone.
  std::map<const Context*, CopyChannel> channels_;
};

}  // namespace replaycheck::inject
