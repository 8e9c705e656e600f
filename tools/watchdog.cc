#include "tools/watchdog.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/options/paths.h"
#include "common/report/sentences.h"
#include "common/verdict/analyser.h"

namespace replaycheck::tools {
namespace {

// All passes of the full set can take a slow kernel 300 times its own time.
constexpr int kSlowFactor = 300;

}  // namespace

uint64_t Watchdog::Progress() {
  std::error_code error;
  const uint64_t written = std::filesystem::file_size(report_, error);
  uint64_t progress = error ? 0 : written;
  for (const std::string& path : index_.Verdicts()) {
    journal::Reader& reader = readers_[path];
    if (const auto file = OpenJournal(JournalPath(path)); file.ok())
      reader.Follow((*file)->bytes(), [](const Event&) {});
    progress += reader.position();
  }
  return progress;
}

std::pair<std::string, bool> Watchdog::Diagnose() const {
  std::pair<std::string, bool> found = {
      "the program makes no CUDA call, and no launch is seen to wait", false};
  for (const std::string& path : index_.Verdicts()) {
    const absl::StatusOr<Verdict> verdict = JudgeJournal(JournalPath(path));
    if (!verdict.ok() || verdict->run.ended || !verdict->stuck_now) continue;
    for (const Finding& finding : verdict->findings) {
      if (finding.stuck_for != 0) return {report::Describe(finding, *verdict), false};
    }
    for (const Gap& gap : verdict->gaps) {
      if (gap.stuck_for != 0)
        found = {report::Describe(gap, *verdict), gap.reason == GapReason::kSlowUnderNcu};
    }
  }
  return found;
}

bool Watchdog::Bites() {
  const Clock::time_point now = Clock::now();
  if (now < looked_ + std::chrono::milliseconds(500)) return false;
  looked_ = now;
  if (const uint64_t progress = Progress(); std::exchange(progress_, progress) != progress) {
    moved_ = now;
    deadline_ = now + patience_;
  }
  if (now < deadline_) return false;
  const auto [cause, slow] = Diagnose();
  if (slow && now < moved_ + (kSlowFactor * patience_)) {
    deadline_ = now + patience_;
    return false;
  }
  reason_ = absl::StrCat("it made no progress for ", (now - moved_) / std::chrono::seconds(1),
                         " s: ", cause);
  return true;
}

}  // namespace replaycheck::tools
