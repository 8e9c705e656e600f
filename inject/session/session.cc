// A session is started once, inside the program's cuInit, and is never destroyed. It opens the
// journal, starts an event source and two threads, and registers for exit and fork.
//
// It is finished once too, by whichever comes first: the exit handler, or the supervisor thread
// after the recording window has closed. The program's other threads still run then, and may be
// stuck in the driver, so the waits for them have time limits. docs/library.md gives the steps.
#include "inject/session/session.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/capsule/request.h"
#include "common/journal/control.h"
#include "common/journal/writer.h"
#include "common/options/job.h"
#include "common/options/options.h"
#include "common/platform/process.h"
#include "common/report/text.h"
#include "common/text/console.h"
#include "inject/cupti/source.h"
#include "inject/hooks/cupti_clients.h"
#include "inject/hooks/interpose.h"
#include "inject/hooks/source.h"
#include "inject/recorder/recorder.h"
#include "inject/session/analysis_thread.h"
#include "inject/session/library_inventory.h"
#include "inject/session/result_files.h"
#include "inject/support/injection_setup.h"
#include "inject/support/locks.h"
#include "inject/support/log.h"
#include "inject/support/own_thread.h"
#include "inject/support/this_thread.h"
#include "inject/window/nvtx.h"

namespace replaycheck::inject {
namespace {

using std::chrono::milliseconds;

// A flush takes milliseconds, unless a thread is stuck in the driver with a lock that it needs. The
// verdict is then inconclusive, and the process can still end.
constexpr std::chrono::seconds kFlushTimeout{2};
// For the supervisor to end its tick, or its own finish, which includes a flush and the last
// analysis.
constexpr std::chrono::seconds kFinishTimeout{10};
// How late a command, or a trigger that goes by the clock, can take effect.
constexpr milliseconds kTick{20};
// Looking for newly loaded libraries takes the loader's lock, so it is done once a second.
constexpr int kTicksBetweenRedirects = 50;
// After a window has closed: the least time for its last work to run, and the most for queued work
// and stalls to end. A resident kernel never does.
constexpr milliseconds kShortGrace{100};
constexpr milliseconds kLongGrace{3000};

class Session {
 public:
  // False if there is nowhere to write.
  bool Open();
  void Start() ABSL_LOCKS_EXCLUDED(finishing_);
  void Exit(uint32_t status) ABSL_LOCKS_EXCLUDED(finishing_);
  // For a process whose other threads are dead, with whatever locks they had. It reads only the
  // journal.
  void Salvage() const;
  void Abandon() { journal_->file().Abandon(); }

 private:
  absl::Status StartSource() ABSL_LOCKS_EXCLUDED(finishing_);
  void StartHooks();
  void StartCapture();
  void UpdateInventory(const Cupti& own = {}) ABSL_LOCKS_EXCLUDED(finishing_);

  // The supervisor thread. It follows the window, the commands and the need for times.
  void Supervise() ABSL_LOCKS_EXCLUDED(finishing_);
  void ReportNcuStalls() ABSL_EXCLUSIVE_LOCKS_REQUIRED(finishing_);
  void FinishWindow() ABSL_LOCKS_EXCLUDED(finishing_);

  // Writes the verdict, unless that has been done. Returns whether it did.
  bool Finish(std::optional<uint32_t> exit_status = std::nullopt) ABSL_LOCKS_EXCLUDED(finishing_);
  // Its steps. The first returns false if another thread has taken it.
  bool BeginFinish();
  void FlushSource();
  void WriteVerdict(std::optional<uint32_t> exit_status);
  void Publish(const Verdict& verdict) const;

  Options options_;
  std::string verdict_path_;
  std::unique_ptr<journal::Writer> journal_;
  CallSites sites_;
  Driver driver_;
  std::optional<AnalysisThread> analysis_;

  std::optional<Recorder> recorder_;
  std::optional<CuptiSource> source_;
  std::optional<hooks::HookSource> hooks_;
  // Null outside ncu. It is set before the supervisor starts.
  NcuStallDetector* stall_detector_ ABSL_PT_GUARDED_BY(finishing_) = nullptr;

  // Held by Finish, and for each tick of the supervisor, whose calls to CUPTI must not run into the
  // exit.
  TimedMutex finishing_{lock_level::kSessionFinish};
  std::optional<LibraryInventory> inventory_ ABSL_GUARDED_BY(finishing_);
  // Some thread has begun to finish, and it has written the verdict.
  std::atomic<bool> finished_{false};
  std::atomic<bool> published_{false};
  std::atomic<bool> exiting_{false};
};

// Never freed: other threads go on calling CUDA while the process exits.
std::atomic<Session*> session{nullptr};

bool Session::Open() {
  std::vector<std::string> problems;
  options_ = OptionsFromEnvironment(problems);
  for (const std::string& problem : problems) text::Complain(problem);
  if (options_.verbose) EnableLog();
  // ncu holds the launches itself.
  if (GetInjectionSetup().inside_ncu) options_.probe = false;

  std::optional<ResultFiles> files = OpenResultFiles(options_);
  if (!files) return false;
  journal_ = std::move(files->journal);
  verdict_path_ = std::move(files->verdict_path);
  return true;
}

void Session::UpdateInventory(const Cupti& own) {
  const MutexLock lock(finishing_);
  if (!inventory_) inventory_.emplace(*journal_);
  inventory_->Update(own);
}

absl::Status Session::StartSource() {
  absl::StatusOr<Driver> driver = Driver::Load();
  if (!driver.ok()) return driver.status();
  driver_ = *driver;
  int version = 0;
  driver_.driver_get_version(&version);
  nvtx::Notify(recorder_.emplace(options_, driver_, *journal_, sites_).window());

  StartCapture();

  cupti_clients::ReportTo(*journal_, !GetInjectionSetup().hooks);
  hooks::RedirectImports();
  if (GetInjectionSetup().hooks) {
    journal_->Append(Versions{.driver = static_cast<uint32_t>(version)});
    cupti_clients::HideCopiesOf(*recorder_);
    StartHooks();
    return absl::OkStatus();
  }
  if (options_.source == Source::kDriver) {
    return absl::FailedPreconditionError(
        platform::kWindows
            ? "Windows has no --source driver"
            : "the driver's hooks need the library in LD_PRELOAD; use the replaycheck command");
  }

  Versions versions{.driver = static_cast<uint32_t>(version)};
  absl::Status status = Cupti::TryEach(options_.cupti, version, [&](const Cupti& cupti) {
    versions.cupti = cupti.version;
    UpdateInventory(cupti);
    return source_.emplace(cupti, driver_, *journal_, *recorder_).Start();
  });
  journal_->Append(versions);
  return status;
}

void Session::StartCapture() {
  const absl::StatusOr<std::optional<capsule::Request>> asked = capsule::Request::FromEnvironment();
  absl::Status status = asked.status();
  const std::optional<JobSeen> job = JobFromEnvironment();
  const std::optional<capsule::Request> request = asked.value_or(std::nullopt);
  if (request && (job ? job->rank : 0) == request->rank) status = recorder_->Capture(*request);
  if (!status.ok()) text::Complain(absl::StrCat("no capsule is saved: ", status.message()));
}

void Session::StartHooks() {
  if (GetInjectionSetup().inside_ncu && !UnderRangeReplay())
    stall_detector_ = &recorder_->DetectNcuStalls();
  if (const std::optional<std::string> text = platform::GetVariable(kRangesVariable)) {
    absl::StatusOr<std::vector<InsertedRange>> ranges = ParseRanges(*text);
    if (ranges.ok()) {
      recorder_->InsertRanges(std::move(*ranges));
    } else {
      text::Complain(
          absl::StrCat("ignoring ", kRangesVariable, "=", *text, ": ", ranges.status().message()));
    }
  }
  hooks_.emplace(driver_, *journal_, *recorder_).Start();
}

void Session::Start() {
  journal_->Append(
      RunStarted{.version = REPLAYCHECK_VERSION,
                 .command = platform::CommandLine(),
                 .pid = platform::ProcessId(),
                 .time = platform::WallClock(),
                 .nvtx = GetInjectionSetup().nvtx,
                 .probe = options_.probe,
                 .awaits_window = options_.start.kind != TriggerKind::kNone,
                 .source = GetInjectionSetup().hooks ? Source::kDriver : Source::kCupti,
                 .inside_ncu = GetInjectionSetup().inside_ncu,
                 .began = GetInjectionSetup().began,
                 .os = kThisOs,
                 .observations = Observations::kWords,
                 .parent_command = ParentCommand()});
  if (std::optional<JobSeen> job = JobFromEnvironment()) {
    FindLauncher(platform::CommandLine(), *job);
    journal_->Append(*job);
  }
  UpdateInventory();
  analysis_.emplace(*journal_, sites_, options_.thorough).Start();

  const absl::Status status = StartSource();
  if (recorder_) platform::StartQuietThread([this] { Supervise(); }).detach();
  if (status.ok()) return;
  journal_->Stop(std::string(status.message()));
  // Without --quiet, the summary at exit says it.
  if (options_.quiet) text::Complain(std::string(status.message()));
}

// The user is about to kill the process, so the verdict is written now.
void Session::ReportNcuStalls() {
  const NcuStallDetector::News news = stall_detector_->Poll();
  if (news == NcuStallDetector::News::kNone) return;
  // ncu is in the middle of its line of progress.
  const bool tells = news != NcuStallDetector::News::kAgain && !options_.quiet;
  if (tells) platform::Write(platform::Output::kError, "\n");
  if (tells && news == NcuStallDetector::News::kReturned)
    text::Complain("that launch has returned: it was slow, or gave up its wait");
  report::Publish(analysis_->Interim(), verdict_path_,
                  !tells || news != NcuStallDetector::News::kStuck);
}

void Session::Supervise() try {
  own_calls = true;
  RecordingWindow& window = recorder_->window();
  for (int tick = 1; !window.closed(); std::this_thread::sleep_for(kTick), ++tick) {
    const bool checks_libraries = tick % kTicksBetweenRedirects == 0;
    if (checks_libraries && !finished_) hooks::RedirectImports();
    const MutexLock lock(finishing_);
    if (finished_) return;
    if (checks_libraries) inventory_->Update();
    if (stall_detector_ != nullptr) ReportNcuStalls();
    const journal::Request request = journal::Pending(journal_->file());
    if (request == journal::Request::kStart) {
      window.Open({.by = TriggerKind::kCommand});
      journal::Acknowledge(journal_->file(), request);
    }
    if (request == journal::Request::kStop) window.Close({.by = TriggerKind::kCommand});
    window.Tick();
    if (source_ && !options_.thorough)
      source_->SetTiming(analysis_->wants_times() && !journal_->stopped());
  }
  FinishWindow();
} catch (const std::exception& failure) {
  journal_->StopAfter(failure);
}

void Session::FinishWindow() {
  const Clock::time_point deadline = Clock::now() + kLongGrace;
  // The host can be seconds ahead of the GPU, and CUPTI drops the times of unfinished work.
  const auto awaits_times = [this] { return source_ && !analysis_->all_work_complete(); };
  do {
    std::this_thread::sleep_for(kShortGrace);
  } while ((recorder_->ProbeIsObserving() || awaits_times()) && Clock::now() < deadline);
  if (!Finish()) return;
  journal::MarkWindowDone(journal_->file());
  {
    const MutexLock lock(finishing_);
    if (source_ && !exiting_) source_->EndTiming();
  }
  // The command ends the whole program instead, once each of its processes is done.
  if (options_.end_after_window && !UnderCommand()) platform::Terminate();
}

void Session::Exit(uint32_t status) {
  if (exiting_.exchange(true)) return;
  if (const OwnCalls own; recorder_) recorder_->BeforeExit();
  Finish(status);
}

bool Session::Finish(std::optional<uint32_t> exit_status) {
  if (!finishing_.TryLockFor(kFinishTimeout)) {
    // The supervisor is stuck, so the verdict does without what the lock guards.
    if (!BeginFinish()) return false;
    WriteVerdict(exit_status);
    return true;
  }
  const MutexLock lock(finishing_, std::adopt_lock);
  if (!BeginFinish()) return false;
  if (stall_detector_ != nullptr) stall_detector_->Poll();
  inventory_->Update();
  WriteVerdict(exit_status);
  return true;
}

bool Session::BeginFinish() {
  if (finished_.exchange(true)) return false;
  own_calls = true;
  if (recorder_) recorder_->StopProbe();
  return true;
}

void Session::FlushSource() {
  if (hooks_) hooks_->Flush();
  if (source_ && !journal_->stopped()) {
    // Another thread can be stuck inside the driver with a lock that the flush needs.
    const std::future<void> flushed = RunOnOwnThread([this] { source_->Flush(); });
    if (flushed.wait_for(kFlushTimeout) != std::future_status::ready)
      journal_->Stop("CUPTI did not hand over its last times");
  }
}

void Session::WriteVerdict(std::optional<uint32_t> exit_status) {
  REPLAYCHECK_ASSERT(finished_ && !published_ && own_calls);
  FlushSource();
  journal_->Stop();
  if (const std::optional<Verdict> verdict =
          analysis_->Finish(exit_status, milliseconds(options_.exit_wait_ms))) {
    Publish(*verdict);
  } else {
    journal::MarkUnanalysed(journal_->file());
    if (!UnderCommand()) Publish(Unanalysed(journal_->contents()));
  }
  published_ = true;
}

void Session::Salvage() const {
  if (published_) return;
  Analyser analyser;
  analyser.Finish(journal_->contents());
  Publish(analyser.Conclude(journal_->contents()));
}

void Session::Publish(const Verdict& verdict) const {
  const bool nothing_to_tell = (GetInjectionSetup().inside_ncu && verdict.findings.empty()) ||
                               (verdict.coverage.launches == 0 && StartsJob(verdict.run.command));
  // After a window the program runs on, and the command would speak too late.
  const bool command_tells =
      !verdict.coverage.window && IsSummedUp(JobFromEnvironment()) && IsInIndex(verdict_path_);
  report::Publish(verdict, verdict_path_, options_.quiet || nothing_to_tell || command_tells);
}

template <auto kStep, class... Arguments>
void AtExit(Arguments... arguments) {
  try {
    if (Session* current = session) (current->*kStep)(arguments...);
  } catch (const std::exception&) {
    platform::Write(
        platform::Output::kError,
        "replaycheck: no verdict could be made; try `replaycheck report` on the journal\n");
  }
}

// CUDA does not work in a forked child, and the journal is the parent's.
void AfterFork() {
  CuptiSource::Disarm();
  hooks::HookSource::Disarm();
  hooks::StopWatchingLoads();
  cupti_clients::Disarm();
  nvtx::Disarm();
  if (Session* current = session.exchange(nullptr)) current->Abandon();
}

}  // namespace

void StartSession(Source source) noexcept try {
  if ((source == Source::kDriver) != GetInjectionSetup().hooks) return;
  // Another thread that starts CUDA meanwhile must not go on unseen.
  static Mutex starting(lock_level::kSessionStart);
  const MutexLock lock(starting);
  static bool started ABSL_GUARDED_BY(starting) = false;
  if (std::exchange(started, true)) return;
  const OwnCalls own;
  auto created = std::make_unique<Session>();
  if (!created->Open()) return;
  Session* current = created.release();
  platform::OnFork(AfterFork);
  current->Start();
  session = current;
  // Registered after CUPTI has loaded, so that it runs before CUPTI's own destructors.
  if (!platform::OnExit(AtExit<&Session::Exit, uint32_t>, AtExit<&Session::Salvage>))
    text::Complain(
        "cannot register for the program's exit; use `replaycheck report` on the journal");
} catch (const std::exception&) {
  platform::Write(platform::Output::kError,
                  "replaycheck: could not start; the program runs unchecked\n");
}

}  // namespace replaycheck::inject
