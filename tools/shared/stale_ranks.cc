#include "tools/shared/stale_ranks.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/options/paths.h"
#include "common/verdict/answer.h"
#include "common/verdict/jobs.h"

namespace replaycheck::tools {
namespace {

namespace fs = std::filesystem;

// The paths that stand for a rank's file: its folder, its verdict, or the verdict of its job's
// first rank. If it is named itself, or has no such path, the file is one too.
std::set<std::string> PathsFor(const std::string& file, const std::vector<std::string>& paths) {
  if (paths.size() == 1) return {paths.front()};
  const fs::path name = fs::path(file).filename();
  const std::string verdict = fs::path(file).replace_extension(".json").string();
  // A rank that is named itself counts, even if it is of an earlier job than the first rank.
  const bool is_named = std::ranges::count(paths, file) + std::ranges::count(paths, verdict) != 0;
  std::set<std::string> found;
  for (const std::string& path : paths) {
    const bool is_its_folder = path / name == file;
    const bool is_its_verdict = !path.ends_with(".rcj") && JournalBeside(path) == file;
    const bool is_its_first_rank = !is_named && IsWithRank(verdict, path);
    if (is_its_folder || is_its_verdict || is_its_first_rank) found.insert(path);
  }
  if (is_named || found.empty()) found.insert(file);
  return found;
}

}  // namespace

std::vector<Verdict> TakeStaleRanks(std::vector<Verdict>& ranks,
                                    const std::vector<std::string>& paths,
                                    const SavedResults& saved) {
  // A rank can be under several paths, so these are copies, with no more than WithoutStale needs.
  std::map<std::string, std::vector<Verdict>> ranks_of_paths;
  for (const Verdict& rank : ranks) {
    std::set<std::string> its_paths = PathsFor(rank.file, paths);
    if (const auto verdict = saved.verdicts_elsewhere.find(rank.file);
        verdict != saved.verdicts_elsewhere.end())
      its_paths.merge(PathsFor(verdict->second, paths));
    for (const std::string& path : its_paths)
      ranks_of_paths[path].push_back({.run = rank.run, .file = rank.file});
  }
  std::set<std::string> current_files;
  for (auto& [path, of_path] : ranks_of_paths) {
    for (const Verdict& rank : WithoutStale(std::move(of_path))) current_files.insert(rank.file);
  }
  std::vector<Verdict> stale;
  for (Verdict& rank : std::exchange(ranks, {}))
    (current_files.contains(rank.file) ? ranks : stale).push_back(std::move(rank));
  return stale;
}

std::string MessageOnStale(const std::vector<Verdict>& stale) {
  const auto unsafe = std::ranges::find(stale, Answer::kUnsafe, verdict::AnswerOf);
  const bool any_unsafe = unsafe != stale.end();
  return absl::StrCat(
      "left out, as a later job has run: ", any_unsafe ? unsafe->file : stale.back().file,
      any_unsafe ? ", which is unsafe" : "",
      stale.size() > 1 ? absl::StrCat(", and ", stale.size() - 1, " more") : "");
}

}  // namespace replaycheck::tools
