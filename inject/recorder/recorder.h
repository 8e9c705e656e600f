// Turns the program's driver calls into events, whichever source reports them.
//
// This class only owns the parts and joins them. Each kind of call has a recorder of its own, and
// the handlers in inject/calls pass a call's parameters to one of those. The journal, the tables of
// live objects and the probe are behind them.
#pragma once

#include <vector>

#include "common/options/options.h"
#include "common/options/ranges.h"
#include "inject/cuda/unknown_features.h"
#include "inject/recorder/event_recorder.h"
#include "inject/recorder/memory_recorder.h"
#include "inject/recorder/module_recorder.h"
#include "inject/recorder/range_recorder.h"
#include "inject/recorder/stream_recorder.h"
#include "inject/recorder/sync_recorder.h"
#include "inject/recorder/work_recorder.h"

namespace replaycheck::inject {

class Recorder {
 public:
  Recorder(const Options& options, const Driver& driver, journal::Writer& journal,
           CallSites& sites);

  // For the handlers

  WorkRecorder& work() { return work_; }
  RangeRecorder& ranges() { return ranges_; }
  StreamRecorder& streams() { return stream_recorder_; }
  EventRecorder& events() { return events_; }
  SyncRecorder& syncs() { return syncs_; }
  MemoryRecorder& memory() { return memory_; }
  ModuleRecorder& modules() { return module_recorder_; }
  Graphs& graphs() { return graphs_; }
  UnknownFeatures& unknowns() { return unknowns_; }
  // Null unless capsules are asked for.
  Capturer* capturer() { return ncu_.capturer.get(); }

  // For the event sources

  Kernels& kernels() { return kernels_; }
  void DriverStarted() { probe_.DriverStarted(); }
  void ContextDestroying(CUcontext context);
  bool ProbeOwnsStream(uint64_t id) { return probe_.OwnsStream(id); }

  // For the session

  RecordingWindow& window() { return window_; }
  // These three come before the first call, if at all.
  NcuStallDetector& DetectNcuStalls();
  void InsertRanges(std::vector<InsertedRange> ranges);
  absl::Status Capture(const capsule::Request& request);
  // Ends an inserted range, and the capsules that are open.
  void BeforeExit();
  bool ProbeIsObserving() const { return probe_.Observing(); }
  void StopProbe() { probe_.Stop(); }

 private:
  void WindowOpened();

  const Driver& driver_;
  journal::Writer& journal_;

  // What the recorders share.
  Allocations allocations_;
  UnknownFeatures unknowns_;
  Streams streams_;
  Modules modules_;
  Kernels kernels_;
  Graphs graphs_;
  Probe probe_;
  RecordingWindow window_;
  NcuHelpers ncu_;

  WorkRecorder work_;
  RangeRecorder ranges_;
  StreamRecorder stream_recorder_;
  EventRecorder events_;
  SyncRecorder syncs_;
  MemoryRecorder memory_;
  ModuleRecorder module_recorder_;
};

}  // namespace replaycheck::inject
