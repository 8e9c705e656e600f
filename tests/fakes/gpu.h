// The fake driver's GPU. Each stream is a thread, and each kernel of tests/code/kernels.cu that the
// tests launch has a twin here that does on the host what its machine code says.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/fakes/system.h"

struct CUevent_st {
  // When its latest record was reached, in nanoseconds; zero until then.
  std::shared_ptr<std::atomic<uint64_t>> reached;
};

namespace fake {

// How often this thread has waited or slept on purpose.
inline thread_local uint64_t pauses = 0;

inline void Pause(std::chrono::nanoseconds length) {
  if (length.count() != 0) ++pauses;
  std::this_thread::sleep_for(length);
}

// False if it gives up, as a real program would hang.
inline bool SpinUntil(const std::function<bool()>& ready,
                      std::chrono::milliseconds patience = std::chrono::seconds(20)) {
  ++pauses;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return true;
}

inline std::atomic_ref<int> Word(uint64_t address, uint64_t index = 0) {
  return std::atomic_ref(reinterpret_cast<int*>(address)[index]);
}

// No stream starts any work before this, as the GPU is working for another process.
inline std::atomic<std::chrono::steady_clock::time_point> away_until;

// Never destroyed. With FAKE_BATCHES, work starts only once it is flushed.
class Queue {
 public:
  Queue() {
    std::thread thread([this] { Serve(); });
    NameAsDriver(thread);
    thread.detach();
  }

  void Push(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    work_.push_back(std::move(work));
    if (!batches_) flushed_ = work_.size();
    changed_.notify_all();
  }
  void Flush() {
    const std::scoped_lock lock(mutex_);
    flushed_ = work_.size();
    changed_.notify_all();
  }
  bool Idle() {
    if (batches_) Flush();
    const std::scoped_lock lock(mutex_);
    return work_.empty();
  }
  // Its thread ends once the work is done.
  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }
  void Drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return work_.empty(); });
  }

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return flushed_ != 0 || (closed_ && work_.empty()); });
      if (flushed_ == 0) return;
      const std::function<void()> work = work_.front();
      lock.unlock();
      std::this_thread::sleep_until(away_until.load());
      work();
      lock.lock();
      work_.pop_front();
      --flushed_;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> work_;
  size_t flushed_ = 0;
  bool closed_ = false;
  const bool batches_ = std::getenv("FAKE_BATCHES") != nullptr;
};

using Arguments = std::vector<uint64_t>;

// In the word after its flag, this makes waits_volatile clear the flag as it ends.
inline constexpr int kTakeFlagBack = 0x7A4E;

struct Kernel {
  // Every parameter here lies at a multiple of eight.
  std::vector<size_t> sizes;
  std::function<void(const Arguments&)> run;
};

// The twins of tests/generator/kernels.cu.
void AddGeneratedKernels(std::map<std::string, Kernel>& kernels);

inline std::map<std::string, Kernel> DecoderKernels() {
  return {
      {"waits_volatile",
       {.sizes = {8, 8},
        .run =
            [](const Arguments& a) {
              Word(a[0]) = static_cast<int>(SpinUntil([&] { return Word(a[1], 2) != 0; }));
              if (Word(a[1], 3) == kTakeFlagBack) Word(a[1], 2) = 0;
            }}},
      {"waits_then_counts",
       {.sizes = {8, 8, 8},
        .run =
            [](const Arguments& a) {
              SpinUntil([&] { return Word(a[1]) != 0; });
              ++Word(a[0], Word(a[2]));
            }}},
      {"waits_then_adds_payload",
       {.sizes = {8, 8},
        .run =
            [](const Arguments& a) {
              const auto* box = reinterpret_cast<const uint64_t*>(a[1]);
              SpinUntil([&] { return Word(box[2]) != 0; });
              Word(a[0]) += Word(box[1]);
            }}},
      {"waits_for_rank",
       {.sizes = {8, 4},
        .run =
            [](const Arguments& a) {
              Word(a[0], a[1]) = 1;
              SpinUntil([&] { return Word(a[0], a[1] ^ 1U) != 0; });
            }}},
      {"waits_behind_pointer",
       {.sizes = {8},
        .run =
            [](const Arguments& a) {
              SpinUntil([&] { return Word(reinterpret_cast<const uint64_t*>(a[0])[2], 1) != 0; });
            }}},
      {"waits_then_gives_up",
       {.sizes = {8},
        .run =
            [](const Arguments& a) {
              if (!SpinUntil([&] { return Word(a[0]) != 0; }, std::chrono::milliseconds(120)))
                Word(a[0]) = 2;
            }}},
      {"waits_lock",
       {.sizes = {8},
        .run =
            [](const Arguments& a) {
              SpinUntil([&] { return Word(a[0]).exchange(1) == 0; });
              // The word after the lock says how slow the rest of the kernel is.
              Pause(std::chrono::milliseconds(Word(a[0], 1)));
            }}},
      {"runs_signal",
       {.sizes = {8, 4}, .run = [](const Arguments& a) { Word(a[0]) = static_cast<int>(a[1]); }}},
      {"runs_copy",
       {.sizes = {8, 8, 4},
        .run =
            [](const Arguments& a) {
              for (uint64_t i = 0; i < a[2]; ++i) Word(a[1], i) = Word(a[0], i).load();
            }}},
      {"runs_timer",
       {.sizes = {8, 8},
        .run =
            [](const Arguments& a) {
              Pause(std::chrono::milliseconds(a[1]));
              Word(a[0]) = 1;
            }}},
  };
}

}  // namespace fake
