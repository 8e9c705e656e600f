#include "inject/window/recording_window.h"

#include <utility>

#include "common/platform/process.h"

namespace replaycheck::inject {
namespace {

// A window that a range opens lasts as long as that range, unless it is told otherwise.
Trigger StopOf(const Options& options) {
  const TriggerKind start = options.start.kind;
  const bool by_range = start == TriggerKind::kNvtx || start == TriggerKind::kProfiler;
  return by_range && options.stop.kind == TriggerKind::kNone ? options.start : options.stop;
}

WindowEdge EdgeOf(const RangeOpened& range) {
  return {.by = TriggerKind::kNvtx,
          .domain = range.domain,
          .name = range.name,
          .push_pop = range.id == RangeId{}};
}

// Pushed ranges have no id, and nest by thread and domain.
bool SameStack(const RangeOpened& range, const auto& other) {
  return range.id == RangeId{} && other.id == RangeId{} && range.thread == other.thread &&
         range.domain == other.domain;
}

}  // namespace

RecordingWindow::RecordingWindow(const Options& options, journal::Writer& journal,
                                 std::function<void()> on_open)
    : start_(options.start),
      stop_(StopOf(options)),
      journal_(journal),
      on_open_(std::move(on_open)),
      state_(start_.kind == TriggerKind::kNone ? State::kOpen : State::kWaiting),
      since_(platform::WallClock()) {}

void RecordingWindow::MoveTo(State next) {
  REPLAYCHECK_ASSERT(next > state_);
  state_ = next;
}

void RecordingWindow::Open(WindowEdge edge) {
  const MutexLock lock(changing_);
  if (!waiting()) return;
  edge.opens = true;
  edge.time = since_ = platform::WallClock();
  edge.launches_before = launches_.exchange(0);
  journal_.Append(edge);
  on_open_();
  MoveTo(State::kOpen);
}

void RecordingWindow::Close(WindowEdge edge) {
  const MutexLock lock(changing_);
  // Only a command may end a window that has not opened.
  if (closed() || (waiting() && edge.by != TriggerKind::kCommand)) return;
  edge.time = platform::WallClock();
  journal_.Append(edge);
  MoveTo(State::kClosed);
}

bool RecordingWindow::AdmitNearEdge(uint64_t launches) {
  if (waiting()) {
    if (start_.kind != TriggerKind::kLaunches || launches_ < start_.amount) {
      launches_ += launches;
      return false;
    }
    Open({.by = TriggerKind::kLaunches});
  }
  if (closed()) return false;
  if (stop_.kind == TriggerKind::kLaunches &&
      launches_.fetch_add(launches) + launches >= stop_.amount)
    Close({.by = TriggerKind::kLaunches});
  return true;
}

void RecordingWindow::On(const RangeOpened& range) {
  if (start_.kind == TriggerKind::kNvtx && range.name == start_.name) Open(EdgeOf(range));
  if (stop_.kind != TriggerKind::kNvtx) return;
  const MutexLock lock(range_mutex_);
  if (last_range_) {
    if (SameStack(*last_range_, range)) ++nested_;
  } else if (range.name == stop_.name) {
    last_range_ = range;
  }
}

void RecordingWindow::On(const RangeClosed& range) {
  if (stop_.kind != TriggerKind::kNvtx) return;
  const MutexLock lock(range_mutex_);
  if (!last_range_) return;
  const bool pops = SameStack(*last_range_, range);
  if (pops && nested_ != 0) {
    --nested_;
  } else if (pops || (range.id != RangeId{} && range.id == last_range_->id)) {
    Close(EdgeOf(*std::exchange(last_range_, std::nullopt)));
  }
}

void RecordingWindow::OnProfilerStart() {
  if (start_.kind == TriggerKind::kProfiler) Open({.by = TriggerKind::kProfiler});
}

void RecordingWindow::OnProfilerStop() {
  if (stop_.kind == TriggerKind::kProfiler) Close({.by = TriggerKind::kProfiler});
}

void RecordingWindow::Tick() {
  const bool opens = waiting();
  const Trigger& next = opens ? start_ : stop_;
  if (next.kind != TriggerKind::kSeconds || platform::WallClock() < since_ + next.amount) return;
  if (opens) {
    Open({.by = TriggerKind::kSeconds});
  } else {
    Close({.by = TriggerKind::kSeconds});
  }
}

}  // namespace replaycheck::inject
