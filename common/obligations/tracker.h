// Derives a run's obligations from its journal, and settles them. This is the entry to the folder.
//
// An obligation is something that must hold for ncu to work: this wait ends by itself, this gate
// opens in time, no thread acts on this signal, these two accesses may run in either order. The
// tracker gives each event to the model, and then to the parts that keep the obligations:
//
//   Launches   waits, stores and host memory of each launch    judged at its thread's next call
//   Gates      wait-values, host functions, semaphore waits    judged when they pass, or fail to
//   Stalls     work that outlasted a hold                      judged in Settle
//   pairs.h    unordered work on the same memory               judged in Settle
//
// The probe's events about a launch follow it on the same thread, so they are all there once that
// thread issues more work or starts a sync. Stalls and pairs need CUPTI's times, which come late.
// Every outcome is counted in the Ledger.
#pragma once

#include <list>
#include <set>
#include <vector>

#include "common/model/id_map.h"
#include "common/obligations/gates.h"
#include "common/obligations/launches.h"
#include "common/obligations/pairs.h"
#include "common/obligations/release.h"

namespace replaycheck::obligations {

struct ExplainedStall {
  const Stall* stall = nullptr;
  Release release;
};

// The evidence from which the rules make findings, and the obligations that stay open. It points
// into the tracker that made it.
struct Settlement {
  // The stalls that something else had to end, or that never ended.
  std::vector<ExplainedStall> stalls;
  // The stalls of work that waits for a peer, unless work of this process was seen to end them.
  std::vector<ExplainedStall> peer_stalls;
  std::vector<ReportedPair> pairs;
  std::vector<Handshake> handshakes;
  // The launches under which another thread wrote host memory that ncu would restore.
  std::vector<Handshake> host_writes;
  Closures closures;
  std::vector<Gap> gaps;
};

class Tracker {
 public:
  explicit Tracker(model::Model& model) : model_(model) {}

  // Gives the event to the model too.
  void Apply(const Event& event, std::optional<bool> profiled = std::nullopt);

  // Judges everything as if the journal ended here. It changes nothing, so more events can follow.
  Settlement Settle() const;

 private:
  // The state that Settle has to bring to an end, which it does on a copy.
  struct Accounts {
    Ledger ledger;
    Gates gates;
    Launches launches;
  };

  // Stalls that agree in all this would give the same finding.
  struct StallKind {
    KernelId waiter{};
    Releaser releaser = Releaser::kUnclear;
    KernelId writer{};
    // ncu would wait for it: it is profiled, or a profiled launch came while it was unfinished.
    bool blocks_ncu = false;
    bool in_range = false;
    auto operator<=>(const StallKind&) const = default;
  };

  void On(const auto& /*other*/) {}
  void On(const WorkIssued& event);
  void On(const WorkRefused& event) {
    accounts_.gates.Pass(event.id, accounts_.ledger, Closure::kNothingBehindGate);
  }
  void On(const SyncBegan& event) { stalls_.On(event); }
  void On(const SyncEnded& event);
  void On(const ThreadRetired& event) { current_.Erase(event.id); }
  void On(const Held& event);
  void On(const HoldSkipped& event);
  void On(const Stalled& event);
  void On(const WordChanged& event);
  void On(const StallEnded& event);
  void On(const WordsRead& event);
  void On(const GatePassed& event) { accounts_.gates.Pass(event.gate, accounts_.ledger); }
  void On(const HostWordsWatched& event);
  void On(const HostMemoryWatched& event);

  // The launch or marker with this id, if it has not been judged yet; otherwise null.
  Launch* Current(WorkId id);
  void JudgeCurrent(ThreadId thread);
  void Judge(const Launch& launch, Accounts& accounts) const;
  // Keeps memory bounded. If there are too many stalls, it judges the oldest now and drops it,
  // unless that is the first of its kind.
  void FoldSurplusStall();
  void Settle(const Stall& stall, Ledger& ledger, Settlement& settlement) const;
  // Adds the obligations of the run as a whole, such as a failed program or evicted work.
  void JudgeWholeRun(Ledger& ledger) const;

  model::Model& model_;
  Accounts accounts_;
  Stalls stalls_;
  // For each thread, its latest launch or marker. `work` is null once that has been judged.
  model::IdMap<ThreadId, Launch> current_;
  // Of the stalls that were taken out of `stalls_`, the first of each kind, for the rules to
  // report.
  std::list<Stall> folded_;
  std::set<StallKind> folded_kinds_;
};

}  // namespace replaycheck::obligations
