#include "tools/shared/aftermath.h"

#include <filesystem>

#include "common/analysis/analyser.h"
#include "common/analysis/to_verdict.h"
#include "common/journal/control.h"
#include "common/journal/open.h"
#include "common/journal/stored.h"
#include "common/options/job.h"
#include "common/platform/process.h"
#include "common/report/text.h"
#include "common/verdict/answer.h"

namespace replaycheck::tools {
namespace {

CommandEnded EndOf(const Aftermath& end) {
  return {.time = platform::WallClock(),
          .pid = end.child.pid,
          .status = static_cast<uint32_t>(end.child.status),
          .by_signal = !end.child.signal.empty(),
          .timed_out = end.timed_out};
}

absl::StatusOr<Verdict> JudgeInTime(const std::string& path, const Aftermath& end) {
  const auto file = journal::Open(path);
  if (!file.ok()) return file.status();
  const std::string_view bytes = (*file)->bytes();
  Analyser analyser;
  return analyser.FinishBy(bytes, end.deadline) ? analyser.Conclude(bytes) : Unanalysed(bytes);
}

void PublishNoEvidence(const std::vector<std::string>& program, const Aftermath& end,
                       const char* reason, bool quiet) {
  const Options& options = end.options;
  Analyser analyser;
  analyser.Apply(RunStarted{.version = REPLAYCHECK_VERSION,
                            .command = program,
                            .pid = end.child.pid,
                            .probe = options.probe,
                            .began = end.began,
                            .os = kThisOs});
  if (const std::optional<JobSeen> job = JobFromEnvironment()) analyser.Apply(*job);
  analyser.Apply(EvidenceLost{reason});
  if (!end.child.was_ended) {
    analyser.Apply(RunEnded{.time = platform::WallClock()});
    analyser.Apply(EndOf(end));
  }
  report::Publish(VerdictOf(analyser.Assess(), Plan()),
                  ExpandOutput(options.output, end.child.pid).value_or(options.output), quiet);
}

}  // namespace

void PublishNothingSeen(const std::vector<std::string>& program, const Aftermath& end) {
  PublishNoEvidence(program, end,
                    "no kernel was seen, as the program never started CUDA, or failed to",
                    end.options.quiet);
}

void PublishNotStarted(const std::vector<std::string>& program, const Options& options,
                       int status) {
  if (options.output == Options().output) return;
  const platform::ChildResult child{.pid = platform::ProcessId(), .status = status};
  PublishNoEvidence(program, {.options = options, .child = child, .began = platform::WallClock()},
                    "no kernel was seen, as the program could not be started", /*quiet=*/true);
}

void ReplaceEarlierVerdict(const std::vector<std::string>& program, const Options& options,
                           Time began) {
  const platform::ChildResult child{.pid = platform::ProcessId(), .was_ended = true};
  const std::string path = ExpandOutput(options.output, child.pid).value_or("");
  std::error_code error;
  // A path with a process id is never this command's own.
  if (path != ExpandOutput(options.output, 0).value_or("") || IsDevice(path) ||
      !std::filesystem::is_regular_file(path, error))
    return;
  PublishNoEvidence(program, {.options = options, .child = child, .began = began},
                    "no kernel was seen, as the program has not started CUDA, or was killed first",
                    /*quiet=*/true);
}

absl::Status CompleteVerdict(const ResultPaths& paths, const Aftermath& end) {
  const platform::ChildResult& child = end.child;
  std::error_code error;
  // Only the journal can tell whether a pipe or a device was written to.
  const bool written =
      !IsDevice(paths.verdict) && std::filesystem::file_size(paths.verdict, error) != 0 && !error;
  const bool unanalysed =
      journal::RecordingStateOf(paths.journal).value_or(journal::RecordingState()).unanalysed;
  const bool failed = child.status != 0 && !child.was_ended;
  if (written && !failed && !unanalysed) return absl::OkStatus();

  absl::StatusOr<Verdict> verdict = JudgeInTime(paths.journal, end);
  if (!verdict.ok()) return verdict.status();
  // Past the deadline, the verdict may not show how the process ended.
  const bool out_of_time = std::chrono::steady_clock::now() > end.deadline;
  const bool ended_itself = verdict->run.ended_ms.has_value() && !out_of_time;
  const bool knows_of_failure = verdict->run.exit_status.value_or(0) != 0;
  const bool window_closed =
      verdict->coverage.window.value_or(verdict::Window()).closed_by.has_value();
  const bool lacks_ending = !ended_itself || (failed && !knows_of_failure && !window_closed);
  const bool published =
      ended_itself && !unanalysed && std::filesystem::exists(paths.verdict, error);
  if (published && !lacks_ending) return absl::OkStatus();

  const Answer before = AnswerOf(*verdict);
  if (lacks_ending && !child.was_ended && journal::AppendToStored(paths.journal, EndOf(end)).ok())
    verdict = JudgeInTime(paths.journal, end);
  if (!verdict.ok()) return verdict.status();
  report::Publish(*verdict, paths.verdict,
                  end.options.quiet || IsSummedUp(journal::JobOf(paths.journal)) ||
                      (published && AnswerOf(*verdict) == before));
  return absl::OkStatus();
}

}  // namespace replaycheck::tools
