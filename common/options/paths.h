// Where a run's verdict and journal go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace replaycheck {

// Names the index: a file to which each process of a command adds the paths of its results.
inline constexpr const char* kIndexVariable = "REPLAYCHECK_INDEX";
// The folder in which the command was given. A relative path is meant from there, wherever the
// program goes.
inline constexpr const char* kStartFolderVariable = "REPLAYCHECK_START_FOLDER";
// When the command started the program, which can be long before CUDA starts.
inline constexpr const char* kBeganVariable = "REPLAYCHECK_BEGAN";

inline constexpr const char* kJournalFolderVariable = "REPLAYCHECK_JOURNAL_DIR";

// Replaces %p, %h, %q{VARIABLE} and %%, and makes the path absolute, as the program may change
// its folder. A rank adds its number where the path could be another rank's too.
absl::StatusOr<std::string> ExpandOutput(std::string_view pattern, uint32_t pid);

// Makes the folder if the pattern ends with a slash. A failure shows when the files are written.
void MakeOutputFolder(std::string_view pattern);

// Whether it is such as /dev/null or /dev/stdout, which all processes can share, and beside which
// no file belongs.
bool IsDevice(std::string_view verdict_path);

// The folder that kJournalFolderVariable names, if it names a usable one.
std::optional<std::string> JournalFolder();
// Beside the verdict, or in that folder.
std::string JournalPath(std::string_view verdict_path);
std::string JournalBeside(std::string_view verdict_path);

// A path for a second process that was given the same one.
std::string WithProcessId(std::string_view verdict_path, uint32_t pid);
// Whether `path` is such a path, for any process.
bool IsWithProcessId(std::string_view path, std::string_view verdict_path);
// Whether `path` is what another rank makes of the same one, with or without a process's id.
bool IsWithRank(std::string_view path, std::string_view verdict_path);

// One entry of the index. Both are empty for a process that has nowhere to write.
struct ResultPaths {
  std::string verdict;
  std::string journal;
};

absl::Status StartIndex(const std::string& path);
absl::Status AddToIndex(const std::string& path, const ResultPaths& entry);
// Fails if the file was removed meanwhile, even if a later process has made it again.
absl::StatusOr<std::vector<ResultPaths>> ReadIndex(const std::string& path);

}  // namespace replaycheck
