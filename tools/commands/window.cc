// `replaycheck start` and `replaycheck stop`: open and close the window of running processes.
#include <CLI/CLI.hpp>
#include <chrono>
#include <memory>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/journal/control.h"
#include "common/text/console.h"
#include "tools/commands/commands.h"
#include "tools/shared/journals.h"

namespace replaycheck::tools {
namespace {

using Steady = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience{30};

// A stop is answered once the verdict is written.
bool Answered(const std::string& path, Steady::time_point deadline) {
  for (; Steady::now() < deadline; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const absl::StatusOr<journal::RecordingState> recording = journal::RecordingStateOf(path);
    if (!recording.ok() || !recording->live || !recording->request_pending) return true;
  }
  return false;
}

int Ask(const std::vector<std::string>& paths, journal::Request request) {
  const SavedResults saved = FindResults(paths);
  bool failed = !saved.problems.empty();
  const auto fail = [&](const std::string& message) {
    text::Complain(message);
    failed = true;
  };
  std::vector<std::string> asked;
  for (const std::string& path : saved.journals) {
    const absl::StatusOr<journal::RecordingState> recording = journal::RecordingStateOf(path);
    if (recording.ok() && !recording->live) continue;
    const absl::Status status = recording.ok() ? journal::Send(path, request) : recording.status();
    if (status.ok()) {
      asked.push_back(path);
    } else {
      fail(absl::StrCat("cannot use ", path, ": ", status.message()));
    }
  }
  if (asked.empty() && !failed) fail("no process on this machine is recording there");
  const Steady::time_point deadline = Steady::now() + kPatience;
  for (const std::string& path : asked) {
    if (!Answered(path, deadline))
      fail(absl::StrCat("the process that writes ", path, " did not answer"));
  }
  return failed ? kExitUsage : kExitSafe;
}

void Add(CLI::App& app, const char* name, const char* help, journal::Request request, int& status) {
  CLI::App* command = app.add_subcommand(name, help);
  const auto paths = std::make_shared<std::vector<std::string>>();
  command->add_option("PATH", *paths, kPathHelp)->required();
  command->callback([paths, request, &status] { status = Ask(*paths, request); });
}

}  // namespace

void AddWindow(CLI::App& app, int& status) {
  Add(app, "start", "Open the capture window of running processes", journal::Request::kStart,
      status);
  Add(app, "stop", "Close it, and wait for their verdicts; they run on", journal::Request::kStop,
      status);
}

}  // namespace replaycheck::tools
