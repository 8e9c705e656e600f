#include "inject/session/analysis_thread.h"

#include <chrono>
#include <future>
#include <thread>

#include "common/model/timing_schedule.h"
#include "common/platform/process.h"
#include "inject/support/clock.h"
#include "inject/support/own_thread.h"

namespace replaycheck::inject {
namespace {

using std::chrono::milliseconds;

// The thread wakes seldom enough to cost an idle program nothing, and leaves at most this much of
// the run to be analysed at exit.
constexpr milliseconds kPause{20};
// Judging takes far longer than following, and serves only to find the sites to look up.
// It waits this long, and ten times as long as it last took, so it never has much of a core.
constexpr milliseconds kLeastBetweenVerdicts{200};
constexpr int kRestAfterVerdict = 10;
// What has been analysed is dropped from the program's memory in pieces of this size.
constexpr uint64_t kEvictionStep = uint64_t{4} << 20U;
// At exit, other threads may be in the middle of their last records. They get this many
// milliseconds, in case they have lost their core.
constexpr int kWaitsForLastRecords = 200;

}  // namespace

void AnalysisThread::Start() {
  platform::StartQuietThread([this] {
    try {
      Serve();
    } catch (const std::exception& failure) {
      journal_.StopAfter(failure);
    }
  }).detach();
}

bool AnalysisThread::Sleep() {
  const Clock::time_point deadline = Clock::now() + kPause;
  while (!finished_ && asleep_.WaitUntil(mutex_, deadline)) {
  }
  return !finished_;
}

void AnalysisThread::Serve() {
  const MutexLock lock(mutex_);
  uint64_t judged_at = 0;
  model::TimingSchedule timing;
  for (Clock::time_point next_verdict = Clock::now() + kLeastBetweenVerdicts; Sleep();) {
    if (!journal_.Intact()) journal_.Stop();
    analyser_.Follow(journal_.contents());
    journal_.PrepareAhead();
    const model::Model& model = analyser_.model();
    wants_times_ = timing.WantsTimes(
        model.totals().launches, model.launches_without_need_of_times(), model.kernels().size());
    all_work_complete_ = model.order().AllComplete();
    for (; evicted_ + kEvictionStep <= analyser_.position(); evicted_ += kEvictionStep) {
      journal_.file().Evict(evicted_, kEvictionStep);
    }
    const Clock::time_point start = Clock::now();
    if (finished_ || start < next_verdict || judged_at == analyser_.position()) continue;
    judged_at = analyser_.position();
    LocateSites();
    next_verdict = start + kLeastBetweenVerdicts + (kRestAfterVerdict * (Clock::now() - start));
  }
}

void AnalysisThread::LocateSites() {
  // Debug information can take seconds to read, so a run without findings does so only if asked.
  const auto wanted_for_kernel = [&](SiteId site) { return thorough_ || sites_.IsPython(site); };
  for (const SiteId site : UnlocatedSites(analyser_.Assess(), wanted_for_kernel))
    journal_.AppendClosing(sites_.Locate(site));
}

Verdict AnalysisThread::Interim() {
  const MutexLock lock(mutex_);
  analyser_.Follow(journal_.contents());
  LocateSites();
  analyser_.Follow(journal_.contents());
  return analyser_.Conclude(journal_.contents());
}

std::optional<Verdict> AnalysisThread::Finish(std::optional<uint32_t> exit_status,
                                              milliseconds patience) {
  REPLAYCHECK_ASSERT(journal_.stopped() && !finished_);
  finished_ = true;
  // Without its end, the journal of a run in which the library failed can never be called safe.
  if (!journal_.failed()) {
    journal_.AppendClosing(RunEnded{.time = platform::WallClock(),
                                    .has_status = exit_status.has_value(),
                                    .status = exit_status.value_or(0),
                                    .bytes_before = journal_.contents().size()});
  }
  if (patience == milliseconds(0)) return std::nullopt;
  // The thread may outlive the wait. All that it uses is never destroyed.
  std::future<Verdict> verdict = RunOnOwnThread([this] { return Conclude(); });
  if (verdict.wait_for(patience) != std::future_status::ready) return std::nullopt;
  return verdict.get();
}

Verdict AnalysisThread::Conclude() {
  const MutexLock lock(mutex_);
  for (int tries = 0; tries < kWaitsForLastRecords; ++tries) {
    analyser_.Follow(journal_.contents());
    if (analyser_.position() >= journal_.contents().size()) break;
    std::this_thread::sleep_for(milliseconds(1));
  }
  analyser_.Finish(journal_.contents());
  LocateSites();
  journal_.Close();
  analyser_.Finish(journal_.contents());
  if (!journal_.Intact())
    analyser_.Apply(EvidenceLost{"something cut or overwrote the journal while it was written"});
  return analyser_.Conclude(journal_.contents());
}

}  // namespace replaycheck::inject
