// Follows work that can wait, from its issue until it finishes, and gathers what the probe saw of
// it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "common/model/accesses.h"
#include "common/model/memory.h"
#include "common/model/order.h"
#include "common/model/pairs.h"
#include "common/model/work.h"

namespace replaycheck::model {

// Unordered work that could have ended a wait.
struct Candidate {
  WorkPtr work;
  Meeting meeting;
};

// A time during which the launching thread could not run the program's own code.
struct Pause {
  Time start = 0;
  // Zero while it lasts.
  Time end = 0;
  bool by_probe = false;
};

// Work that can wait. It is a stall once a hold has run out before it finished.
struct Wait {
  WorkPtr waiter;
  std::vector<Candidate> earlier;
  std::vector<Candidate> later;
  // The next work on its stream that CUPTI times.
  WorkPtr successor;

  // The first later launch that ncu would profile, and so keep back until this has finished.
  WorkPtr next_profiled;

  // The rest is set for a stall.
  Stalled stall;
  ThreadId launcher{};
  std::vector<Place> polled;
  bool self_written = false;
  // The first profiler marker that found it unfinished.
  WorkPtr marker;
  std::vector<Pause> pauses;
  std::optional<WordChanged> change;
  // It had finished by then; zero if it never did.
  Time ended = 0;
};

// What the host did to a kernel's words while the launching thread was held.
struct Handshake {
  WorkPtr work;
  Change change = Change::kReply;
  Place place;
  uint64_t count = 0;
};

class Waits {
 public:
  Waits(const Order& order, const Memory& memory, Accesses& accesses, Pairs& pairs)
      : order_(order), memory_(memory), accesses_(accesses), pairs_(pairs) {}

  void Add(const WorkPtr& work);

  void On(const Held& event);
  void On(const Stalled& event, const WorkPtr& held);
  void On(const WordChanged& event, const WorkPtr& work);
  void On(const StallEnded& event);
  void On(const SyncBegan& event);
  void On(const SyncEnded& event);
  void Forget(WorkId work);

  // Whether some earlier work may still be waiting.
  bool Following() const { return !unproven_.empty() || !open_stalls_.empty(); }

  const std::deque<Wait>& stalls() const { return stalls_; }
  uint64_t stalls_dropped() const { return stalls_dropped_; }
  const auto& handshakes() const { return handshakes_; }
  // How often a waiter polled what unordered, earlier work writes.
  const std::map<Dependency, uint64_t>& harmless() const { return harmless_; }

 private:
  void Offer(Wait& wait, const WorkPtr& work, bool stalled);
  Wait* Promote(const Stalled& event, ThreadId launcher);
  Wait* FindStall(WorkId waiter);
  void AddPause(ThreadId thread, Pause pause);

  const Order& order_;
  const Memory& memory_;
  Accesses& accesses_;
  Pairs& pairs_;
  std::deque<Wait> unproven_;
  // The stream of all of those, if they share one.
  StreamId only_stream_{};
  std::deque<Wait> stalls_;
  std::vector<Wait*> open_stalls_;
  uint64_t stalls_dropped_ = 0;
  std::map<std::tuple<KernelId, Change, bool, bool>, Handshake> handshakes_;
  std::map<Dependency, uint64_t> harmless_;
};

}  // namespace replaycheck::model
