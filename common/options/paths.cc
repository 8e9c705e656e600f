#include "common/options/paths.h"

#include <filesystem>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "common/options/job.h"
#include "common/platform/files.h"
#include "common/platform/process.h"

namespace replaycheck {
namespace {

// An index begins with this. Each path that follows ends with a zero byte.
constexpr std::string_view kIndexHeading = "replaycheck index\n";

std::string Stem(std::string_view path) {
  if (path.ends_with(".json")) path.remove_suffix(5);
  return std::string(path);
}

// Whether the path is `start`, then one or more of the `allowed` characters, then ".json".
bool IsNumbered(std::string_view path, std::string_view start, std::string_view allowed) {
  if (!path.starts_with(start) || !path.ends_with(".json")) return false;
  const std::string number = Stem(path.substr(start.size()));
  return !number.empty() && number.find_first_not_of(allowed) == std::string::npos;
}

}  // namespace

absl::StatusOr<std::string> ExpandOutput(std::string_view pattern, uint32_t pid) {
  std::string path;
  bool by_process = false;
  bool by_variable = false;
  while (!pattern.empty()) {
    size_t length = 2;
    if (pattern.front() != '%') {
      path += pattern.front();
      length = 1;
    } else if (pattern.starts_with("%%")) {
      path += '%';
    } else if (pattern.starts_with("%p")) {
      path += std::to_string(pid);
      by_process = true;
    } else if (pattern.starts_with("%h")) {
      path += platform::HostName();
    } else if (pattern.starts_with("%q{") && pattern.find('}') != std::string_view::npos) {
      length = pattern.find('}') + 1;
      const std::string name(pattern.substr(3, length - 4));
      const std::optional<std::string> value = platform::GetVariable(name);
      if (!value) return absl::NotFoundError(absl::StrCat("the variable ", name, " is not set"));
      path += *value;
      by_variable = true;
    } else {
      return absl::InvalidArgumentError("a % must start %p, %h, %q{VARIABLE} or %%");
    }
    pattern.remove_prefix(length);
  }
  if (const std::optional<std::string> folder = platform::GetVariable(kStartFolderVariable))
    path = (std::filesystem::path(*folder) / path).string();
  if (IsDevice(path)) return path;
  std::error_code error;
  if ((!path.empty() && !std::filesystem::path(path).has_filename()) ||
      std::filesystem::is_directory(path, error)) {
    path = (std::filesystem::path(path) / absl::StrCat("replaycheck-", pid, ".json")).string();
    by_process = true;
    by_variable = false;
  }
  // Ranks must not share a path. A process id is not enough, as ids repeat between hosts, and locks
  // may not work on a shared folder.
  const std::optional<JobSeen> job = JobFromEnvironment();
  const bool differs_by_rank = by_variable || (by_process && job && job->one_host);
  if (job && job->rank != 0 && !differs_by_rank)
    path = absl::StrCat(Stem(path), "-rank", job->rank, ".json");
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.string();
}

void MakeOutputFolder(std::string_view pattern) {
  if (std::filesystem::path(pattern).has_filename()) return;
  const std::filesystem::path verdict = ExpandOutput(pattern, platform::ProcessId()).value_or("");
  std::error_code error;
  std::filesystem::create_directories(verdict.parent_path(), error);
}

bool IsDevice(std::string_view verdict_path) {
  const std::filesystem::path path(verdict_path);
  const std::filesystem::path folder = path.parent_path();
  std::error_code error;
  return (folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd") &&
         !std::filesystem::is_directory(path, error);
}

std::optional<std::string> JournalFolder() {
  const std::optional<std::string> folder = platform::GetVariable(kJournalFolderVariable);
  return folder && std::filesystem::path(*folder).is_absolute() ? folder : std::nullopt;
}

std::string JournalBeside(std::string_view verdict_path) { return Stem(verdict_path) + ".rcj"; }

std::string JournalPath(std::string_view verdict_path) {
  const std::filesystem::path beside = JournalBeside(verdict_path);
  const std::optional<std::string> folder = JournalFolder();
  return (folder ? *folder / beside.filename() : beside).string();
}

std::string WithProcessId(std::string_view verdict_path, uint32_t pid) {
  if (IsDevice(verdict_path)) return std::string(verdict_path);
  return absl::StrCat(Stem(verdict_path), "-", pid, ".json");
}

bool IsWithProcessId(std::string_view path, std::string_view verdict_path) {
  return IsNumbered(path, Stem(verdict_path) + "-", "0123456789");
}

bool IsWithRank(std::string_view path, std::string_view verdict_path) {
  // A further process of a rank adds its id, as in v-rank1-1234.json.
  return IsNumbered(path, Stem(verdict_path) + "-rank", "0123456789-");
}

absl::Status StartIndex(const std::string& path) {
  return platform::AppendToFile(path, kIndexHeading);
}

absl::Status AddToIndex(const std::string& path, const ResultPaths& entry) {
  return platform::AppendToFile(path, entry.verdict + '\0' + entry.journal + '\0');
}

absl::StatusOr<std::vector<ResultPaths>> ReadIndex(const std::string& path) {
  const absl::StatusOr<std::string> bytes = platform::ReadWhole(path);
  if (!bytes.ok()) return bytes.status();
  if (!bytes->starts_with(kIndexHeading)) return absl::DataLossError("it was removed or changed");
  std::vector<ResultPaths> entries;
  std::istringstream file(bytes->substr(kIndexHeading.size()));
  for (ResultPaths entry;
       std::getline(file, entry.verdict, '\0') && std::getline(file, entry.journal, '\0');)
    entries.push_back(entry);
  return entries;
}

}  // namespace replaycheck
