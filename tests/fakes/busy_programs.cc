// Programs that do one thing very often, or on many threads at once.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/fakes/program.h"

namespace fake {
namespace {

void Capture(CUstream stream) {
  CUgraph graph = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  cuStreamEndCapture(stream, &graph);
}

// The kernel waits until another thread has made a capture, and so hangs if that must wait for the
// hold. It sets its own word first, which tells that thread that the hold has begun.
bool CaptureDuringHold() {
  const uint64_t words = PinnedWords();
  std::atomic<bool> captured = false;
  const std::jthread capturer([&, stream = NewStream()] {
    SpinUntil([=] { return Word(words) != 0; });
    Capture(stream);
    captured = true;
  });
  CUstream stream = NewStream();
  Launch("waits_for_rank", stream, {words, 0});
  const bool still_waits =
      SpinUntil([&] { return captured.load(); }) && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
  Word(words, 1) = 1;
  return Finish(words) && still_waits;
}

// Likewise, while the hold is still waiting for earlier work.
bool CaptureDuringDrain() {
  const uint64_t slow = DeviceWords();
  const uint64_t open = DeviceWords();
  Word(open + kFlag) = 1;
  Launch("runs_timer", NewStream(), {slow, 3000});
  bool in_time = false;
  std::jthread capturer([&, stream = NewStream()] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    Capture(stream);
    in_time = Word(slow) == 0;
  });
  Launch("waits_volatile", NewStream(), {DeviceWords(), open});
  capturer.join();
  return Finish(slow) && in_time;
}

// Two threads capture without end, while two launch a kernel whose wait is over already.
bool CapturesBesideLaunches() {
  const uint64_t flag = PinnedWords();
  Word(flag + kFlag) = 1;
  std::vector<std::jthread> capturers;
  std::vector<std::jthread> launchers;
  for (int thread = 0; thread < 2; ++thread) {
    capturers.emplace_back([stream = NewStream()](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(150)))
        Capture(stream);
    });
    launchers.emplace_back([=, out = DeviceWords(), stream = NewStream()] {
      for (int launch = 0; launch < 1000; ++launch) Launch("waits_volatile", stream, {out, flag});
    });
  }
  launchers.clear();
  return Finish(flag + kFlag);
}

// Each launch asks a thread, and waits for its answer.
bool ManyHandshakes() {
  constexpr uint64_t kTurns = 128;
  const uint64_t words = PinnedWords();
  const std::jthread server([=] {
    for (uint64_t turn = 0; turn < kTurns; ++turn)
      Word(words, (2 * turn) + 1) =
          static_cast<int>(SpinUntil([=] { return Word(words, 2 * turn) != 0; }));
  });
  for (uint64_t turn = 0; turn < kTurns; ++turn)
    Launch("waits_for_rank", nullptr, {words + (turn * 8), 0});
  return Finish(words + (kTurns * 8) - 4);
}

// A thread sleeps until the end, unless one whose wait has a time limit wakes it. It then writes.
template <bool kHasTimeLimit>
bool ThreadsSleep() {
  const uint64_t words = PinnedWords();
  std::mutex mutex;
  std::condition_variable changed;
  bool ended = false;
  uint64_t ticks = 0;
  const std::jthread writer([&] {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] {
      Word(words) = static_cast<int>(ticks);
      return ended;
    });
  });
  const std::jthread ticker([&] {
    std::unique_lock lock(mutex);
    while (kHasTimeLimit &&
           !changed.wait_for(lock, std::chrono::milliseconds(400), [&] { return ended; })) {
      ++ticks;
      changed.notify_all();
    }
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const uint64_t out = DeviceWords();
  Launch("runs_signal", nullptr, {out, 1});
  const std::scoped_lock lock(mutex);
  ended = true;
  changed.notify_all();
  return Finish(out);
}

// These two make more streams and threads than the library remembers, and then a hazard.
bool StreamForEachTask() {
  const uint64_t out = DeviceWords();
  for (int task = 0; task < 5000; ++task) {
    CUstream stream = NewStream();
    Launch("runs_signal", stream, {out, 1});
    cuStreamSynchronize(stream);
    cuStreamDestroy(stream);
  }
  return Finish(out) && Mechanisms().at("consumer_first")();
}

bool ThreadForEachTask() {
  const uint64_t out = DeviceWords();
  for (int task = 0; task < 1200; ++task) {
    const std::jthread worker([=] {
      Launch("runs_signal", nullptr, {out, 1});
      cuStreamSynchronize(nullptr);
    });
  }
  return Finish(out) && Mechanisms().at("consumer_first")();
}

}  // namespace

Scenarios BusyPrograms() {
  return {{"capture_during_hold", CaptureDuringHold},
          {"capture_during_drain", CaptureDuringDrain},
          {"captures_beside_launches", CapturesBesideLaunches},
          {"many_handshakes", ManyHandshakes},
          {"threads_sleep", ThreadsSleep<false>},
          {"threads_sleep_with_time_limit", ThreadsSleep<true>},
          {"stream_for_each_task", StreamForEachTask},
          {"thread_for_each_task", ThreadForEachTask}};
}

}  // namespace fake
