// Finds a moment at which no thread is inside a call that issues work. It takes no lock, and a
// thread usually has a counter to itself, so launches on several threads do not slow each other.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <utility>

#include "absl/functional/function_ref.h"
#include "inject/support/clock.h"

namespace replaycheck::inject {

class QuietMoment {
 public:
  // On entry to such a call. It waits while a task runs.
  void Enter() {
    Caller& caller = caller_;
    if (caller.counter == nullptr) [[unlikely]]
      caller.counter = &counters_[next_counter_++ % counters_.size()];
    if (std::exchange(caller.inside, true)) return;
    ++caller.counter->inside;
    if (wanted_) [[unlikely]]
      AwaitTask();
  }
  static void Leave() {
    Caller& caller = caller_;
    if (std::exchange(caller.inside, false)) --caller.counter->inside;
  }

  // False, with the task not run, if some call does not return soon. For one thread at a time.
  bool Run(absl::FunctionRef<void()> task) {
    wanted_ = true;
    const bool quiet = Await(kPatienceForCalls, [this] {
      return std::ranges::all_of(counters_, [](const Counter& each) { return each.inside == 0; });
    });
    if (quiet) task();
    wanted_ = false;
    return quiet;
  }

 private:
  // A call that takes longer may be waiting for one that is kept back.
  static constexpr std::chrono::milliseconds kPatienceForCalls{2};
  // Beyond this, the task may be waiting for a lock of the thread that it keeps back.
  static constexpr std::chrono::milliseconds kLongestTask{100};

  struct alignas(64) Counter {
    std::atomic<uint32_t> inside{0};
  };

  [[gnu::noinline]] void AwaitTask() {
    --caller_.counter->inside;
    Await(kLongestTask, [this] { return !wanted_; });
    ++caller_.counter->inside;
  }

  static bool Await(Clock::duration patience, absl::FunctionRef<bool()> done) {
    for (const Clock::time_point deadline = Clock::now() + patience; !done();) {
      if (Clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  }

  struct Caller {
    Counter* counter;
    bool inside;
  };
  static inline thread_local Caller caller_{};

  std::atomic<bool> wanted_{false};
  std::atomic<size_t> next_counter_{0};
  std::array<Counter, 64> counters_;
};

}  // namespace replaycheck::inject
