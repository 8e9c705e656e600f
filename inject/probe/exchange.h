// Watches the host memory that a held kernel polls or signals through. The launching thread is held
// and the GPU does nothing else, so a value that the kernel cannot have written is another
// thread's.
#pragma once

#include <optional>
#include <vector>

#include "common/code/binding.h"
#include "inject/probe/words.h"

namespace replaycheck::inject {

// What a launch does, as the probe needs it. For a graph it is all of its nodes together.
struct Conduct {
  std::vector<Touch> touches;
  WorkFlags flags = 0;
  std::vector<code::KnownStore> stores;
  // It has a wait loop, or a node that can block.
  bool waits = false;
};

bool IsSignal(const Touch& touch, MemoryKind memory);

class Exchange {
 public:
  // Reads the words, so it must come before the launch: a handshake can be over in microseconds.
  Exchange(WorkId work, const Conduct& conduct, const Context& context,
           const Allocations& allocations, Inspector& inspector);

  bool empty() const { return watched_.empty(); }
  bool signals() const { return signals_; }
  // Some of the memory could not be read.
  bool blind() const { return blind_; }

  void Sample(bool with_managed);
  std::optional<WordChanged> Conclude(bool finished, bool other_threads, Clock::duration patience);

 private:
  struct Watched {
    Words words;
    std::string last;
    std::optional<Clock::time_point> changed;
  };

  void Examine(Watched& watched, const std::string& now, size_t offset);
  size_t Writes(Address address) const;
  std::vector<const code::KnownStore*> StoresAt(Address address) const;
  std::optional<WordChanged> Overwritten(const Watched& watched) const;

  bool GaveUp(const Watched& watched, Clock::duration patience) const;

  Clock::time_point start_ = Clock::now();
  WorkId work_;
  const Conduct& conduct_;
  const Context& context_;
  Inspector& inspector_;
  std::vector<Watched> watched_;
  bool signals_ = false;
  bool blind_ = false;
  std::optional<WordChanged> reply_;
  std::optional<WordChanged> consumed_;
};

}  // namespace replaycheck::inject
