#include "tools/shared/replay_children.h"

#include <chrono>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/platform/child.h"
#include "common/platform/files.h"
#include "common/platform/process.h"
#include "tools/shared/exit_status.h"

namespace replaycheck::tools {
namespace {

constexpr int kTriesForAddresses = 3;

struct Batch {
  absl::StatusOr<platform::ChildResult> child;
  // A byte for each capsule before the one at which the child ended.
  std::string statuses;
};

Batch RunBatch(std::span<const std::string> capsules, const std::vector<std::string>& options,
               const ChildLimits& limits) {
  const absl::StatusOr<std::string> made = platform::MakeTemporaryFile("replaycheck-replay-");
  // Nothing can be noted in a folder, so each child then takes one capsule.
  const std::string file = made.value_or("/");
  const auto noted = [&] { return platform::ReadWhole(file).value_or(""); };
  auto start_of_capsule = std::chrono::steady_clock::now();
  size_t done = 0;
  const auto is_overdue = [&] {
    if (!limits.limit) return false;
    const auto now = std::chrono::steady_clock::now();
    if (const size_t count = noted().size(); std::exchange(done, count) != count)
      start_of_capsule = now;
    return now - start_of_capsule > std::chrono::nanoseconds(*limits.limit);
  };
  Batch batch{.child = platform::RunChild(ReplayCommandLine(options, file, capsules),
                                          {.should_end = is_overdue, .output = limits.output})};
  batch.statuses = noted().substr(0, capsules.size() - 1);
  if (std::error_code error; made.ok()) std::filesystem::remove(file, error);
  return batch;
}

int StatusOfLast(const absl::StatusOr<platform::ChildResult>& child, const std::string& capsule) {
  if (!child.ok()) return Refuse(child.status());
  if (child->was_ended) return Refuse(absl::StrCat("the replay of ", capsule, " took too long"));
  if (!child->signal.empty())
    return Refuse(absl::StrCat("the replay of ", capsule, " died of ", child->signal));
  if (child->status != kExitAddressTaken) return child->status;
  return Refuse(
      absl::StrCat("cannot replay ", capsule, ": the driver does not grant its addresses"));
}

}  // namespace

std::vector<std::string> ReplayCommandLine(const std::vector<std::string>& options,
                                           const std::optional<std::string>& statuses,
                                           std::span<const std::string> capsules) {
  std::vector<std::string> words = {platform::ExecutablePath(), "replay"};
  words.insert(words.end(), options.begin(), options.end());
  if (statuses) words.insert(words.end(), {"--statuses", *statuses});
  words.emplace_back("--");
  words.insert(words.end(), capsules.begin(), capsules.end());
  return words;
}

bool NoteStatus(const std::string& statuses, int status) {
  return platform::AppendToFile(statuses, std::string(1, static_cast<char>(status))).ok();
}

std::optional<std::vector<int>> ReplayInChildren(std::span<const std::string> capsules,
                                                 const std::vector<std::string>& options,
                                                 const ChildLimits& limits) {
  std::vector<int> statuses;
  for (int tries = 0; statuses.size() < capsules.size();) {
    std::vector<std::string> own = options;
    if (tries != 0) own.emplace_back(kFenceOption);
    const auto [child, earlier] = RunBatch(capsules.subspan(statuses.size()), own, limits);
    if (child.ok() && (child->interrupted || child->ended_by_ctrl_c)) return std::nullopt;
    statuses.insert(statuses.end(), earlier.begin(), earlier.end());
    // Only the tries of a new child count.
    tries = earlier.empty() ? tries + 1 : 0;
    if (child.ok() && child->status == kExitAddressTaken && tries < kTriesForAddresses) continue;
    statuses.push_back(StatusOfLast(child, capsules[statuses.size()]));
    tries = 0;
  }
  return statuses;
}

}  // namespace replaycheck::tools
