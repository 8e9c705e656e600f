#include "common/platform/child.h"

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "common/platform/files.h"
#include "common/platform/names.h"
#include "common/platform/process.h"
#include "common/platform/tree.h"

namespace replaycheck::platform {

ChildResult Supervise(Tree& tree, const Supervision& supervision) {
  using Clock = std::chrono::steady_clock;
  ChildResult result;
  for (Clock::time_point last_wanted = Clock::now(); tree.Step();) {
    if (supervision.should_end()) {
      result.was_ended = true;
      result.had_exited = tree.exited();
      tree.End();
      break;
    }
    if (!tree.exited() || (!tree.interrupted() && supervision.still_working()))
      last_wanted = Clock::now();
    if (Clock::now() > last_wanted + kGrace) {
      result.leftovers = tree.End();
      break;
    }
  }
  result.interrupted = tree.interrupted();
  return result;
}

std::optional<std::string> FindOnPath(const std::string& name) {
  const std::vector<std::string> folders =
      absl::StrSplit(GetVariable("PATH").value_or(""), kWindows ? ';' : ':', absl::SkipEmpty());
  for (const std::filesystem::path folder : folders) {
    if (std::error_code error; std::filesystem::is_regular_file(folder / name, error))
      return (folder / name).string();
  }
  return std::nullopt;
}

absl::StatusOr<Captured> Capture(const std::vector<std::string>& command,
                                 std::chrono::seconds patience) {
  using Clock = std::chrono::steady_clock;
  const absl::StatusOr<std::string> file = MakeTemporaryFile("replaycheck-output-");
  if (!file.ok()) return file.status();
  std::error_code error;
  const absl::Cleanup remove = [&] { std::filesystem::remove(*file, error); };
  const Clock::time_point deadline = Clock::now() + patience;
  const absl::StatusOr<ChildResult> child =
      RunChild(command, {.should_end = [&] { return Clock::now() > deadline; }, .output = *file});
  if (!child.ok()) return child.status();
  if (child->was_ended) return absl::DeadlineExceededError("it did not finish");
  absl::StatusOr<std::string> output = ReadWhole(*file);
  if (!output.ok()) return output.status();
  // Programs on Windows end their lines with two characters.
  std::erase(*output, '\r');
  return Captured{.status = child->status, .output = std::move(*output)};
}

}  // namespace replaycheck::platform
