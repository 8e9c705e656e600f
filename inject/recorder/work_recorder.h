// Records the work that goes into streams: launches, copies, gates and profiler markers.
//
// Work is journalled on entry to its call, before the driver has it, so that the journal of a hung
// or killed run has it too. The probe may hold it from then until the call's exit. The path of an
// ordinary launch takes no lock and allocates nothing.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "inject/kernels/graphs.h"
#include "inject/kernels/kernels.h"
#include "inject/probe/probe.h"
#include "inject/recorder/call.h"
#include "inject/recorder/ncu_helpers.h"
#include "inject/sites/call_sites.h"
#include "inject/window/recording_window.h"

namespace replaycheck::inject {

struct KernelLaunch {
  CUfunction function = nullptr;
  CUstream stream = nullptr;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  uint32_t shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  WorkFlags flags = 0;
  std::span<const CUlaunchAttribute> attributes;
};

class WorkRecorder {
 public:
  WorkRecorder(journal::Writer& journal, CallSites& sites, Streams& streams,
               Allocations& allocations, Kernels& kernels, Graphs& graphs, Probe& probe,
               RecordingWindow& window, NcuHelpers& ncu)
      : journal_(journal),
        sites_(sites),
        streams_(streams),
        allocations_(allocations),
        kernels_(kernels),
        graphs_(graphs),
        probe_(probe),
        window_(window),
        ncu_(ncu) {}

  // On entry to a call that issues work. End follows at its exit.
  void BeginKernel(const Call& call, const KernelLaunch& launch);
  void BeginGraph(const Call& call, CUgraphExec handle, CUstream stream_handle);
  // For a copy or a memset. `work` comes with its action alone, which is too large to copy each
  // time.
  void BeginTransfer(const Call& call, CUstream stream_handle, WorkIssued& work);
  // For any other. For work that can block its stream, `gate` is what it waits on: an address or a
  // function.
  void Begin(const Call& call, CUstream stream_handle, const Action& action, uint64_t gate = 0,
             std::span<const WaitCondition> conditions = {});
  WorkId BeginMarker(const Call& call, WorkKind kind);
  void End(const Call& call);
  // Lets go of this thread's hold, once recording has stopped.
  static void AbandonCall();

 private:
  // Gives the work its time, which counts from the end of any other thread's hold.
  void Enter(WorkIssued& work);
  // Whether work with this many kernels is to be recorded.
  bool Admit(Stream& stream, uint64_t launches, bool waits);
  // For any work but a launch, up to its issue. Null if it is not to be journalled.
  Stream* Prepare(const Call& call, CUstream stream_handle, WorkIssued& work);
  void BeforeInsertedRange(const Action& action, std::string_view symbol, Stream& stream);
  // These three issue the launch of a kernel or a graph. The first is for a decision that wants no
  // hold, and the others for one that does.
  void IssueFreely(const Call& call, Stream& stream, WorkIssued& work);
  void IssueUnderHold(const Call& call, Stream& stream, WorkIssued& work, HoldDecision decision,
                      const HeldLaunch& launch);
  void IssueKernelUnderHold(const Call& call, Stream& stream, WorkIssued& work,
                            HoldDecision decision, Kernel& kernel, const code::Binding& binding);
  // For a call with a hold or a gate, one that was refused or not journalled, and any inside ncu.
  void EndUnusual(const Call& call);
  void RecordEventNodes(const Stream& stream, const std::vector<EventNode>& nodes,
                        bool before_launch);
  // Gives the work its id, and journals it.
  WorkId Issue(const Call& call, Stream* stream, WorkIssued& work);

  journal::Writer& journal_;
  CallSites& sites_;
  Streams& streams_;
  Allocations& allocations_;
  Kernels& kernels_;
  Graphs& graphs_;
  Probe& probe_;
  RecordingWindow& window_;
  NcuHelpers& ncu_;
  // Every launch of every thread changes it, so it has a cache line of its own.
  alignas(64) std::atomic<uint64_t> work_count_{0};
};

}  // namespace replaycheck::inject
