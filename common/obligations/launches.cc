#include "common/obligations/launches.h"

#include "common/obligations/handshakes.h"

namespace replaycheck::obligations {
namespace {

using code::StoreRisk;
using code::WaitRisk;
using model::Readiness;
using model::Work;

// The probe goes on watching at most 64 finished launches, so no event will come for one that is
// this far back. It is left open.
constexpr size_t kMaxEndedUnderHold = 256;
// Bounds memory. Past this, the oldest is judged by whatever is known of its length by then.
constexpr size_t kMaxWrittenAfterHold = 4096;

bool AnyPart(const Work& work, const auto& holds) {
  bool found = false;
  model::ForEachPart(work, [&](const Work& part) { found = found || holds(part); });
  return found;
}

bool OnlyDelays(const Work& work) {
  return !work.nodes && code::OnlyDelays(work.flags, work.accesses);
}

std::optional<WordChanged> HandshakeOf(const Launch& launch) {
  if (!launch.watch) return launch.older_conclusion;
  const Work& work = *launch.work;
  const auto is_host_function = [](const Work& part) {
    return part.kind == WorkKind::kHostFunction;
  };
  return FindHandshake(*launch.watch, {.finished = work.probed.finished_after.has_value(),
                                       .runs_host_functions = AnyPart(work, is_host_function),
                                       .only_delays = OnlyDelays(work) && model::TookLong(work),
                                       .flags = work.flags});
}

bool PollsUnknownWords(const Work& work) {
  return (work.flags & kHiddenPolls) != 0 ||
         std::ranges::any_of(work.AllAccesses(), [](const MemoryAccess& access) {
           return access.Has(kPolls) && !access.Bounded();
         });
}

// Whether another thread may have ended the launch's wait with a store that the watch missed: the
// launch did wait, its words are not all known, and watchpoints did not count the stores to them.
bool ReplyCouldHide(const Work& work, const HostWordsWatched& watch) {
  const auto uncounted = [](const WordHistory& word) {
    return word.address == word.array && !word.stores_during.counted;
  };
  const bool stores_uncounted = watch.words.empty() || std::ranges::any_of(watch.words, uncounted);
  return watch.other_threads_ran && stores_uncounted && PollsUnknownWords(work) &&
         model::TookLong(work);
}

}  // namespace

void Launches::Count(const model::WorkPtr& work, Change change, const Place& place,
                     Handshakes& into) {
  const AccessFlags use =
      change == Change::kSignalConsumed || change == Change::kSignalExposed ? kWrites : kPolls;
  // Of a graph, name the first kernel node that uses the word.
  model::WorkPtr part = work;
  model::ForEachPart(*work, [&](const Work& node) {
    const bool uses_word = std::ranges::any_of(node.accesses, [&](const MemoryAccess& access) {
      return access.Has(use) && access.Covers(place.address);
    });
    if (work->nodes && node.kind == WorkKind::kKernel && uses_word && part == work)
      part = model::MakeLocal<Work>(work->Node(node));
  });
  Handshake& handshake = into[{.kernel = part->kernel,
                               .change = change,
                               .in_range = work->range != 0,
                               .profiled = work->profiled}];
  if (handshake.count++ == 0)
    handshake = {.work = part, .change = change, .place = place, .count = 1};
}

void Launches::Judge(const Launch& launch, const model::Model& model, Ledger& ledger) {
  const Work& work = *launch.work;
  if (work.refused) return;
  const std::optional<WordChanged> handshake = HandshakeOf(launch);
  const std::optional<Change> change = handshake ? std::optional(handshake->change) : std::nullopt;
  if (handshake)
    Count(launch.work, *change, model.memory().PlaceOf(handshake->address, sizeof handshake->after),
          handshakes_);
  if (launch.held) {
    KernelHistory& history = histories_[work.kernel];
    history.held = true;
    const bool uses_host =
        work.risks.wait >= WaitRisk::kHost || work.risks.store == StoreRisk::kSignal;
    if (uses_host && !work.nodes) history.reaches_host = true;
  }
  if (work.graph_gap != GraphGap::kNone || work.graph_gap_in_words) {
    ledger.Open();
    ledger.LeaveOpen(work, {.reason = GapReason::kHiddenGraph});
  }
  if ((work.flags & kLaunchesGraphs) != 0) {
    ledger.Open();
    ledger.LeaveOpen(work, {.reason = GapReason::kDeviceGraph});
  }
  if (work.risks.wait != WaitRisk::kNone || work.probed.stalled)
    JudgeWait(launch, change, model, ledger);
  if (work.risks.store != StoreRisk::kNone) JudgeStores(launch, change, model, ledger);
  if (launch.host_memory)
    JudgeRestore(launch, change == Change::kReply || change == Change::kSignalConsumed, model,
                 ledger);
}

void Launches::JudgeWait(const Launch& launch, std::optional<Change> handshake,
                         const model::Model& model, Ledger& ledger) {
  const Work& work = *launch.work;
  ledger.Open();
  // Tracker::Settle judges what ended the stall, once its times have arrived.
  if (work.probed.stalled) return;
  if (model.peers().Waits(work)) {
    const bool own_lock = model.peers().OnlyLocks(work);
    if (own_lock && !work.probed.finished_after)
      return ledger.LeaveOpen(work, {.reason = ReasonFor(launch.skipped)});
    return ledger.Close(own_lock ? Closure::kOwnLock : Closure::kFinding);
  }
  if (handshake == Change::kReply || handshake == Change::kReplyHidden)
    return ledger.Close(Closure::kFinding);
  if (handshake == Change::kGaveUp) return ledger.Close(Closure::kOnlyDelays);
  // The word may have been set only because another thread happened to be first. That is an
  // obligation of its own.
  if (work.written_by_other_thread && work.probed.readiness != Readiness::kBlocked) {
    ledger.Open();
    ledger.LeaveOpen(work, {.reason = GapReason::kThreadOrder,
                            .modes = AffectedModes::kOrder,
                            .other = *work.written_by_other_thread});
  }
  if (work.probed.readiness == Readiness::kSatisfied)
    return ledger.Close(Closure::kAlreadySatisfied);
  if (work.probed.finished_after) return JudgeHeldWait(launch, model, ledger);

  // It was not seen to finish under a hold, so only its code and the order of work can speak for
  // it.
  if (work.risks.wait == WaitRisk::kOwnLock) return ledger.Close(Closure::kOwnLock);
  if (work.risks.wait == WaitRisk::kDevice && !model.thread_order().incomplete())
    return ledger.Close(Closure::kWritersCompared);
  const KernelHistory& history = histories_[work.kernel];
  const bool only_seen_on_device = history.held && !history.reaches_host;
  if (work.risks.wait == WaitRisk::kHidden && only_seen_on_device && !launch.held)
    return ledger.Close(Closure::kPointersStayOnDevice);
  ledger.LeaveOpen(work, {.reason = ReasonFor(launch.skipped)});
}

// For a launch that finished while its thread was held. It may have timed out, and not been
// satisfied. If later GPU work writes its words, the two make a pair, which is judged in pairs.cc.
// If the host could write them, the launch is kept in `ended_under_hold_` to see whether the host
// does.
void Launches::JudgeHeldWait(const Launch& launch, const model::Model& model, Ledger& ledger) {
  const Work& work = *launch.work;
  const bool on_device = work.risks.wait <= WaitRisk::kHidden;
  if (!on_device && model.run().FromOlderRelease()) {
    return model::TookLong(work) && !work.nodes
               ? ledger.LeaveOpen(work, {.reason = GapReason::kMayHaveGivenUp})
               : ledger.Close(Closure::kEarlierProbe);
  }
  if (!on_device && launch.other_threads) {
    if (!launch.watch || ReplyCouldHide(work, *launch.watch)) {
      return ledger.LeaveOpen(
          work, {.reason = launch.watch ? GapReason::kUnexplainedStall : GapReason::kNoAnswer,
                 .modes = AffectedModes::kRepeats});
    }
  }
  if (work.risks.wait == WaitRisk::kHidden) return ledger.Close(Closure::kPointersStayOnDevice);
  if (work.FinishedWithoutGivingUp()) return ledger.Close(Closure::kFinishedAlone);
  if (on_device)
    return ledger.Close(work.risks.wait == WaitRisk::kOwnLock ? Closure::kOwnLock
                                                              : Closure::kWritersCompared);
  if (ended_under_hold_.size() == kMaxEndedUnderHold) {
    ledger.LeaveOpen(*ended_under_hold_.begin()->second.work,
                     {.reason = GapReason::kMayHaveGivenUp});
    ended_under_hold_.erase(ended_under_hold_.begin());
  }
  ended_under_hold_[work.id] = {.work = launch.work};
}

void Launches::Add(const Work& work, const model::Model& model) {
  if (ended_under_hold_.empty()) return;
  const bool reads_host = std::ranges::any_of(work.AllAccesses(), [&](const MemoryAccess& access) {
    return access.Has(kReads) && !access.Has(kPolls | kStrong) &&
           HostCanWrite(model.memory().KindOf(access.address));
  });
  for (auto& [id, ended] : ended_under_hold_) {
    ended.written_by_later_work =
        ended.written_by_later_work ||
        (model::CanOverlap(*ended.work, work, model.order()) &&
         model::MatchPolls(*ended.work, work, model.memory()).aliasing >= model::Aliasing::kNear);
    ended.guards_host_data =
        ended.guards_host_data ||
        (reads_host && model.order().Precedes(ended.work->position, work.position.stream));
  }
}

// A polled word changed after its launch had ended under a hold.
void Launches::On(const WordChanged& event, const model::Model& model, Ledger& ledger) {
  const auto found = ended_under_hold_.extract(event.work);
  if (!found) return;
  const model::WorkPtr& work = found.mapped().work;
  const Place place = model.memory().PlaceOf(event.address, sizeof event.after);
  // The launch and that later work make a pair, which has an obligation of its own.
  if (found.mapped().written_by_later_work) return ledger.Close(Closure::kWritersCompared);
  if (OnlyDelays(*work) && !found.mapped().guards_host_data) {
    if (model::TookLong(*work)) Count(work, Change::kGaveUp, place, handshakes_);
    return ledger.Close(Closure::kOnlyDelays);
  }
  // Once the program has waited for the launch, the store may only be a reset for the next one.
  if (model.order().Complete(work->position))
    return ledger.LeaveOpen(*work, {.reason = GapReason::kMayHaveGivenUp});
  if (written_after_hold_.size() == kMaxWrittenAfterHold) {
    JudgeWrittenAfterHold(written_after_hold_.front(), ledger);
    written_after_hold_.pop_front();
  }
  written_after_hold_.push_back({.work = work, .place = place});
}

// A long hold does not show that the launch waited: on a GPU that other processes share, it may
// have spent that time queued. Its own times do, and they arrive after the probe's events.
void Launches::JudgeWrittenAfterHold(const WrittenAfterHold& written, Ledger& ledger) {
  if (!model::TookLong(*written.work))
    return ledger.LeaveOpen(*written.work, {.reason = GapReason::kMayHaveGivenUp});
  Count(written.work, Change::kAfterHold, written.place, handshakes_);
  ledger.Close(Closure::kFinding);
}

// The probe has stopped watching the words of a launch that ended under a hold, and none changed.
void Launches::On(const StallEnded& event, const model::Model& model, Ledger& ledger) {
  const auto found = ended_under_hold_.extract(event.waiter);
  if (!found) return;
  const Work& work = *found.mapped().work;
  // A delay kernel timed out. A host that sees this has no need to release it, so no store follows.
  if (OnlyDelays(work) && model::TookLong(work) && !found.mapped().guards_host_data) {
    const MemoryAccess& poll = *std::ranges::find_if(
        work.accesses, [](const MemoryAccess& access) { return access.Has(kPolls); });
    Count(found.mapped().work, Change::kGaveUp, model.memory().PlaceOf(poll.address, poll.size),
          handshakes_);
    return ledger.Close(Closure::kOnlyDelays);
  }
  if (!PollsUnknownWords(work)) return ledger.Close(Closure::kNobodyWrote);
  if (!model::TookLong(work)) return ledger.Close(Closure::kBriefWait);
  ledger.LeaveOpen(work, {.reason = GapReason::kMayHaveGivenUp});
}

void Launches::JudgeStores(const Launch& launch, std::optional<Change> handshake,
                           const model::Model& model, Ledger& ledger) {
  const Work& work = *launch.work;
  const KernelHistory& history = histories_[work.kernel];
  ledger.Open();
  if (handshake)
    return ledger.Close(handshake == Change::kGaveUp ? Closure::kOnlyDelays : Closure::kFinding);
  if (!launch.other_threads) return ledger.Close(Closure::kOnlyThread);
  if (work.risks.store == StoreRisk::kHidden && !launch.host_memory)
    return ledger.Close(Closure::kNoHostMemory);
  if (work.risks.store == StoreRisk::kHidden && !history.reaches_host)
    return ledger.Close(Closure::kPointersStayOnDevice);
  if (work.risks.store == StoreRisk::kHostData) return ledger.Close(Closure::kHostData);
  // A stall is expected to give a finding. If it proves harmless, Tracker::Settle leaves it open
  // because of these stores; see Stall::signals_unwatched.
  if (work.probed.stalled) return ledger.Close(Closure::kFinding);
  if (work.probed.finished_after && launch.watch) return ledger.Close(Closure::kNoListener);
  // The probe of an older release held only some launches, and did not count the threads at the
  // others.
  const auto plain_or_counter = [](const MemoryAccess& access) {
    return !access.Has(kWrites) || !access.Has(kStrong) || access.Has(kAtomic);
  };
  if (model.run().FromOlderRelease() &&
      (work.probed.finished_after || std::ranges::all_of(work.AllAccesses(), plain_or_counter)))
    return ledger.Close(Closure::kEarlierProbe);
  const GapReason reason =
      launch.held && !launch.skipped ? GapReason::kBusyContext : ReasonFor(launch.skipped);
  ledger.LeaveOpen(work, {.reason = reason, .modes = AffectedModes::kRepeats});
}

void Launches::JudgeRestore(const Launch& launch, bool has_handshake, const model::Model& model,
                            Ledger& ledger) {
  ledger.Open();
  if (!launch.other_threads) return ledger.Close(Closure::kOnlyThread);
  if (model.run().FromOlderRelease()) return ledger.Close(Closure::kEarlierProbe);
  // The other thread's part in a handshake is itself a write to host memory, and is reported by the
  // rule for handshakes.
  if (has_handshake) {
    host_memory_watched_ = true;
    return ledger.Close(Closure::kFinding);
  }
  host_memory_watched_ = host_memory_watched_ || launch.memory_watch;
  if (launch.memory_watch && launch.memory_watch->changed != 0) {
    Count(launch.work, Change::kReply, model.memory().PlaceOf(launch.memory_watch->changed, 0),
          host_writes_);
    return ledger.Close(Closure::kFinding);
  }
  if (host_memory_watched_) return ledger.Close(Closure::kQuietHostThreads);
  auto& [example, count] =
      awaiting_watch_[{.profiled = launch.work->profiled, .in_range = launch.work->range != 0}];
  if (count++ == 0) example = launch;
}

void Launches::Finish(const model::Model& model, Ledger& ledger) {
  for (const WrittenAfterHold& written : std::exchange(written_after_hold_, {}))
    JudgeWrittenAfterHold(written, ledger);
  for (const auto& [id, ended] : std::exchange(ended_under_hold_, {}))
    ledger.LeaveOpen(*ended.work, {.reason = GapReason::kMayHaveGivenUp});
  for (const auto& [key, waiting] : std::exchange(awaiting_watch_, {})) {
    const auto& [launch, count] = waiting;
    if (host_memory_watched_) {
      ledger.Close(Closure::kQuietHostThreads, count);
    } else {
      ledger.LeaveOpen(*launch.work,
                       {.reason = model.run().start.probe ? GapReason::kHostMemoryUnwatched
                                                          : GapReason::kProbeOff,
                        .modes = AffectedModes::kRepeats},
                       count);
    }
  }
}

}  // namespace replaycheck::obligations
