// Opens and settles the obligations of one launch. It can have up to three of these:
//
// 1. Wait: its wait loops end with nothing else running, since ncu runs it alone.
// 2. Stores: no host thread acts on what it stores, since the host would see each of ncu's passes.
// 3. Restore: no host thread writes host-visible memory while it runs, since ncu would undo that
//    write when it restores memory between passes.
//
// code::Classify says whether the first two apply. Each has a Judge function, which tries the
// findings, proofs and assumptions in turn, and leaves the obligation open if none fits.
// docs/how-it-works.md explains each Closure. A graph that cannot be seen whole, or a kernel that
// launches graphs, adds an obligation that always stays open.
//
// Some waits are settled later. One that stalled goes to Stalls. One for the host that ended under
// its hold may have timed out, so it is kept until the probe says whether its word changed
// afterwards. If it did, the launch's own times must show that it waited.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "common/obligations/ledger.h"

namespace replaycheck::obligations {

// A launch, with all that the probe has said of it.
struct Launch {
  model::WorkPtr work;
  // When it was made, the process had other threads, and pinned, registered or managed memory.
  bool other_threads = false;
  bool host_memory = false;
  bool held = false;
  std::optional<SkipReason> skipped;
  std::optional<HostWordsWatched> watch;
  // In a journal of an older release, in place of `watch`: what the probe itself concluded.
  std::optional<WordChanged> older_conclusion;
  std::optional<HostMemoryWatched> memory_watch;

  // For a thread's next launch. To assign a new Launch would fill the large members with zeros.
  void ForgetProbe() {
    held = false;
    skipped.reset();
    watch.reset();
    older_conclusion.reset();
    memory_watch.reset();
  }
};

// Communication between a kernel and the host: the first launch that showed it, and how many did.
struct Handshake {
  model::WorkPtr work;
  // kAfterHold means that the host wrote the word after the launch had timed out under its hold.
  Change change = Change::kReply;
  Place place;
  uint64_t count = 0;
};

class Launches {
 public:
  // Opens the launch's obligations, and settles those that need no later event.
  void Judge(const Launch& launch, const model::Model& model, Ledger& ledger);

  // These three follow the launches that ended under a hold, and may have timed out waiting for the
  // host. Add takes all work that is issued later.
  void Add(const model::Work& work, const model::Model& model);
  void On(const WordChanged& event, const model::Model& model, Ledger& ledger);
  void On(const StallEnded& event, const model::Model& model, Ledger& ledger);

  // At the end of the journal: settles the obligations that were waiting for later events.
  void Finish(const model::Model& model, Ledger& ledger);

  const auto& handshakes() const { return handshakes_; }
  // The launches under which another thread wrote host memory. Their `change` means nothing.
  const auto& host_writes() const { return host_writes_; }

 private:
  // Handshakes that agree in all this count as one.
  struct HandshakeKey {
    KernelId kernel{};
    Change change = Change::kReply;
    bool in_range = false;
    bool profiled = false;
    auto operator<=>(const HandshakeKey&) const = default;
  };
  using Handshakes = std::map<HandshakeKey, Handshake>;

  // What decides the replay modes in which a launch is repeated.
  struct RepeatKey {
    bool profiled = false;
    bool in_range = false;
    auto operator<=>(const RepeatKey&) const = default;
  };

  struct LaunchGroup {
    Launch example;
    uint64_t count = 0;
  };

  struct EndedUnderHold {
    model::WorkPtr work;
    // Work that is queued behind it reads host memory. The wait may be there to let the host fill
    // that memory first, so it is more than a delay.
    bool guards_host_data = false;
    bool written_by_later_work = false;
  };

  // A launch that ended under its hold, and the polled word that the host wrote afterwards.
  struct WrittenAfterHold {
    model::WorkPtr work;
    Place place;
  };

  // What the held launches of a kernel have shown. All graphs share one entry.
  struct KernelHistory {
    bool held = false;
    // One of them polled memory that the host or a peer can write, or signalled to the host.
    bool reaches_host = false;
  };

  void JudgeWait(const Launch& launch, std::optional<Change> handshake, const model::Model& model,
                 Ledger& ledger);
  void JudgeHeldWait(const Launch& launch, const model::Model& model, Ledger& ledger);
  void JudgeWrittenAfterHold(const WrittenAfterHold& written, Ledger& ledger);
  void JudgeStores(const Launch& launch, std::optional<Change> handshake, const model::Model& model,
                   Ledger& ledger);
  void JudgeRestore(const Launch& launch, bool has_handshake, const model::Model& model,
                    Ledger& ledger);
  static void Count(const model::WorkPtr& work, Change change, const Place& place,
                    Handshakes& into);

  Handshakes handshakes_;
  Handshakes host_writes_;
  absl::flat_hash_map<KernelId, KernelHistory> histories_;
  std::map<WorkId, EndedUnderHold> ended_under_hold_;
  // These are judged as late as can be, so that their times have arrived. The oldest is first.
  std::deque<WrittenAfterHold> written_after_hold_;
  // The probe has watched host memory for the writes of other threads at least once.
  bool host_memory_watched_ = false;
  // The launches before that first watch, whose restore obligations depend on it.
  std::map<RepeatKey, LaunchGroup> awaiting_watch_;
};

}  // namespace replaycheck::obligations
