#include "common/obligations/tracker.h"

#include "absl/strings/str_cat.h"
#include "common/ncu/replay.h"

namespace replaycheck::obligations {
namespace {

// Inside ncu there is no probe, so no obligation can be settled, and all modes stay unknown. Each
// stuck call that no rule explains makes a further gap.
std::vector<Gap> GapsInsideNcu(const model::Model& model) {
  std::vector<Gap> gaps;
  for (const model::StuckCall& call : model.stuck_calls().all()) {
    if (!call.unfinished.empty() || call.InOwnWait()) continue;
    // A lock of its own, or a pointer that could not be followed, may still be a wait for others.
    const bool may_wait = call.waiter && call.load != GpuLoad::kIdle;
    gaps.push_back({.reason = may_wait ? GapReason::kUnexplainedStall : GapReason::kSlowUnderNcu,
                    .party = (may_wait ? *call.waiter : *call.work).As(Role::kLaunched),
                    .stuck_for = std::max<Time>(call.length, 1)});
  }
  gaps.push_back({.reason = GapReason::kInsideNcu, .outcomes = UnknownInAllModes()});
  return gaps;
}

// For a launch that was not seen to finish before the program ended: whether it waits for others,
// with nothing to show that it got through. One that stalled is judged as a stall.
bool MayStillBeWaiting(const model::Work& work) {
  const bool waits_for_others = work.risks.wait > code::WaitRisk::kOwnLock;
  return waits_for_others && !work.probed.stalled && !work.NeedsNoLaterWork() && !work.ran;
}

// It follows "fails with".
std::string FailureOf(const CommandEnded& end) {
  // A shell gives 128 + N as the status of a command that signal N ended.
  constexpr uint32_t kFirstSignalStatus = 128;
  if (end.timed_out) return "a timeout";
  return end.by_signal ? absl::StrCat("signal ", end.status - kFirstSignalStatus)
                       : absl::StrCat("exit status ", end.status);
}

}  // namespace

void Tracker::Apply(const Event& event, std::optional<bool> profiled) {
  // Judge the thread's previous launch first, so that the model is still as it was for that launch.
  if (const auto* work = std::get_if<WorkIssued>(&event)) JudgeCurrent(work->thread);
  if (const auto* sync = std::get_if<SyncBegan>(&event)) JudgeCurrent(sync->thread);
  if (const auto* retired = std::get_if<ThreadRetired>(&event)) JudgeCurrent(retired->id);
  model_.Apply(event, profiled);
  if (!model_.run().start.inside_ncu)
    std::visit([this](const auto& alternative) { On(alternative); }, event);
}

Launch* Tracker::Current(WorkId id) {
  const model::WorkPtr work = model_.Latest(id);
  Launch* launch = work ? current_.Find(work->thread) : nullptr;
  return launch != nullptr && launch->work == work ? launch : nullptr;
}

void Tracker::JudgeCurrent(ThreadId thread) {
  Launch* launch = current_.Find(thread);
  if (launch == nullptr || !launch->work) return;
  Judge(*launch, accounts_);
  launch->work = nullptr;
}

void Tracker::Judge(const Launch& launch, Accounts& accounts) const {
  const model::Work& work = *launch.work;
  const bool bounds_range = IsMarker(work.kind) && work.range != 0;
  if (!accounts.gates.empty() && !work.refused && (work.profiled || bounds_range))
    accounts.gates.LeaveOpenBefore(work, launch.skipped, model_, accounts.ledger);
  if (IsLaunch(work.kind)) accounts.launches.Judge(launch, model_, accounts.ledger);
}

void Tracker::On(const WorkIssued& event) {
  const model::WorkPtr& work = model_.Newest();
  const bool marker = IsMarker(work->kind);
  if (work->profiled || (marker && work->range != 0))
    accounts_.ledger.NoteDrain(*work, model_.order());
  if (marker || IsLaunch(work->kind)) {
    Launch& launch = current_[event.thread];
    launch.ForgetProbe();
    launch.work = work;
    launch.other_threads = model_.HasOtherThreads();
    launch.host_memory = model_.memory().AnyHostVisible();
  }
  if (marker) return;
  accounts_.gates.Add(work, accounts_.ledger);
  accounts_.launches.Add(*work, model_);
  stalls_.Add(work, model_);
}

void Tracker::On(const SyncEnded& event) {
  stalls_.On(event, model_.order());
  accounts_.gates.PassComplete(model_.order(), accounts_.ledger);
}

void Tracker::On(const Held& event) {
  stalls_.On(event);
  if (Launch* launch = Current(event.work); launch != nullptr && !event.for_other_work)
    launch->held = true;
  // A hold that finished shows that the context was idle. A hold for other work does not, as it
  // waits only for the gates that the probe watches.
  const model::WorkPtr work = model_.Latest(event.work);
  const bool saw_idle = event.result == HoldResult::kFinished && !event.for_other_work;
  if (work && saw_idle && !model_.run().FromOlderRelease())
    accounts_.ledger.NoteIdle(work->context, model_.order());
  // The probe of an older release did not name the gates that it saw pass. All have passed if its
  // wait for earlier work finished.
  if (model_.run().FromOlderRelease() && event.phase == HoldPhase::kBefore &&
      event.result == HoldResult::kFinished)
    accounts_.gates.PassAll(accounts_.ledger, Closure::kEarlierProbe);
}

void Tracker::On(const HoldSkipped& event) {
  if (Launch* launch = Current(event.work)) launch->skipped = event.reason;
  if (Gates::Gate* gate = accounts_.gates.Find(event.work)) gate->skipped = event.reason;
  if (event.reason != SkipReason::kEarlierWork) return;
  accounts_.ledger.Open();
  accounts_.ledger.LeaveOpen({.reason = GapReason::kEarlierWork, .outcomes = UnknownInAllModes()});
}

void Tracker::On(const Stalled& event) {
  const model::WorkPtr held = model_.Latest(event.held);
  if (!held) return;
  Stall* stall = stalls_.Find(event.waiter);
  if (stall == nullptr) {
    const std::optional<Gates::Gate> gate = accounts_.gates.Take(event.waiter);
    if (!gate && event.waiter != event.held) return;
    FoldSurplusStall();
    stall = &stalls_.Begin(gate ? gate->work : held, event, *held, model_);
    if (const Launch* launch = Current(event.waiter)) {
      if (launch->watch) stall->histories = launch->watch->words;
      stall->signals_unwatched = launch->other_threads &&
                                 held->risks.store == code::StoreRisk::kSignal &&
                                 !model_.run().FromOlderRelease();
    }
    if (gate) {
      stall->successor = gate->successor;
      // The held launch may be what opens it.
      if (IsLaunch(held->kind)) stalls_.Offer(*stall, held, model_);
    }
  }
  if (held == stall->waiter) return;
  if (held->profiled && !stall->next_profiled) stall->next_profiled = held;
  if (IsMarker(held->kind) && !stall->marker) stall->marker = held;
}

void Tracker::On(const WordChanged& event) {
  if (event.change == Change::kAfterStall || event.change == Change::kLauncherStored)
    return stalls_.On(event);
  Launch* launch = Current(event.work);
  if (event.change != Change::kAfterHold) {
    if (launch != nullptr && event.change != Change::kAfterReturn) launch->older_conclusion = event;
    return;
  }
  if (launch != nullptr) JudgeCurrent(launch->work->thread);
  accounts_.launches.On(event, model_, accounts_.ledger);
}

void Tracker::On(const StallEnded& event) {
  if (const Launch* launch = Current(event.waiter);
      launch != nullptr && launch->work->probed.finished_after)
    JudgeCurrent(launch->work->thread);
  stalls_.On(event);
  accounts_.launches.On(event, model_, accounts_.ledger);
}

// A wait-value whose word is set already cannot block, even if it is still queued behind other
// work.
void Tracker::On(const WordsRead& event) {
  if (model::ReadinessOf(event.words) == model::Readiness::kSatisfied)
    accounts_.gates.Pass(event.work, accounts_.ledger, Closure::kAlreadySatisfied);
}

void Tracker::On(const HostWordsWatched& event) {
  if (Launch* launch = Current(event.work)) launch->watch = event;
}

void Tracker::On(const HostMemoryWatched& event) {
  if (Launch* launch = Current(event.work)) launch->memory_watch = event;
}

void Tracker::FoldSurplusStall() {
  std::optional<Stall> oldest = stalls_.TakeSurplus();
  if (!oldest) return;
  const Release release = ExplainRelease(*oldest);
  const model::Work& waiter = *oldest->waiter;
  const StallKind kind{.waiter = release.waiter.kernel,
                       .releaser = release.releaser,
                       .writer = release.writer ? release.writer->kernel : KernelId{},
                       .blocks_ncu = waiter.profiled || oldest->next_profiled,
                       .in_range = waiter.range != 0};
  if (folded_kinds_.insert(kind).second) return folded_.push_back(std::move(*oldest));
  Settlement ignored;
  Settle(*oldest, accounts_.ledger, ignored);
}

void Tracker::Settle(const Stall& stall, Ledger& ledger, Settlement& settlement) const {
  const model::Work& waiter = *stall.waiter;
  Release release = ExplainRelease(stall);
  const bool ended_here =
      release.releaser == Releaser::kLaterWork && release.confidence == Confidence::kConfirmed;
  if (!ended_here && release.releaser != Releaser::kNothing && model_.peers().Waits(waiter)) {
    ledger.Close(Closure::kFinding);
    return settlement.peer_stalls.push_back({.stall = &stall, .release = std::move(release)});
  }
  if (release.releaser == Releaser::kNothing) {
    if (stall.signals_unwatched)
      return ledger.LeaveOpen(
          waiter, {.reason = GapReason::kBusyContext, .modes = AffectedModes::kRepeats});
    if (waiter.written_by_other_thread && release.closure != Closure::kNobodyWrote) {
      return ledger.LeaveOpen(waiter, {.reason = GapReason::kThreadOrder,
                                       .modes = AffectedModes::kOrder,
                                       .other = *waiter.written_by_other_thread});
    }
    return ledger.Close(release.closure);
  }
  // A stalled gate is a finding even where its releaser is unclear: the rule for blocked streams
  // reports it.
  if (release.releaser != Releaser::kUnclear || !IsLaunch(waiter.kind)) {
    ledger.Close(Closure::kFinding);
    return settlement.stalls.push_back({.stall = &stall, .release = std::move(release)});
  }
  Outcomes outcomes =
      ncu::WhereSerialised(Outcome::kUnknown, waiter.profiled || stall.next_profiled)
          .Add(ncu::WhereRangeRepeated(Outcome::kUnknown, waiter.range != 0));
  if (stall.marker) outcomes.Add(ncu::WhereMarked(Outcome::kUnknown));
  ledger.LeaveOpen({.reason = GapReason::kUnexplainedStall,
                    .outcomes = outcomes,
                    .party = release.waiter.AsWaiter()});
}

void Tracker::JudgeWholeRun(Ledger& ledger) const {
  const model::Run& run = model_.run();
  const auto leave_open = [&](Gap gap) {
    ledger.Open(gap.count);
    ledger.LeaveOpen(std::move(gap));
  };
  const auto leave_all_open = [&](GapReason reason, std::string detail) {
    leave_open({.reason = reason, .outcomes = UnknownInAllModes(), .detail = std::move(detail)});
  };
  // The rest of a failed program never ran, and may be what waits.
  if (run.fatal_error) {
    leave_all_open(GapReason::kProgramFailed, absl::StrCat("CUDA error ", *run.fatal_error));
  } else if (run.exit_status.value_or(0) != 0) {
    leave_all_open(GapReason::kProgramFailed, absl::StrCat("exit status ", *run.exit_status));
  } else if (const std::optional<CommandEnded>& end = run.command_ended; end && end->status != 0) {
    leave_all_open(GapReason::kProgramFailed, FailureOf(*end));
  }
  for (const model::EvictedWork* evicted : model_.evicted()) {
    if (evicted->uncompared() == 0) continue;
    leave_open({.reason = GapReason::kTooMuchInFlight,
                .outcomes = ncu::WhereSerialised(Outcome::kUnknown, model_.totals().profiled != 0)
                                .Add(ncu::WhereRangeRepeated(Outcome::kUnknown,
                                                             model_.markers().started() != 0)),
                .count = evicted->uncompared(),
                .other = evicted->first_uncompared()->As(Role::kLaunched)});
  }
  for (const model::WorkPtr& work :
       run.ended ? model_.progress().InFlight() : std::vector<model::WorkPtr>()) {
    if (!MayStillBeWaiting(*work)) continue;
    ledger.Open();
    ledger.LeaveOpen(*work, {.reason = GapReason::kUnfinished});
  }
  for (const auto& [key, wait] : model_.peers().waits()) {
    // No mode cures a wait for another process.
    if (wait.place && wait.place->kind() == MemoryKind::kIpc) {
      leave_open({.reason = GapReason::kPeerMemory,
                  .outcomes = UnknownInAllModes(),
                  .party = wait.waiter.As(Role::kLaunched),
                  .count = wait.count});
    }
  }
  ledger.Open(model_.peers().signals());
  ledger.Close(Closure::kPeerSignal, model_.peers().signals());
  if (run.start.source == Source::kDriver && model_.markers().started() != 0)
    leave_open({.reason = GapReason::kUnseenCalls,
                .outcomes = ncu::WhereRangeRepeated(Outcome::kUnknown, true)});
}

Settlement Tracker::Settle() const {
  if (model_.run().start.inside_ncu) return {.gaps = GapsInsideNcu(model_)};
  Accounts accounts = accounts_;
  std::vector<const Launch*> current;
  current_.ForEach([&](ThreadId /*thread*/, const Launch& launch) {
    if (launch.work) current.push_back(&launch);
  });
  std::ranges::sort(current, {}, [](const Launch* launch) { return launch->work->id; });
  for (const Launch* launch : current) Judge(*launch, accounts);
  accounts.gates.PassAll(accounts.ledger, Closure::kNothingBehindGate);
  accounts.launches.Finish(model_, accounts.ledger);

  Settlement settlement{.pairs = JudgePairs(model_, accounts.ledger)};
  for (const Stall& stall : folded_) Settle(stall, accounts.ledger, settlement);
  for (const Stall& stall : stalls_.all()) Settle(stall, accounts.ledger, settlement);
  JudgeWholeRun(accounts.ledger);
  for (const auto& [key, handshake] : accounts.launches.handshakes())
    settlement.handshakes.push_back(handshake);
  for (const auto& [key, write] : accounts.launches.host_writes())
    settlement.host_writes.push_back(write);
  settlement.closures = accounts.ledger.closures();
  settlement.gaps = accounts.ledger.Gaps();
  return settlement;
}

}  // namespace replaycheck::obligations
