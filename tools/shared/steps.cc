#include "tools/shared/steps.h"

#include <chrono>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/options/paths.h"
#include "common/plan/estimate.h"
#include "common/plan/profile_text.h"
#include "common/plan/verify.h"
#include "common/platform/child.h"
#include "common/platform/names.h"
#include "common/platform/process.h"
#include "common/text/escape.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/injection.h"
#include "tools/shared/ncu_reports.h"
#include "tools/shared/progress.h"
#include "tools/shared/watchdog.h"

namespace replaycheck::tools {
namespace {

ncu::Command EndingEarly(const PlanStep& step) {
  if (step.command.Has("launch-count")) return step.command.With("kill", "yes");
  if (step.results != 0 && !step.command.Has("filter-mode"))
    return step.command.With("launch-count", std::to_string(step.results)).With("kill", "yes");
  text::Complain(
      "the last launch that a command profiles is not known, so that one runs to the end");
  return step.command;
}

// The words that turn off the randomisation of addresses; empty if a container forbids that.
std::vector<std::string> FixedAddresses() {
  const absl::StatusOr<platform::Captured> trial =
      platform::Capture({"setarch", "x86_64", "-R", "true"}, std::chrono::seconds(10));
  if (trial.ok() && trial->status == 0) return {"setarch", "x86_64", "-R"};
  text::Complain("`setarch -R` does not work here, so the range will have no stall samples");
  return {};
}

std::string LockPath(const StepSettings& settings) {
  return std::filesystem::absolute(settings.name + ".lock").string();
}

// What tells the library where to insert markers.
std::map<std::string, std::string> MarkerVariables(const PlanStep& step,
                                                   const StepSettings& settings) {
  if (step.ranges.empty()) return {};
  std::map<std::string, std::string> variables = {{kRangesVariable, FormatRanges(step.ranges)}};
  if (step.one_process) variables[kRangesLockVariable] = LockPath(settings);
  if (step.launches_before != 0)
    variables["REPLAYCHECK_START"] = absl::StrCat("launches:", step.launches_before);
  return variables;
}

// The library records each run, and leaves what it finds to the watchdog.
void SetUpLibrary(const PlanStep& step, const std::string& folder, const StepSettings& settings) {
  for (const OptionSpec& spec : OptionSpecs()) {
    if (std::string_view(spec.flag) != "--max-journal-mb") platform::UnsetVariable(spec.variable);
  }
  platform::UnsetVariable(kRangesVariable);
  platform::UnsetVariable(kRangesLockVariable);
  platform::SetVariable("REPLAYCHECK_OUTPUT", absl::StrReplaceAll(folder, {{"%", "%%"}}) + "/");
  platform::SetVariable("REPLAYCHECK_QUIET", "1");
  platform::SetVariable(kSourceVariable, "driver");
  for (const auto& [name, value] : MarkerVariables(step, settings))
    platform::SetVariable(name, value);
}

bool NeedsPreload(const StepSettings& settings) {
  return !settings.library.empty() && !settings.installed.Has("preload-library");
}

// ncu tells only how its last pass ended, and the library sees only the processes that use CUDA. So
// where a script or a launcher starts those, a shell notes the status of each pass that fails.
PlanStep NotingFailedPasses(PlanStep step, const std::string& file, const StepSettings& settings) {
  std::vector<std::string>& program = step.command.program;
  const bool starts_children =
      std::ranges::count(settings.checked, program, &ProcessLaunches::command) == 0;
  const char* usually = settings.installed.follows_children() ? "all" : "application-only";
  const bool follows_children = step.command.Get("target-processes", usually) == "all";
  const bool has_passes = step.command.Get("replay-mode").starts_with("app");
  if (!platform::kWindows && has_passes && starts_children && follows_children &&
      !step.command.Has("kill"))
    program.insert(
        program.begin(),
        {"sh", "-c", R"("$@" || { status=$?; echo $status >>"$0"; exit $status; })", file});
  return step;
}

std::vector<uint32_t> StatusesIn(const std::string& file) {
  std::istringstream lines(platform::ReadWhole(file).value_or(""));
  return {std::istream_iterator<uint32_t>(lines), {}};
}

// It sets why the step was stuck, if it was.
absl::StatusOr<platform::ChildResult> RunNcu(StepResult& result, const RunIndex& index,
                                             const std::string& failed_passes,
                                             const StepSettings& settings) {
  const InjectionScope scope;
  if (absl::Status status = NeedsPreload(settings) ? Preload() : index.status(); !status.ok())
    return status;
  Watchdog watchdog(index, result.report, settings.patience);
  Progress progress(index, result.step, SecondsFor(result.step, *settings.process));
  const auto start = std::chrono::steady_clock::now();
  const auto should_end = [&] {
    progress.TellIfDue();
    if (settings.timeout &&
        std::chrono::steady_clock::now() - start > std::chrono::nanoseconds(*settings.timeout))
      result.stuck = "it ran past --timeout";
    if (!settings.library.empty() && watchdog.Expired()) result.stuck = watchdog.reason();
    return !result.stuck.empty();
  };
  platform::RewindInput();
  return platform::RunChild(NotingFailedPasses(result.step, failed_passes, settings).Argv(),
                            {.should_end = should_end});
}

}  // namespace

StepResult Prepare(const PlanStep& step, const std::string& report, const StepSettings& settings) {
  StepResult result{.step = step, .report = report};
  ncu::Command command = settings.end_after_last ? EndingEarly(step) : step.command;
  if (!settings.library.empty() && settings.installed.Has("preload-library"))
    command = command.WithAnother("preload-library", settings.library);
  if (step.NeedsFixedAddresses() && !platform::kWindows) command.prefix = FixedAddresses();
  result.step.command = command.With("export", absl::StrReplaceAll(report, {{"%", "%%"}}));
  return result;
}

std::string CommandLine(const StepResult& prepared, const StepSettings& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : MarkerVariables(prepared.step, settings))
    words.push_back(absl::StrCat(name, "=", value));
  if (NeedsPreload(settings))
    words.insert(words.end(),
                 {absl::StrCat(kSourceVariable, "=driver"), "LD_PRELOAD=" + settings.library});
  if (!words.empty()) words.insert(words.begin(), "env");
  std::ranges::move(prepared.step.Argv(), std::back_inserter(words));
  return text::ForShell(words, kThisOs);
}

bool CarryOut(StepResult& result, const AskedKernels& asked, const StepSettings& settings) {
  const std::string folder = std::filesystem::absolute(settings.name + ".run/ncu").string();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  const absl::Cleanup tidy = [&] {
    std::filesystem::remove_all(folder, error);
    if (result.step.one_process) std::filesystem::remove(LockPath(settings), error);
  };
  // What an earlier run left must not pass for this one's.
  std::filesystem::remove(result.report, error);
  SetUpLibrary(result.step, folder, settings);
  const RunIndex index(folder);
  const std::string failed_passes = folder + "/failed-passes";
  const absl::StatusOr<platform::ChildResult> child =
      RunNcu(result, index, failed_passes, settings);
  result.status = child.ok() ? child->status
                             : Refuse(absl::StrCat("cannot run ", result.step.Argv()[0], ": ",
                                                   child.status().message()));
  if (!result.stuck.empty()) {
    platform::Write(platform::Output::kError, "\n");
    text::Complain("ended ncu and its children, as " + result.stuck);
  }

  Evidence evidence{.asked = asked,
                    .in_report = ResultsIn(result.report, result.step.command.ncu),
                    .checked = settings.checked,
                    .failed_passes = StatusesIn(failed_passes)};
  for (const std::string& path : index.Journals()) {
    if (absl::StatusOr<ProcessLaunches> launches = LaunchesIn(path); launches.ok())
      evidence.profiled.push_back(std::move(*launches));
  }
  const bool interrupted = child.ok() && child->interrupted;
  if (interrupted) result.failure = kInterrupted;
  Verify(evidence, result);
  if (interrupted) return false;
  if (!result.failure.empty()) text::Complain(result.failure);
  if (result.difference) text::Complain(Describe(*result.difference));
  return true;
}

}  // namespace replaycheck::tools
