#include "inject/probe/hold.h"

#include <algorithm>

#include "common/model/pairs.h"
#include "common/obligations/handshakes.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {

using code::StoreRisk;
using code::WaitRisk;
using model::Readiness;
using std::chrono::nanoseconds;

Hold::Hold(ProbeParts& probe, const Context& context, Stream* stream, const HoldPurpose& purpose)
    : probe_(probe),
      context_(context),
      stream_(stream),
      need_(purpose.launch),
      timer_(probe, context),
      drain_(probe, timer_, context, stream, purpose.launch),
      reader_(context, probe.allocations, probe.gpu),
      owes_memory_watch_(purpose.host_memory && !drain_.any_stalled()) {}

void Hold::MoveTo(Stage next) {
  REPLAYCHECK_ASSERT(static_cast<int>(next) == static_cast<int>(stage_) + 1);
  stage_ = next;
}

bool Hold::GpuIdle() {
  return std::ranges::all_of(probe_.gpu.Query(probe_.streams.BusyIn(nullptr)),
                             [](StreamState state) { return state == StreamState::kIdle; });
}

bool Hold::WaitAndSeeNoWriter(Clock::duration length) {
  const auto open_to_other_processes = [](const Allocated& allocation) {
    return allocation.kind == MemoryKind::kRegistered || allocation.Shared();
  };
  // A host function could write, or wake a thread.
  const bool only_threads_matter =
      GpuIdle() && std::ranges::none_of(probe_.allocations.HostVisible(), open_to_other_processes);
  const CpuUse use(probe_.threads.Others());
  timer_.Until(length, [] { return false; });
  // The threads are looked at one by one, so none may have run meanwhile, and woken another.
  return only_threads_matter && !use.Any() && probe_.threads.OthersAreParked() && !use.Any();
}

Address Hold::AwaitChangeInHostMemory() {
  const MemorySnapshot snapshot(probe_.allocations, context_.concurrent_managed);
  // It first looks after a sixteenth of the patience, for a word that is soon set back.
  constexpr int kEarlyLook = 16;
  const Clock::duration whole = timer_.Clip(probe_.patience);
  const Clock::duration early = whole / kEarlyLook;
  const bool is_over = WaitAndSeeNoWriter(early);
  if (const Address changed = snapshot.FindChange(); changed != 0 || is_over) return changed;
  // A thread that has just handed its work to this one may only now be falling asleep.
  const Clock::time_point end = Clock::now() + whole;
  for (bool over = false; !over && !timer_.interrupted() && Clock::now() < end;)
    over = WaitAndSeeNoWriter(std::min<Clock::duration>(early, end - Clock::now()));
  return snapshot.FindChange();
}

void Hold::WatchHostMemory() {
  if (!std::exchange(owes_memory_watch_, false) || timer_.interrupted()) return;
  const bool idle = GpuIdle();
  std::optional<Address> changed = AwaitChangeInHostMemory();
  // A copy or a kernel may have made the change, so the watch is repeated once the GPU is idle.
  if (changed != 0 && !idle) {
    const bool now_idle =
        timer_.Until(kPatiencesForOrdinaryWork * probe_.patience, [&] { return GpuIdle(); });
    changed = now_idle ? std::optional(AwaitChangeInHostMemory()) : std::nullopt;
  }
  if (timer_.interrupted()) return;
  probe_.memory_watches.Watched(changed.value_or(0) != 0);
  if (changed) probe_.journal.Append(HostMemoryWatched{.work = work_, .changed = *changed});
}

void Hold::Skip(SkipReason reason) {
  probe_.journal.Append(HoldSkipped{.work = work_, .reason = reason});
}

void Hold::Before(WorkId work, std::shared_ptr<HoldPolicy> policy) {
  MoveTo(Stage::kReadyForLaunch);
  // Only a profiler marker has no stream and no policy, and it is held for earlier work alone.
  REPLAYCHECK_ASSERT(need_ == HoldNeed::kNone || (stream_ != nullptr && policy != nullptr));
  work_ = work;
  policy_ = std::move(policy);
  drain_.ReportStalls(work);
  if (const std::optional<SkipReason> reason = drain_.skip_reason()) Skip(*reason);
  if (need_ != HoldNeed::kNone) ReadPolledWords();
  // If the launch waits on host memory, the watch comes after it: the delay would let a thread set
  // the word first, and hide the wait.
  if (!MayWait() || footprint().risks.wait < WaitRisk::kHost) WatchHostMemory();
  if (need_ != HoldNeed::kNone) StartWordWatch();
  issued_ = Clock::now();
  probe_.journal.Append(Held{.work = work,
                             .thread = ThisThread(),
                             .result = drain_.result(),
                             .start = start_,
                             .end = platform::WallClock(),
                             .for_other_work = need_ == HoldNeed::kNone});
}

void Hold::ReadPolledWords() {
  const code::Risks risks = footprint().risks;
  const bool concerns_host = risks.wait >= WaitRisk::kHost || risks.store == StoreRisk::kSignal;
  if (concerns_host) policy_->NoteReachesHost();
  if (risks.wait > WaitRisk::kOwnLock && drain_.other_streams_had_work())
    policy_->NoteBesideOthers();
  if (!drained() || !footprint().waits) return;
  const WordsRead read{.work = work_, .words = reader_.ReadPolledWords()};
  readiness_ = model::ReadinessOf(read.words);
  probe_.journal.Append(read);
}

void Hold::StartWordWatch() {
  const bool thread_may_read_stores =
      footprint().risks.store >= StoreRisk::kHostData && probe_.threads.AnyOthers();
  if (!drain_.own_stream_idle() || (!MayWait() && !thread_may_read_stores)) return;
  // Its words will be read while it spins, when no stream could be made for that any more.
  if (MayWait()) probe_.gpu.Prepare(context_);
  words_.emplace(footprint(), context_, probe_.allocations, probe_.gpu, probe_.threads,
                 probe_.spare_counters);
}

bool Hold::OtherThreadMayAnswer() const {
  return footprint().risks.wait >= WaitRisk::kHidden && !words_->empty() &&
         probe_.threads.AnyOthers();
}

// Whether its wait could end without the launching thread, but after more than one patience.
bool Hold::MayBeSlowToFinish() const {
  const LaunchFootprint& launch = footprint();
  if (OtherThreadMayAnswer() || launch.runs_host_functions) return true;
  if (readiness_ == Readiness::kBlocked) return false;
  const bool has_own_lock = std::ranges::any_of(
      launch.accesses, [](const MemoryAccess& access) { return access.Has(kSelfWritten); });
  return has_own_lock || (launch.flags & kHiddenPolls) != 0;
}

// How long to wait for the launch: long enough to tell slow from blocked, and not so long that a
// wait with a time limit gives up.
Clock::duration Hold::LaunchPatience() const {
  const LaunchFootprint& launch = footprint();
  if (!MayWait()) return kPatiencesForOrdinaryWork * probe_.patience;
  const Clock::duration long_patience = kPatiencesForSlowAnswer * probe_.patience;
  const code::BoundLoop* timed = launch.ShortestLimit();
  // A kernel that only delays its stream may run out its limit. That does no harm, and shows that
  // it ends by itself.
  const bool may_end_soon = timed != nullptr ? nanoseconds(timed->limit) < long_patience
                                             : launch.limit != WaitLimit::kNone;
  if (launch.only_delays && may_end_soon && !policy_->may_block()) return long_patience;

  const bool blocked = readiness_ == Readiness::kBlocked;
  const bool asks_for_answer = OtherThreadMayAnswer() && launch.risks.store != StoreRisk::kNone;
  Clock::duration patience =
      MayBeSlowToFinish() && !drain_.any_stalled() ? long_patience : probe_.patience;
  if (timed != nullptr) {
    patience = std::min<Clock::duration>(patience, nanoseconds(timed->limit) / kPartsOfLimit);
  } else if (blocked && launch.limit != WaitLimit::kNone && !asks_for_answer) {
    // Nobody will release it during the hold, and it may give up at any time.
    patience = std::min<Clock::duration>(patience, kBriefHold);
  }
  return patience;
}

void Hold::After() {
  MoveTo(Stage::kLaunchAwaited);
  REPLAYCHECK_ASSERT(platform::LockOrder::NoneHeld());
  if (!words_) return;
  const code::BoundLoop* timed = footprint().ShortestLimit();
  Held held{.work = work_,
            .thread = ThisThread(),
            .phase = HoldPhase::kAfter,
            .start = platform::WallClock(),
            .shortest_limit = timed != nullptr ? timed->limit : 0,
            .limit_is_whole = timed != nullptr && timed->limit_is_whole};
  const Clock::time_point start = Clock::now();
  StreamState state = StreamState::kUnseen;
  const bool finished = timer_.Until(std::min(LaunchPatience(), policy_->longest_hold()), [&] {
    words_->Sample();
    state = probe_.gpu.Query({stream_})[0];
    return state == StreamState::kIdle;
  });
  words_->LaunchEnded();
  if (!finished) {
    const bool unseen = state == StreamState::kUnseen || timer_.interrupted();
    held.result = unseen ? HoldResult::kUnseen : HoldResult::kExpired;
    ReportWords(/*finished=*/false, 0);
    unseen ? LostSightOfLaunch() : Expired(Clock::now() - start);
    held.end = platform::WallClock();
    return probe_.journal.Append(held);
  }
  held.end = platform::WallClock();
  const Clock::duration took = Clock::now() - issued_;
  probe_.journal.Append(held);
  timer_.NoteGpuBusySince(start);
  const bool delay_ran_out =
      footprint().only_delays && MayWait() && took >= nanoseconds(model::kBriefLaunch);
  if (ReportWords(/*finished=*/true, delay_ran_out ? 0 : WatchAfterLaunch())) return;
  if (owes_memory_watch_) JournalWatch([&] { WatchHostMemory(); });
  if (delay_ran_out) policy_->NoteDelayRanOut();
  FinishedUnanswered(took);
}

Time Hold::JournalWatch(absl::FunctionRef<void()> watch) {
  Held held{.work = work_,
            .thread = ThisThread(),
            .phase = HoldPhase::kWatching,
            .start = platform::WallClock()};
  watch();
  held.end = platform::WallClock();
  probe_.journal.Append(held);
  return held.end - held.start;
}

// Goes on watching the host memory that the launch has changed, and returns for how long. Under ncu
// a launch takes a third of a second, so even a thread that seldom looks would see the store of
// each pass.
Time Hold::WatchAfterLaunch() {
  const AccessFlags changed = words_->UsesOfChanged();
  if (changed == 0 || !probe_.threads.AnyOthers() || drain_.any_stalled() ||
      !policy_->DeservesLongWatch(probe_.threads.generation()))
    return 0;
  return JournalWatch([&] {
    timer_.Until(
        probe_.patience * ((changed & (kStrong | kFenced)) != 0 ? kPatiencesForSlowAnswer : 1),
        [&] {
          words_->Sample();
          return words_->AnyOtherStore();
        });
  });
}

// Returns whether another thread answered the launch, or took its signal.
bool Hold::ReportWords(bool finished, Time afterwards) {
  if (words_->misses_words()) Skip(SkipReason::kNoAnswer);
  const bool concerns_host = !words_->empty() || footprint().risks.wait >= WaitRisk::kHost ||
                             footprint().risks.store == StoreRisk::kSignal;
  // With other work running, a change could be that work's.
  if (!concerns_host || words_->misses_words() || drain_.others_busy()) return false;
  const HostWordsWatched report = words_->Report(work_, afterwards);
  const std::optional<WordChanged> handshake =
      obligations::FindHandshake(report, {.finished = finished,
                                          .runs_host_functions = footprint().runs_host_functions,
                                          .flags = footprint().flags});
  const bool answered = handshake && (handshake->change == Change::kReply ||
                                      handshake->change == Change::kSignalConsumed);
  // The analyser takes a watch that found nothing as a sign that nobody listens.
  if (!answered && timer_.interrupted()) {
    if (finished) Skip(SkipReason::kCapture);
    return false;
  }
  probe_.journal.Append(report);
  if (answered) policy_->NoteHazard();
  return answered;
}

PendingWorkPtr Hold::MakePending() const {
  auto pending = std::make_shared<PendingWork>(*stream_);
  pending->id = work_;
  pending->kind = WorkKind::kKernel;
  pending->policy = policy_;
  pending->since = issued_;
  pending->submitted = true;
  pending->hidden_polls = (footprint().flags & kHiddenPolls) != 0;
  for (MemoryAccess access : footprint().accesses) {
    if (!access.Has(kPolls)) continue;
    if (footprint().Writes(access)) access.uses |= kSelfWritten;
    if (std::ranges::count(pending->polls, access) == 0) pending->polls.push_back(access);
  }
  return pending;
}

// It is not known whether the launch has finished. It may be waiting for the program, so later
// holds must not wait long for it.
void Hold::LostSightOfLaunch() {
  Skip(timer_.interrupted() ? SkipReason::kCapture : SkipReason::kNoAnswer);
  if (MayWait() && footprint().risks.wait > WaitRisk::kOwnLock) stream_->may_be_blocked = true;
}

// The launch has outlasted its hold.
void Hold::Expired(Clock::duration held_for) {
  if (!MayWait()) return;
  const PendingWorkPtr pending = MakePending();
  const bool cut_short = held_for < probe_.patience;
  if (!cut_short) policy_->NoteStall();
  if (const code::BoundLoop* timed = footprint().ShortestLimit()) {
    pending->limit = nanoseconds(timed->limit);
  } else if (cut_short) {
    pending->limit = kPartsOfLimit * held_for;
  }
  // A process's first watchpoint can take milliseconds. Beside other threads it has some already.
  ReportStall(probe_, pending, work_, /*watch_launcher=*/!cut_short || probe_.threads.AnyOthers());
}

// It ended with nothing else running. Either it never had to wait, or it gave up.
void Hold::FinishedUnanswered(Clock::duration took) {
  const LaunchFootprint& launch = footprint();
  const code::BoundLoop* timed = launch.ShortestLimit();
  const bool within_limit =
      launch.limit == WaitLimit::kClock && timed != nullptr && took < nanoseconds(timed->limit);
  if (!MayWait() || launch.limit == WaitLimit::kNone || within_limit) return;
  const bool took_long = took >= nanoseconds(model::kBriefLaunch);
  if (launch.risks.wait == WaitRisk::kDevice && took_long) policy_->StopHolding();
  if (launch.risks.wait < WaitRisk::kHost) return;
  const PendingWorkPtr pending = MakePending();
  std::erase_if(pending->polls, [&](const MemoryAccess& poll) {
    return !HostCanWrite(probe_.allocations.Classify(poll.address));
  });
  pending->limit = took;
  probe_.watcher.ReadWords(*pending, std::nullopt);
  // Its words are watched for twice as long as it ran, plus a time slice of the scheduler, as the
  // program runs more slowly under the library.
  constexpr std::chrono::milliseconds kTimeSlice{5};
  probe_.watcher.WatchFinished(pending, (2 * took) + kTimeSlice);
}

}  // namespace replaycheck::inject
