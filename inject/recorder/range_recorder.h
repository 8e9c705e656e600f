// Records profiler ranges: cuProfilerStart and cuProfilerStop, and the calls between them that
// ncu's range replay may refuse.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "inject/recorder/work_recorder.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class RangeRecorder {
 public:
  RangeRecorder(const Driver& driver, journal::Writer& journal, CallSites& sites, Streams& streams,
                Probe& probe, RecordingWindow& window, WorkRecorder& work, const NcuHelpers& ncu)
      : driver_(driver),
        journal_(journal),
        sites_(sites),
        streams_(streams),
        probe_(probe),
        window_(window),
        work_(work),
        ncu_(ncu) {}

  // On entry to the call. WorkRecorder::End follows at its exit.
  void Marker(const Call& call, WorkKind kind);
  // Makes a marker of the library's own.
  void InsertMarker(const Context& context, WorkKind kind);
  bool inserts_ranges() const { return ncu_.inserter != nullptr; }

  bool InRange() const {
    return last_marker_.load(std::memory_order_relaxed) == WorkKind::kProfilerStart;
  }
  // For a call that range replay may refuse, while InRange. Each is journalled once in a range.
  void NoteCallInRange(const std::string& name) ABSL_LOCKS_EXCLUDED(mutex_);
  // It is called with true as a range starts, and with false as it ends.
  void SetListener(std::function<void(bool)> listener) { listener_ = std::move(listener); }

 private:
  const Driver& driver_;
  journal::Writer& journal_;
  CallSites& sites_;
  Streams& streams_;
  Probe& probe_;
  RecordingWindow& window_;
  WorkRecorder& work_;
  const NcuHelpers& ncu_;
  std::function<void(bool)> listener_;
  std::atomic<WorkKind> last_marker_{WorkKind::kOther};
  Mutex mutex_{lock_level::kTableUser};
  std::set<std::string> noted_calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
