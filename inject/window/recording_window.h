// The part of the run that is recorded, as --start and --stop choose it. Without triggers it is the
// whole run, unless a command ends it early.
//
// A window goes from waiting to open to closed, and never back. A command can also close it while
// it waits. Every call reads the state without a lock.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "common/journal/writer.h"
#include "common/options/options.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class RecordingWindow {
 public:
  // `on_open` journals what was left out until then. It is not called if the window starts open.
  RecordingWindow(const Options& options, journal::Writer& journal, std::function<void()> on_open);

  bool waiting() const { return state_.load(std::memory_order_acquire) == State::kWaiting; }
  bool open() const { return state_.load(std::memory_order_acquire) == State::kOpen; }
  bool closed() const { return state_.load(std::memory_order_relaxed) == State::kClosed; }

  // Counts a call that launches this many kernels, and says whether it lies inside.
  bool Admit(uint64_t launches) ABSL_LOCKS_EXCLUDED(changing_) {
    if (open() && stop_.kind != TriggerKind::kLaunches) [[likely]]
      return true;
    return AdmitNearEdge(launches);
  }
  void On(const RangeOpened& range) ABSL_LOCKS_EXCLUDED(range_mutex_, changing_);
  void On(const RangeClosed& range) ABSL_LOCKS_EXCLUDED(range_mutex_, changing_);
  void OnProfilerStart() ABSL_LOCKS_EXCLUDED(changing_);
  void OnProfilerStop() ABSL_LOCKS_EXCLUDED(changing_);
  // Follows the triggers that go by the clock.
  void Tick() ABSL_LOCKS_EXCLUDED(changing_);

  void Open(WindowEdge edge) ABSL_LOCKS_EXCLUDED(changing_);
  void Close(WindowEdge edge) ABSL_LOCKS_EXCLUDED(changing_);

 private:
  enum class State : uint8_t { kWaiting, kOpen, kClosed };

  // For a window that is not open, or that a number of launches will close.
  bool AdmitNearEdge(uint64_t launches) ABSL_LOCKS_EXCLUDED(changing_);
  void MoveTo(State next) ABSL_EXCLUSIVE_LOCKS_REQUIRED(changing_);

  const Trigger start_;
  const Trigger stop_;
  journal::Writer& journal_;
  std::function<void()> on_open_;
  std::atomic<State> state_;
  // Since the last change of state.
  std::atomic<uint64_t> launches_{0};
  std::atomic<Time> since_;
  // Held across a change of state, so that the journal has each edge once and in order.
  Mutex changing_{lock_level::kWindowState};

  Mutex range_mutex_ ABSL_ACQUIRED_BEFORE(changing_){lock_level::kWindowTrigger};
  // The range whose end closes the window, and how many are pushed on top of it.
  std::optional<RangeOpened> last_range_ ABSL_GUARDED_BY(range_mutex_);
  uint64_t nested_ ABSL_GUARDED_BY(range_mutex_) = 0;
};

}  // namespace replaycheck::inject
