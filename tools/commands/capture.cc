// `replaycheck capture`: saves launches of an ordinary run as capsules.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/analysis/hot_kernels.h"
#include "common/capsule/files.h"
#include "common/plan/capsule_steps.h"
#include "common/plan/durations.h"
#include "common/platform/names.h"
#include "common/platform/process.h"
#include "common/text/escape.h"
#include "common/text/phrases.h"
#include "tools/commands/commands.h"
#include "tools/shared/capturing.h"
#include "tools/shared/checked_run.h"

namespace replaycheck::tools {
namespace {

constexpr const char* kCaptureUsage =
    "replaycheck capture [options] [NCU FILTER...] -- PROGRAM [ARGUMENT...]";
constexpr int kExitNotAllSaved = 1;
constexpr size_t kMaxRefusalsShown = 10;

struct CaptureOptions {
  std::string output = "capsules";
  std::string from;
  std::string launches;
  std::optional<size_t> top;
  std::optional<uint32_t> rank;
  uint32_t max_size_mb = capsule::kDefaultMaxSizeMb;
  std::shared_ptr<std::optional<Time>> timeout;
};

struct Choice {
  std::vector<ChosenLaunch> launches;
  // This has been said.
  bool some_left_out = false;
};

// Puts the typical launches of the hottest kernels into the request.
absl::StatusOr<Choice> ChooseHottest(const CaptureOptions& options, const CapsuleFolder& folder,
                                     capsule::Request& request) {
  std::optional<RecordedRun> run =
      options.from.empty()
          ? RecordCheck(request.filter.program, folder.hidden() + "/check", *options.timeout)
          : ReuseCheck(options.from);
  if (!run) return absl::AbortedError("no capsule is saved without a check");
  if (absl::Status status = KeepOneRank(options.rank, *run).status(); !status.ok()) return status;
  const absl::StatusOr<HotKernels> hot =
      FindHotKernels(run->journals, *ncu::Filter::From(request.filter), *options.top);
  if (!hot.ok()) return hot.status();
  std::set<std::string> left_out;
  for (const auto& [symbol, share] : hot->shares) left_out.insert(symbol);
  for (const ChosenLaunch& launch : hot->launches) left_out.erase(launch.symbol);
  if (!left_out.empty())
    text::Complain("no capsule of " + text::ListKernels(left_out) +
                   ", as no typical launch was found");
  request.launches = NamesForCapture(hot->launches);
  CountLaunchesFrom(hot->launches_before);
  return Choice{.launches = hot->launches, .some_left_out = !left_out.empty()};
}

// Names a capsule that took much less time than the launch that was chosen for it. False if it
// cannot be of the same work. A longer time says nothing, as a capsule's includes the launch call.
bool CheckDuration(const std::string& path, const std::vector<ChosenLaunch>& chosen) {
  const capsule::Manifest manifest = capsule::ReadManifest(path).value_or(capsule::Manifest());
  std::set<Time> durations;
  for (const ChosenLaunch& launch : chosen) {
    if (IsCapsuleOf(manifest, launch)) durations.insert(launch.duration);
  }
  if (manifest.waits || durations.empty()) return true;
  const Time expected = *durations.begin();
  if (manifest.duration >= expected || !IsDoubtful(manifest.duration, expected)) return true;
  const auto time = [](Time length) {
    return text::GpuTime(static_cast<double>(length) / kMicrosecond);
  };
  text::Complain(absl::StrCat(path, " may be of another launch: it took ", time(manifest.duration),
                              ", and the chosen one ", time(expected)));
  return !IsFarShorter(manifest.duration, expected);
}

std::string WhyNoneWasSelected(const Launched& launched, const capsule::Request& request) {
  if (launched.results.empty()) return "no process of the program started CUDA";
  RecordedRun run;
  for (const ResultPaths& paths : launched.results) run.journals.push_back(paths.journal);
  const absl::Status has_rank = KeepOneRank(request.rank, run).status();
  if (!has_rank.ok()) return std::string(has_rank.message());
  if (platform::GetVariable("REPLAYCHECK_START"))
    return "no launch was selected: the window never opened, or the filters match nothing in it";
  return "no launch was selected; `replaycheck kernels` gives a filter for each kernel of a run";
}

std::string WhichNeverCame(const Harvest& harvest, const Choice& choice) {
  std::vector<ChosenLaunch> left = choice.launches;
  for (const std::string& path : harvest.saved) {
    const capsule::Manifest manifest = capsule::ReadManifest(path).value_or(capsule::Manifest());
    const auto saved = std::ranges::find_if(
        left, [&](const ChosenLaunch& launch) { return IsCapsuleOf(manifest, launch); });
    if (saved != left.end()) left.erase(saved);
  }
  std::set<std::string> symbols;
  for (const ChosenLaunch& launch : left) symbols.insert(launch.symbol);
  return absl::StrCat("this run did not make all the launches that were chosen",
                      symbols.empty() ? "" : ": those of " + text::ListKernels(symbols));
}

// Says what came of it, and returns the exit status.
int Conclude(const Harvest& harvest, const capsule::Request& request, const Choice& choice) {
  const Launched& launched = harvest.launched;
  if (!launched.pid) return kExitUsage;
  for (const std::string& path : harvest.saved)
    platform::Write(platform::Output::kError, "  " + text::ForTerminal(path) + "\n");
  for (const auto& [symbol, why] : harvest.refusals | std::views::take(kMaxRefusalsShown))
    text::Complain(absl::StrCat("no capsule of ", text::ListKernels({symbol}), ", as ", why));
  bool as_chosen = !choice.some_left_out;
  for (const std::string& path : harvest.saved)
    as_chosen = CheckDuration(path, choice.launches) && as_chosen;
  if (launched.status != 0)
    text::Complain(absl::StrCat(request.filter.program[0], " ended with status ", launched.status));
  const size_t saved = harvest.saved.size();
  const bool some_never_came = saved < request.launches.size() && harvest.refusals.empty();
  if (some_never_came) text::Complain(WhichNeverCame(harvest, choice));
  if (saved != 0) {
    text::Complain("saved " + text::Count(saved, "capsule", "capsules") +
                   ". A capsule holds your program's code and data, so only you can read it.");
  } else if (harvest.refusals.empty() && !some_never_came) {
    text::Complain(WhyNoneWasSelected(launched, request));
  }
  launched.PassOnCtrlC();
  const bool whole = saved != 0 && harvest.refusals.empty() && !some_never_came && as_chosen;
  return whole && launched.status == 0 ? 0 : kExitNotAllSaved;
}

int CaptureProgram(const std::vector<std::string>& words, const CaptureOptions& options) {
  if (platform::kWindows) return Refuse("Windows has no capsules");
  const auto dashes = std::ranges::find(words, "--");
  absl::StatusOr<ncu::Command> command = ncu::Command::Parse({words.begin(), dashes});
  if (!command.ok()) return Refuse(command.status());
  if (!command->program.empty() || words.end() - dashes < 2)
    return Refuse(absl::StrCat("the program must follow --; usage: ", kCaptureUsage));
  command = command->WithNvtxIfLacking().Without("replay-mode").Without("graph-profiling");
  command->program.assign(dashes + 1, words.end());
  if (!options.top && !command->Has("launch-count")) command = command->With("launch-count", "1");
  const absl::StatusOr<ncu::Filter> filter = ncu::Filter::From(*command);
  if (!filter.ok()) return Refuse(filter.status());
  if (!filter->not_modelled.empty())
    return Refuse("capture cannot follow " + filter->not_modelled.front());
  if (options.output.empty()) return Refuse("-o needs the name of a folder");

  capsule::Request request{.filter = *command,
                           .rank = options.rank.value_or(0),
                           .max_bytes = uint64_t{options.max_size_mb} << 20U};
  if (!options.launches.empty()) {
    const absl::StatusOr<std::vector<InsertedRange>> launches = ParseRanges(options.launches);
    if (!launches.ok()) return Refuse(absl::StrCat("--launches: ", launches.status().message()));
    request.launches = *launches;
  }
  const CapsuleFolder folder(options.output);
  if (!folder.status().ok()) return Refuse(folder.status());
  const absl::StatusOr<Choice> choice =
      options.top ? ChooseHottest(options, folder, request) : Choice();
  if (!choice.ok()) return Refuse(choice.status());
  if (options.top && request.launches.empty()) {
    if (!choice->some_left_out)
      text::Complain("no selected launch was timed, so --top has nothing to choose from");
    return kExitNotAllSaved;
  }
  return Conclude(folder.RunAndSave(request, *options.timeout), request, *choice);
}

bool ServesCapture(const OptionSpec& spec) {
  const std::string_view flag = spec.flag;
  return flag == "--start" || flag == "--stop" || flag == "--end-after-window" ||
         flag == "--source" || flag == "--cupti";
}

}  // namespace

void AddCapture(CLI::App& app, const std::vector<std::string>& words, int& status) {
  CLI::App* command =
      app.add_subcommand("capture", "Save launches as capsules, which can run alone");
  command->usage(kCaptureUsage);
  const auto options = std::make_shared<CaptureOptions>();
  command
      ->add_option("-o,--output", options->output, "The folder for the capsules. Default: capsules")
      ->type_name("FOLDER");
  command
      ->add_option("--top", options->top,
                   "Take typical launches of the N kernels with the most GPU time")
      ->type_name("N")
      ->check(CLI::Range(1, 1000).description(""));
  command->add_option("--from", options->from, "Choose for --top from this saved run")
      ->type_name("RUN")
      ->needs("--top");
  command
      ->add_option("--launches", options->launches,
                   "Take these launches, as `profile --dry-run` names them")
      ->type_name("LIST")
      ->excludes("--top");
  command->add_option("--rank", options->rank, "The rank of a job to take them from. Default: 0")
      ->type_name("R");
  command
      ->add_option("--max-size-mb", options->max_size_mb,
                   "Refuse a launch that reaches more memory. Default: 16384")
      ->type_name("N");
  options->timeout = AddLaunchOptions(*command, ServesCapture);
  command->get_option("--from")->excludes("--start", "--stop");
  command->footer(
      "All other options are ncu's filters. Without --top or -c, it takes the first launch that "
      "they "
      "select. Exit status: 0 if all were saved and the program succeeded, 1 if not, 2 wrong "
      "usage.");
  command->callback([&words, &status, options] { status = CaptureProgram(words, *options); });
}

}  // namespace replaycheck::tools
