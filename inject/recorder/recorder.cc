#include "inject/recorder/recorder.h"

#include <functional>
#include <utility>

#include "inject/window/nvtx.h"

namespace replaycheck::inject {

Recorder::Recorder(const Options& options, const Driver& driver, journal::Writer& journal,
                   CallSites& sites)
    : driver_(driver),
      journal_(journal),
      allocations_(journal, /*journalled=*/options.start.kind == TriggerKind::kNone),
      unknowns_(journal),
      streams_(driver, journal),
      kernels_(driver, journal, modules_, allocations_),
      graphs_(driver, journal, kernels_, allocations_, unknowns_),
      probe_(options, driver, journal, streams_, allocations_),
      window_(options, journal, [this] { WindowOpened(); }),
      work_(journal, sites, streams_, allocations_, kernels_, graphs_, probe_, window_, ncu_),
      ranges_(driver, journal, sites, streams_, probe_, window_, work_, ncu_),
      stream_recorder_(streams_, probe_),
      events_(journal, sites, streams_, window_),
      syncs_(journal, streams_, probe_, window_, ncu_),
      memory_(driver, sites, streams_, allocations_, probe_),
      module_recorder_(driver, modules_, kernels_, probe_) {
  if (!window_.waiting()) nvtx::RecordTo(journal);
}

void Recorder::WindowOpened() {
  allocations_.StartJournalling();
  nvtx::RecordTo(journal_);
  probe_.WindowOpened();
}

void Recorder::ContextDestroying(CUcontext context) {
  if (ncu_.inserter) ncu_.inserter->End(context);
  probe_.LookAtHostMemory();
  streams_.Destroying(context);
  allocations_.RemoveAll(context);
  kernels_.ForgetHandles();
  probe_.AwaitDriverCall();
}

NcuStallDetector& Recorder::DetectNcuStalls() {
  ncu_.stall_detector =
      std::make_unique<NcuStallDetector>(driver_, journal_, streams_, allocations_);
  return *ncu_.stall_detector;
}

void Recorder::InsertRanges(std::vector<InsertedRange> ranges) {
  ncu_.inserter = std::make_unique<RangeInserter>(
      std::move(ranges), std::bind_front(&RangeRecorder::InsertMarker, &ranges_));
}

absl::Status Recorder::Capture(const capsule::Request& request) {
  const absl::StatusOr<ncu::Filter> filter = ncu::Filter::From(request.filter);
  if (filter.ok())
    ncu_.capturer = std::make_unique<Capturer>(request, *filter, driver_, journal_, allocations_,
                                               streams_, graphs_.reader());
  return filter.status();
}

void Recorder::BeforeExit() {
  if (ncu_.capturer) ncu_.capturer->End();
  if (ncu_.inserter) ncu_.inserter->End();
}

}  // namespace replaycheck::inject
