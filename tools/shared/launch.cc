#include "tools/shared/launch.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/journal/control.h"
#include "common/journal/open.h"
#include "common/options/job.h"
#include "common/platform/child.h"
#include "common/platform/process.h"
#include "common/text/escape.h"
#include "common/text/phrases.h"
#include "tools/shared/aftermath.h"
#include "tools/shared/exit_status.h"
#include "tools/shared/injection.h"

namespace replaycheck::tools {
namespace {

namespace fs = std::filesystem;

// Where each recording process of the run stands.
std::vector<journal::RecordingState> RecordingStates(const RunIndex& index) {
  std::vector<journal::RecordingState> recordings;
  for (const std::string& path : index.Journals())
    recordings.push_back(journal::RecordingStateOf(path).value_or(journal::RecordingState()));
  return recordings;
}

bool WindowsDone(const RunIndex& index) {
  const std::vector<journal::RecordingState> recordings = RecordingStates(index);
  return std::ranges::any_of(recordings, &journal::RecordingState::window_done) &&
         std::ranges::none_of(recordings, &journal::RecordingState::live);
}

// A replaycheck around this one does not get these results, so its --fail-on must not pass.
void TellOuterCommand() {
  const std::optional<std::string> outer_index = platform::GetVariable(kIndexVariable);
  if (outer_index && AddToIndex(*outer_index, {}).ok())
    text::Complain("this runs inside another replaycheck, which does not get its results");
}

// Makes sure of a verdict for each process in the index.
void CollectResults(const std::vector<std::string>& program, const RunIndex& index,
                    const Aftermath& end, Launched& launched) {
  const auto lose = [&](const absl::Status& status) {
    Refuse(status);
    launched.complete = false;
  };
  const absl::StatusOr<std::vector<ResultPaths>> entries = index.Read();
  if (!entries.ok()) return lose(entries.status());
  if (entries->empty()) PublishNothingSeen(program, end);
  launched.unwanted = std::make_unique<TemporaryFiles>();
  for (const ResultPaths& paths : *entries) {
    if (IsDevice(paths.verdict) && !JournalFolder())
      launched.unwanted->paths.push_back(paths.journal);
    if (paths.verdict.empty()) {
      // That process has said that it ran unchecked.
      launched.complete = false;
    } else if (const absl::Status status = CompleteVerdict(paths, end); !status.ok()) {
      lose(status);
    } else {
      launched.results.push_back(paths);
    }
  }
}

// Also says how the program ended, unless it did so by itself.
int StatusOf(const std::string& name, const platform::ChildResult& child, bool timed_out) {
  if (timed_out) {
    text::Complain(child.had_exited
                       ? "what " + name + " left behind was ended, as it ran past --timeout"
                       : name + " was ended, as it ran past --timeout");
    return kExitTimedOut;
  }
  if (child.was_ended) return 0;
  if (!child.signal.empty()) text::Complain(absl::StrCat(name, " was ended by ", child.signal));
  if (child.leftovers != 0) {
    text::Complain(absl::StrCat("ended ", text::Count(child.leftovers, "process", "processes"),
                                " that ", name, " left behind"));
  }
  return child.status;
}

// An option reaches the library as its variable.
void AddOption(CLI::App& command, const OptionSpec& spec) {
  const std::string help = absl::StrCat(spec.help, " [", spec.variable, "]");
  if (spec.argument == nullptr) {
    command.add_flag_callback(
        spec.flag, [&spec] { platform::SetVariable(spec.variable, spec.switched); }, help);
    return;
  }
  command
      .add_option_function<std::string>(
          spec.flag,
          [&spec](const std::string& text) { platform::SetVariable(spec.variable, text); }, help)
      ->type_name(spec.argument)
      ->check([&spec](const std::string& text) {
        Options ignored;
        return std::string(spec.parse(text, ignored).message());
      });
}

}  // namespace

TemporaryFiles::~TemporaryFiles() {
  std::error_code error;
  for (const std::string& path : paths) fs::remove(path, error);
}

void Launched::PassOnCtrlC() const {
  if (ended_by_ctrl_c) throw EndedByCtrlC();
}

bool Launched::StartedWholeJob() const {
  const auto on_one_of_many_hosts = [](const ResultPaths& paths) {
    const std::optional<JobSeen> job = journal::JobOf(paths.journal);
    return job && job->variable == "RANK" && !job->one_host;
  };
  return !JobFromEnvironment() && std::ranges::none_of(results, on_one_of_many_hosts);
}

Launched Launch(const std::vector<std::string>& program, std::optional<Time> timeout) {
  // The library reports bad variables itself.
  std::vector<std::string> problems;
  const Options options = OptionsFromEnvironment(problems);
  if (!absl::StrContains(options.output, "%p")) MakeOutputFolder(options.output);
  const auto not_started = [&](int status) {
    PublishNotStarted(program, options, status);
    return Launched{.status = status};
  };
  const InjectionScope scope;
  if (const absl::Status status = Inject(program[0], options); !status.ok())
    return not_started(Refuse(status));
  std::error_code error;
  platform::SetVariable(kStartFolderVariable, fs::current_path(error).string());
  const std::string output = ExpandOutput(options.output, 0).value_or(options.output);
  TellOuterCommand();
  const RunIndex index(
      (IsDevice(output) ? fs::current_path(error) : fs::path(output).parent_path()).string());

  // A variable has a smaller limit than all the arguments together.
  constexpr size_t kLongestCommand = 16384;
  if (const std::string command = text::ForShell(program, kThisOs);
      command.size() < kLongestCommand)
    platform::SetVariable(kCommandVariable, command);
  const Time began = platform::WallClock();
  platform::SetVariable(kBeganVariable, std::to_string(began));
  if (!JobFromEnvironment()) platform::SetVariable(kLaunchVariable, std::to_string(began));
  ReplaceEarlierVerdict(program, options, began);
  const auto start = std::chrono::steady_clock::now();
  bool timed_out = false;
  const auto should_end = [&] {
    timed_out =
        timeout && std::chrono::steady_clock::now() - start > std::chrono::nanoseconds(*timeout);
    return timed_out || (options.end_after_window && WindowsDone(index));
  };
  const auto still_working = [&] {
    return std::ranges::any_of(RecordingStates(index), &journal::RecordingState::live);
  };
  const absl::StatusOr<platform::ChildResult> child =
      platform::RunChild(program, {.should_end = should_end, .still_working = still_working});
  if (!child.ok()) {
    text::Complain(absl::StrCat("cannot run ", program[0], ": ", child.status().message()));
    return not_started(absl::IsNotFound(child.status()) ? kExitNotFound : kExitCannotRun);
  }
  Launched launched{.pid = child->pid,
                    .status = StatusOf(program[0], *child, timed_out),
                    .interrupted = child->interrupted,
                    .ended_by_ctrl_c = child->ended_by_ctrl_c,
                    .began = began};
  // A command that ran out of time has failed, whatever its processes had finished by then.
  const platform::ChildResult out_of_time{.pid = child->pid, .status = kExitTimedOut};
  Aftermath end{.options = options,
                .child = timed_out ? out_of_time : *child,
                .began = began,
                .timed_out = timed_out};
  if (timed_out)
    end.deadline =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(options.exit_wait_ms);
  CollectResults(program, index, end, launched);
  return launched;
}

std::shared_ptr<std::optional<Time>> AddLaunchOptions(CLI::App& command,
                                                      bool (*offered)(const OptionSpec&)) {
  for (const OptionSpec& spec : OptionSpecs()) {
    if (offered == nullptr || offered(spec)) AddOption(command, spec);
  }
  return AddSeconds(command, "--timeout", "End the program after this long");
}

std::shared_ptr<std::optional<Time>> AddSeconds(CLI::App& command, const char* flag,
                                                const char* help) {
  auto length = std::make_shared<std::optional<Time>>();
  command
      .add_option_function<std::string>(
          flag, [length](const std::string& text) { *length = *ParseSeconds(text); }, help)
      ->type_name("SECONDS")
      ->check([](const std::string& text) {
        return std::string(ParseSeconds(text).status().message());
      });
  return length;
}

}  // namespace replaycheck::tools
