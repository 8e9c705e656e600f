// Counts one thread's accesses to a word of memory, with a debug register of the CPU. The thread
// gets no signal, and each access costs it about a microsecond.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace replaycheck::platform {

class Watchpoint {
 public:
  enum class Kind : uint8_t { kStores, kReadsAndStores };

  // What x86-64 and most Arm CPUs have for each thread.
  static constexpr size_t kForEachThread = 4;

  // `size` is 1, 2 or 4, and divides the address. Null where the system does not allow it.
  static std::unique_ptr<Watchpoint> Set(uint32_t thread, uint64_t address, size_t size, Kind kind);

  Watchpoint(int descriptor, uint64_t id) : descriptor_(descriptor), id_(id) {}
  Watchpoint(const Watchpoint&) = delete;
  Watchpoint& operator=(const Watchpoint&) = delete;
  ~Watchpoint();

  // It starts enabled. Setting and removing one takes a hundred times as long as these.
  void Enable(bool on) const;
  // Unset if the program has closed its descriptor, and perhaps given the number to a file.
  std::optional<uint64_t> Count() const;

 private:
  int descriptor_;
  // The kernel gives no other watchpoint the same.
  uint64_t id_;
};

}  // namespace replaycheck::platform
