#include "tools/shared/capsule_step.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/capsule/files.h"
#include "common/plan/capsule_steps.h"
#include "common/plan/estimate.h"
#include "common/plan/verify.h"
#include "common/platform/child.h"
#include "common/platform/process.h"
#include "common/text/console.h"
#include "common/text/escape.h"
#include "common/text/phrases.h"
#include "tools/shared/capturing.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/ncu_reports.h"
#include "tools/shared/replay_children.h"

namespace replaycheck::tools {
namespace {

// No library watches these runs for progress, so each gets this many times what it should need.
constexpr int kMarginOfTime = 10;

// What the capsules of a step have come to. The last two go by symbol.
struct Verified {
  std::vector<std::string> faithful;
  std::map<std::string, std::string> fidelity;
  std::map<std::string, std::string> failures;
  bool interrupted = false;
};

std::string FolderOfCapsules(const StepSettings& settings) { return settings.name + ".capsules"; }

// Its status is that of a run which was ended, if it was.
absl::StatusOr<platform::ChildResult> RunFor(Time limit, const std::vector<std::string>& command) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(limit);
  return platform::RunChild(
      command, {.should_end = [&] { return std::chrono::steady_clock::now() > deadline; }});
}

// `replay` starts with the capsule's path, and then says how faithful it is, or why it cannot run.
std::string HeadlineOf(const std::string& output, const std::string& capsule) {
  const std::string lead = text::ForTerminal(capsule) + ": ";
  for (const absl::string_view line : absl::StrSplit(output, '\n')) {
    const size_t at = line.find(lead);
    if (at != absl::string_view::npos) return std::string(line.substr(at + lead.size()));
  }
  return "its replay did not end well";
}

// Each launch takes one capsule, though several workers of a program may each have saved it.
Verified VerifyCapsules(const Harvest& harvest, const PlanStep& step, Time limit,
                        const std::string& scratch) {
  Verified verified;
  for (const auto& [symbol, why] : harvest.refusals)
    verified.failures[symbol] = "it has no capsule, as " + why;
  const std::string output = scratch + "/replay.txt";
  const std::optional<std::vector<int>> statuses =
      platform::WriteWhole(output, "").ok()
          ? ReplayInChildren(harvest.saved, {}, {.limit = limit, .output = output})
          : std::vector<int>(harvest.saved.size(), kExitUsage);
  if (!statuses) return {.interrupted = true};
  const std::string said = platform::ReadWhole(output).value_or("");
  std::vector<ChosenLaunch> left = step.launches;
  for (size_t i = 0; i < harvest.saved.size(); ++i) {
    const std::string& path = harvest.saved[i];
    const capsule::Manifest manifest = capsule::ReadManifest(path).value_or(capsule::Manifest());
    const auto launch = std::ranges::find_if(
        left, [&](const ChosenLaunch& chosen) { return IsCapsuleOf(manifest, chosen); });
    if (launch == left.end()) continue;
    const std::string headline = HeadlineOf(said, path);
    if ((*statuses)[i] != 0) {
      verified.failures[manifest.symbol] = "its capsule is of no use (" + headline + ")";
      continue;
    }
    verified.faithful.push_back(path);
    std::string& fidelity = verified.fidelity[manifest.symbol];
    if (fidelity.empty() || fidelity == "identical") fidelity = headline;
    left.erase(launch);
  }
  for (const ChosenLaunch& launch : left)
    verified.failures.try_emplace(launch.symbol,
                                  "this run did not make the launch that was chosen");
  return verified;
}

// False if the user has interrupted it.
bool ProfileCapsules(const Verified& verified, StepResult& result, const StepSettings& settings) {
  std::vector<std::string>& program = result.step.command.program;
  program.insert(program.end(), verified.faithful.begin(), verified.faithful.end());
  const auto estimate = static_cast<Time>(SecondsFor(result.step, *settings.process) * kSecond);
  text::Complain("profiling " + text::Count(verified.faithful.size(), "capsule", "capsules"));
  const absl::StatusOr<platform::ChildResult> child =
      RunFor(settings.timeout.value_or(settings.patience + (kMarginOfTime * estimate)),
             result.step.Argv());
  if (!child.ok()) {
    result.failure = absl::StrCat("cannot run ncu: ", child.status().message());
    return true;
  }
  result.status = child->status;
  if (child->was_ended) result.stuck = "it took far longer than was estimated, or than --timeout";
  return !child->interrupted && !child->ended_by_ctrl_c;
}

}  // namespace

StepResult PrepareCapsules(const PlanStep& step, const std::string& report,
                           const StepSettings& settings) {
  StepResult result{
      .step = step,
      .capture = {platform::ExecutablePath(), "capture", "-o", FolderOfCapsules(settings),
                  "--launches", FormatRanges(NamesForCapture(step.launches))},
      .report = report};
  std::vector<std::string>& capture = result.capture;
  if (step.saving_rank != 0)
    capture.insert(capture.end(), {"--rank", std::to_string(step.saving_rank)});
  if (step.launches_before != 0)
    capture.insert(capture.end(), {"--start", absl::StrCat("launches:", step.launches_before)});
  capture.emplace_back("--");
  capture.insert(capture.end(), step.command.program.begin(), step.command.program.end());

  ncu::Command& command = result.step.command;
  command = command.With("export", absl::StrReplaceAll(report, {{"%", "%%"}}));
  // The capsules run in a child.
  if (command.Has("target-processes") || !settings.installed.follows_children())
    command = command.With("target-processes", "all");
  command.program = {platform::ExecutablePath(), "replay", "--quiet", "--"};
  return result;
}

std::string CommandLinesForCapsules(const StepResult& prepared, const StepSettings& settings) {
  return absl::StrCat(text::ForShell(prepared.capture, kThisOs), "\n",
                      text::ForShell(prepared.step.Argv(), kThisOs), " ",
                      text::ForShell({FolderOfCapsules(settings)}, kThisOs), "/*");
}

bool CarryOutCapsules(StepResult& result, const AskedKernels& asked, const StepSettings& settings) {
  const PlanStep& step = result.step;
  std::error_code error;
  // What an earlier run left must not pass for this one's.
  std::filesystem::remove(result.report, error);
  Harvest harvest;
  const absl::Cleanup tidy = [&] {
    for (const std::string& path : harvest.saved) {
      if (!settings.keep_capsules) std::filesystem::remove_all(path, error);
    }
    // This fails unless it is empty.
    std::filesystem::remove(FolderOfCapsules(settings), error);
  };
  const CapsuleFolder folder(FolderOfCapsules(settings));
  const Time limit = settings.timeout.value_or(kMarginOfTime * settings.patience);
  if (folder.status().ok()) {
    capsule::Request request{.launches = NamesForCapture(step.launches), .rank = step.saving_rank};
    request.filter.program.assign(std::ranges::find(result.capture, "--") + 1,
                                  result.capture.end());
    CountLaunchesFrom(step.launches_before);
    harvest = folder.RunAndSave(request, limit);
  }
  const Launched& launched = harvest.launched;
  const bool failed_in_check = std::ranges::any_of(settings.checked, &ProcessLaunches::failed);
  if (!folder.status().ok()) {
    result.failure = std::string(folder.status().message());
  } else if (launched.status != 0 && !failed_in_check) {
    result.failure = absl::StrCat("the program ended with status ", launched.status,
                                  " in the run that saves the capsules");
  }
  Verified verified{.interrupted = launched.interrupted || launched.ended_by_ctrl_c};
  if (result.failure.empty() && !verified.interrupted)
    verified = VerifyCapsules(harvest, step, limit, folder.hidden());
  if (!verified.faithful.empty() && !verified.interrupted)
    verified.interrupted = !ProfileCapsules(verified, result, settings);
  if (verified.interrupted) result.failure = kInterrupted;

  Verify({.asked = asked, .in_report = ResultsIn(result.report, step.command.ncu)}, result);
  result.fails_anyway = launched.status != 0 && failed_in_check;
  for (auto& [symbol, good] : result.good) good.fidelity = verified.fidelity[symbol];
  for (auto& [symbol, why] : result.bad) {
    if (verified.failures.contains(symbol)) why = verified.failures.at(symbol);
  }
  if (!result.RanWell() && !verified.interrupted)
    text::Complain(result.stuck.empty() ? result.failure : "ended ncu, as " + result.stuck);
  if (settings.keep_capsules && !harvest.saved.empty())
    text::Complain("the capsules are in " + FolderOfCapsules(settings) +
                   ". They hold your program's code and data, so only you can read them.");
  return !verified.interrupted;
}

}  // namespace replaycheck::tools
