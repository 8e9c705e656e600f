// The event source that CUPTI feeds: callbacks for the calls in the table, modules as they load,
// and the times at which work ran.
//
// Callbacks run on the program's thread, inside its driver call. Times arrive later, in buffers
// that CUPTI hands over on a thread of its own or during a flush.
#pragma once

#include <cupti.h>

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "inject/calls/table.h"
#include "inject/cupti/library.h"
#include "inject/cupti/quiet_moment.h"
#include "inject/recorder/recorder.h"
#include "inject/support/log.h"

namespace replaycheck::inject {

// There is at most one, and once started it is never destroyed: CUPTI keeps pointers to it.
class CuptiSource {
 public:
  CuptiSource(const Cupti& cupti, const Driver& driver, journal::Writer& journal,
              Recorder& recorder)
      : cupti_(cupti), driver_(driver), journal_(journal), recorder_(recorder) {}

  // Fails with AlreadyExists if another client has CUPTI. After any failure it may be destroyed.
  absl::Status Start();
  // Takes the times that CUPTI still holds back. It does not wait for the GPU.
  void Flush();
  // Timing a kernel costs a fifth of its launch, so it is done only while times are of use. A
  // change can be put off, so this is to be called again and again.
  void SetTiming(bool on);
  // Switches all records off at once, as no later time is needed.
  void EndTiming();
  // For a forked child, where every callback must do nothing.
  static void Disarm();

 private:
  // Above every driver callback's id, with room for later releases.
  static constexpr CUpti_CallbackId kCallbackLimit = 1500;

  // The time that the library adds to a call, kept only for the log.
  struct Cost {
    // A callback that takes longer has held a launch, or decoded a kernel.
    static constexpr Time kQuick = 20 * kMicrosecond;

    void Add(Time taken) {
      ++count;
      time += taken;
      if (taken < kQuick) quick += taken;
    }
    std::atomic<uint64_t> count{0};
    std::atomic<Time> time{0};
    std::atomic<Time> quick{0};
  };

  struct Callback {
    std::string name;
    CallMatch match;
    // Range replay may refuse it, so it is reported between profiler markers.
    bool matters_in_range = false;
    // CUPTI makes a record of its work.
    bool is_timed = false;
  };

  static void OnCallback(void* data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* info);
  static void OnBufferWanted(uint8_t** buffer, size_t* size, size_t* most_records);
  static void OnBufferFilled(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size,
                             size_t used);

  CUptiResult EnableCall(CUpti_CallbackId id, bool enable);
  absl::Status EnableCallbacks();
  void EnableTimes();
  // Switches the records of copies between GPUs. False if that had to be put off.
  bool SwitchLastKind(bool on);
  void LogCosts() const;
  void EnableRangeCalls(bool enable);
  // The slower way, for events other than calls, and for all while their costs are counted.
  void OnAnyEvent(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* info);
  void OnCall(CUpti_CallbackId id, const CUpti_CallbackData& info);
  void OnResource(CUpti_CallbackId id, const CUpti_ResourceData* data);
  void ReadRecords(uint8_t* buffer, size_t used);
  void Lose(const std::string& what, CUptiResult result);

  Cupti cupti_;
  const Driver& driver_;
  journal::Writer& journal_;
  Recorder& recorder_;
  const bool counts_costs_ = Logging();
  CUpti_SubscriberHandle subscriber_ = nullptr;
  // By callback id.
  std::vector<Callback> callbacks_;
  // CUPTI gives times at all, and it gives them now.
  bool timed_ = false;
  bool timing_ = false;
  bool last_kind_on_ = true;
  // How often in a row SwitchLastKind has been put off.
  uint32_t busy_moments_ = 0;
  QuietMoment quiet_;
  std::array<Cost, kCallbackLimit> costs_;
};

}  // namespace replaycheck::inject
