// One hold of one call. It lives from the call's entry to its exit, on the calling thread.
//
// The constructor pauses other threads' submissions (hold_timer.h), and the destructor lets them go
// on. In between, a hold:
//   1. waits for earlier work (drain.h);
//   2. reads what the launch polls (launch_footprint.h);
//   3. may watch host memory for other threads' writes, here or after step 4 (memory_watch.h);
//   4. waits for the launch, while it watches the host memory that it uses (host_word_watch.h);
//   5. has the launch watched further, if it has not finished or may have given up
//      (pending_watcher.h).
// The driver gets the launch between steps 3 and 4. Every wait has a deadline, and ends when a
// stream capture begins.
#pragma once

#include <memory>
#include <optional>

#include "common/model/work.h"
#include "inject/probe/drain.h"
#include "inject/probe/host_word_watch.h"
#include "inject/probe/launch_footprint.h"

namespace replaycheck::inject {

class Hold {
 public:
  // Returns once it has waited for earlier work. `stream` is null for a profiler marker.
  Hold(ProbeParts& probe, const Context& context, Stream* stream, const HoldPurpose& purpose);

  // Whether all earlier work has finished.
  bool drained() const { return drain_.result() == HoldResult::kFinished; }
  // Whether the caller must add the launch to `reader`. Beside stalled work it always must, as the
  // launch may be what releases that work.
  bool needs_footprint() const { return need_ != HoldNeed::kNone || drain_.any_stalled(); }
  FootprintReader& reader() { return reader_; }

  // Once the work is in the journal, and before the driver has it.
  void Before(WorkId work, std::shared_ptr<HoldPolicy> policy);
  // Once the driver has the work. It waits for the launch, if that could wait or signal.
  void After();

 private:
  // A hold can be dropped at any stage, as when the driver refuses the launch.
  enum class Stage : uint8_t { kEarlierWorkAwaited, kReadyForLaunch, kLaunchAwaited };

  void MoveTo(Stage next);
  const LaunchFootprint& footprint() const { return reader_.footprint(); }
  bool GpuIdle();
  // Waits that long. True if nobody can write host memory until this thread goes on.
  bool WaitAndSeeNoWriter(Clock::duration length);
  // Waits for a patience, or until the answer is known. Zero if nothing has changed.
  Address AwaitChangeInHostMemory();
  void WatchHostMemory();
  void ReadPolledWords();
  void StartWordWatch();
  bool MayWait() const { return footprint().waits && readiness_ != model::Readiness::kSatisfied; }
  bool OtherThreadMayAnswer() const;
  bool MayBeSlowToFinish() const;
  Clock::duration LaunchPatience() const;
  // Journals the time that `watch` takes, and returns it.
  Time JournalWatch(absl::FunctionRef<void()> watch);
  Time WatchAfterLaunch();
  bool ReportWords(bool finished, Time afterwards);
  PendingWorkPtr MakePending() const;
  void LostSightOfLaunch();
  void Expired(Clock::duration held_for);
  void FinishedUnanswered(Clock::duration took);
  void Skip(SkipReason reason);

  ProbeParts& probe_;
  const Context& context_;
  Stream* stream_;
  const HoldNeed need_;
  HoldTimer timer_;
  const Time start_ = platform::WallClock();
  Drain drain_;
  FootprintReader reader_;
  bool owes_memory_watch_;

  Stage stage_ = Stage::kEarlierWorkAwaited;
  WorkId work_{};
  std::shared_ptr<HoldPolicy> policy_;
  model::Readiness readiness_ = model::Readiness::kUnknown;
  // Set if the launch is to be waited for.
  std::optional<HostWordWatch> words_;
  Clock::time_point issued_;
};

}  // namespace replaycheck::inject
