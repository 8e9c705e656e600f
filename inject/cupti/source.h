// The event source that CUPTI feeds: callbacks for the calls in the table, modules as they load,
// and the times at which work ran.
#pragma once

#include <cupti.h>

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "inject/calls.h"
#include "inject/cupti/library.h"
#include "inject/recorder.h"

namespace replaycheck::inject {

// There is at most one, and it is never destroyed: CUPTI keeps pointers to it.
class CuptiSource {
 public:
  CuptiSource(const Cupti& cupti, Recorder& recorder) : cupti_(cupti), recorder_(recorder) {}

  absl::Status Start();
  // Takes the times that CUPTI still holds back. It does not wait for the GPU.
  void Flush();
  // Timing a kernel costs a fifth of its launch, so it is done only while times are of use.
  void TimeKernels(bool on);
  // For a forked child, where every callback must do nothing.
  static void Disarm();

 private:
  struct Callback {
    std::string name;
    CallMatch match;
    bool matters_in_range = false;
  };

  static void OnCallback(void* data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* info);
  static void OnBufferWanted(uint8_t** buffer, size_t* size, size_t* most_records);
  static void OnBufferFilled(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size,
                             size_t used);

  absl::Status EnableCallbacks();
  void EnableTimes();
  void EnableRangeCalls(bool enable);
  void OnCall(CUpti_CallbackId id, const CUpti_CallbackData& info);
  void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& info);
  void ReadRecords(uint8_t* buffer, size_t used);
  void Lose(const std::string& what, CUptiResult result);

  Cupti cupti_;
  Recorder& recorder_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  // By callback id.
  std::vector<Callback> callbacks_;
  bool timed_ = false;
  bool timing_kernels_ = false;
};

}  // namespace replaycheck::inject
