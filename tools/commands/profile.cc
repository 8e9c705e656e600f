// `replaycheck profile`: checks a program, and carries out the plan with ncu.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/options/paths.h"
#include "common/platform/child.h"
#include "common/platform/process.h"
#include "tools/commands/commands.h"
#include "tools/shared/checked_run.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/injection.h"
#include "tools/shared/launch.h"
#include "tools/shared/ncu_command.h"
#include "tools/shared/profile_planning.h"
#include "tools/shared/profiling.h"

namespace replaycheck::tools {
namespace {

constexpr const char* kProfileUsage =
    "replaycheck profile [options] [NCU OPTION...] -- PROGRAM [ARGUMENT...]";
// For ncu's own start, on top of the program's time.
constexpr Time kBasePatience = 30 * kSecond;

struct ProfileOptions {
  std::string ncu = "ncu";
  std::string from;
  Selection selection;
  bool dry_run = false;
  bool end_after_last = false;
  bool keep_capsules = false;
  std::shared_ptr<std::optional<Time>> timeout;
  std::shared_ptr<std::optional<Time>> watchdog;
};

absl::StatusOr<std::string> ReportName(const ncu::Command& command) {
  // ncu would keep the equals sign of `-o=name`.
  std::string name(
      absl::StripPrefix(absl::StripSuffix(command.Get("export", "profile"), ".ncu-rep"), "="));
  if (name.empty()) return absl::InvalidArgumentError("-o needs a name");
  if (std::error_code error; name.ends_with('/') || std::filesystem::is_directory(name, error))
    name = (std::filesystem::path(name) / "profile").string();
  const absl::StatusOr<std::string> path = ExpandOutput(name + ".json", platform::ProcessId());
  if (!path.ok())
    return absl::InvalidArgumentError(absl::StrCat("--export: ", path.status().message()));
  if (name.find('%') != std::string::npos) name = absl::StripSuffix(*path, ".json");
  return name;
}

// `settings.patience` is how long the check took, if it has just been made.
int ProfileRun(const PlanRequest& request, const RecordedRun& run, const ProfileOptions& options,
               StepSettings settings) {
  const auto outcome = PlanProfile(request, run, options.selection);
  if (!outcome.ok()) return Refuse(outcome.status());
  const std::optional<ProfilePlan>& planned = *outcome;
  if (!planned) return kExitIncomplete;
  Time longest = settings.patience;
  for (const rules::Assessment& process : planned->checked.processes) {
    const Time start = process.run.start.time;
    longest = std::max(longest, std::max(process.run.ended.value_or(start), start) - start);
  }
  settings.patience = options.watchdog->value_or(kBasePatience + (2 * longest));
  settings.run = planned->run;
  settings.process = &planned->checked.processes.front();
  if (request.guarded) {
    for (const std::string& journal : run.journals)
      settings.checked.push_back(LaunchesIn(journal).value_or(ProcessLaunches()));
  }
  const Plan& plan = planned->checked.plan;
  return options.dry_run ? PrintPlan(plan, settings) : CarryOutPlan(plan, planned->asked, settings);
}

int ProfileProgram(const std::vector<std::string>& words, const ProfileOptions& options) {
  absl::StatusOr<PlanRequest> request = ReadCommand({.ncu = options.ncu, .rest = words});
  if (!request.ok()) return Refuse(request.status());
  // Only a library inside ncu can insert markers, or tell a watchdog of progress.
  request->guarded = !platform::kWindows;
  if (!request->guarded && *options.watchdog)
    return Refuse("Windows has no --watchdog; use --timeout");
  const ncu::Command& command = request->command;
  const auto dashes = std::ranges::find(words, "--");
  if (command.program != std::vector(dashes == words.end() ? dashes : dashes + 1, words.end()) ||
      (command.program.empty() && options.from.empty()))
    return Refuse(absl::StrCat("the program must follow --; usage: ", kProfileUsage));
  if (!request->installed.known() && !options.dry_run)
    return Refuse("cannot run " + options.ncu +
                  "; put Nsight Compute on PATH, or name its command with --ncu");
  const absl::StatusOr<std::string> library = request->guarded ? PreloadablePath() : std::string();
  if (!library.ok()) return Refuse(library.status());
  const absl::StatusOr<std::string> name = ReportName(command);
  if (!name.ok()) return Refuse(name.status());
  StepSettings settings{.installed = request->installed,
                        .library = *library,
                        .name = *name,
                        .overwrite = command.Has("force-overwrite"),
                        .end_after_last = options.end_after_last,
                        .keep_capsules = options.keep_capsules,
                        .timeout = *options.timeout};
  absl::Status usable = CheckSelection(options.selection, command);
  if (!options.dry_run) usable.Update(CheckUnused(*name + ".json", settings));
  if (usable.ok()) usable = CheckLegal(*request);
  if (!usable.ok()) return Refuse(usable);

  const Time start = platform::WallClock();
  const std::optional<RecordedRun> run = options.from.empty()
                                             ? RecordCheck(command.program, *name, *options.timeout)
                                             : ReuseCheck(options.from);
  if (!run) return kExitUsage;
  settings.patience = std::max(platform::WallClock(), start) - start;
  return ProfileRun(*request, *run, options, std::move(settings));
}

// ncu has short options, and an output of its own.
bool ServesTheCheck(const OptionSpec& spec) {
  const std::string_view flag = spec.flag;
  return flag.starts_with("--") && flag != "--journal-dir";
}

}  // namespace

void AddProfile(CLI::App& app, const std::vector<std::string>& words, int& status) {
  CLI::App* command = app.add_subcommand(
      "profile", "Check a program, and profile it with the ncu commands that work");
  command->usage(kProfileUsage);
  const auto options = std::make_shared<ProfileOptions>();
  command
      ->add_option("--top", options->selection.top,
                   "Take a typical launch of each of the N kernels with the most GPU time")
      ->type_name("N")
      ->check(CLI::Range(1, 1000).description(""));
  command->add_option("--rank", options->selection.rank, "Profile only this rank of a job")
      ->type_name("R");
  command->add_option("--from", options->from, "Take the check from this saved run")
      ->type_name("RUN");
  const std::map<std::string, CapsuleUse> uses = {
      {"auto", CapsuleUse::kAuto}, {"always", CapsuleUse::kAlways}, {"never", CapsuleUse::kNever}};
  command
      ->add_option_function<std::string>(
          "--capsules",
          [options, uses](const std::string& word) { options->selection.capsules = uses.at(word); },
          "When to profile a launch alone: auto, always or never. Default: auto")
      ->type_name("WHEN")
      ->check(CLI::IsMember(uses).description(""));
  command->add_flag("--keep-capsules", options->keep_capsules, "Leave them in NAME.capsules");
  command->add_flag("--dry-run", options->dry_run, "Print the commands, and run no ncu");
  command->add_flag("--end-after-last", options->end_after_last,
                    "End the program after the last launch that is profiled");
  command->add_option("--ncu", options->ncu, "The ncu to run")->type_name("PATH");
  options->watchdog = AddSeconds(
      *command, "--watchdog",
      "End an ncu that makes no progress for this long. Default: 30 plus twice the program's time");
  options->timeout = AddLaunchOptions(*command, ServesTheCheck);
  command->footer(
      "All other options are ncu's; -o names the reports. Exit status: 0 if every kernel has a "
      "good result, 1 if not, 2 wrong usage.");
  // A saved run has the window that it was recorded with.
  command->get_option("--from")->excludes("--start", "--stop");
  command->callback([&words, &status, options] {
    status = ProfileProgram(words, *options);
    // The plan is given up even if ncu has caught the signal.
    if (platform::CtrlCInterruptedAnyChild()) throw EndedByCtrlC();
  });
}

}  // namespace replaycheck::tools
