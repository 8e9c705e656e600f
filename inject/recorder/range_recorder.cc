#include "inject/recorder/range_recorder.h"

namespace replaycheck::inject {

void RangeRecorder::Marker(const Call& call, WorkKind kind) {
  const bool start = kind == WorkKind::kProfilerStart;
  if (call.context == nullptr) return;
  // ncu ignores a marker that changes nothing. A stop with no start ends profiling, but no range.
  const WorkKind last = last_marker_.exchange(kind);
  if (last == kind) return;
  const bool bounds_range = start || last == WorkKind::kProfilerStart;
  if (start) window_.OnProfilerStart();
  if (listener_) listener_(start);
  if (!window_.open()) return;
  const WorkId marker = work_.BeginMarker(call, kind);
  const Context& context = streams_.ContextOf(call.context);
  if (bounds_range) probe_.HoldMarker(context, marker);
  if (!start) window_.OnProfilerStop();
  const MutexLock lock(mutex_);
  noted_calls_.clear();
}

void RangeRecorder::InsertMarker(const Context& context, WorkKind kind) {
  CUcontext current = nullptr;
  driver_.ctx_get_current(&current);
  if (current != context.handle) driver_.ctx_set_current(context.handle);
  Call call{.context = context.handle};
  Marker(call, kind);
  call.result =
      (kind == WorkKind::kProfilerStart ? driver_.profiler_start : driver_.profiler_stop)();
  work_.End(call);
  if (current != context.handle) driver_.ctx_set_current(current);
  if (!call.ok()) journal_.Append(EvidenceLost{"the driver refused a profiler marker"});
}

void RangeRecorder::NoteCallInRange(const std::string& name) {
  if (!window_.open()) return;
  const MutexLock lock(mutex_);
  if (noted_calls_.insert(name).second)
    journal_.Append(CallInRange{.name = name, .site = sites_.CaptureFor(SiteUse::kWork)});
}

}  // namespace replaycheck::inject
