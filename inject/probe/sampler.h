// Decides which launches of a kernel, or uses of a gate, the probe holds.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace replaycheck::inject {

// How much a launch needs a hold, from least to most.
enum class Interest : uint8_t {
  kNone,
  // It has a lock or barrier of its own, or may signal. A few launches stand for all.
  kSample,
  // It polls device memory that it does not write. Without a hold, addresses and times still speak.
  kDevice,
  // It polls the host, where nothing but a hold can show what happens.
  kHost,
};

class Sampler {
 public:
  // `thrifty` is asked only of a kernel that waits on the device, and keeps finishing alone.
  bool Due(Interest interest, absl::FunctionRef<bool()> thrifty = [] { return false; }) {
    const uint64_t count = uses_.fetch_add(1, std::memory_order_relaxed) + 1;
    // More stalls would cost the program time, and show the same again.
    if (stalls_.load(std::memory_order_relaxed) >= kEnoughStalls || gives_up())
      return count >= 64 && std::has_single_bit(count);
    if (count <= kFirstUses || std::has_single_bit(count) || interest == Interest::kHost)
      return true;
    return interest == Interest::kDevice && (count <= kFirstWaits || polls_host_ || !thrifty());
  }

  // A hold has found that its pointer leads to the host.
  void NotePollsHost() { polls_host_ = true; }
  void NoteStall() { stalls_.fetch_add(1, std::memory_order_relaxed); }

  // A kernel with a time limit of its own cannot hang, and each hold would run that limit out.
  void NoteGivingUp() { gives_up_ = true; }
  bool gives_up() const { return gives_up_.load(std::memory_order_relaxed); }

 private:
  static constexpr uint64_t kFirstUses = 4;
  static constexpr uint64_t kFirstWaits = 64;
  static constexpr uint32_t kEnoughStalls = 3;

  std::atomic<uint64_t> uses_{0};
  std::atomic<uint32_t> stalls_{0};
  std::atomic<bool> gives_up_{false};
  std::atomic<bool> polls_host_{false};
};

}  // namespace replaycheck::inject
