// The saved results that a command's paths stand for.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace replaycheck::tools {

inline constexpr const char* kPathHelp = "A journal, the verdict beside one, or a folder of them";

// Each process has one entry: its journal where that is here, and otherwise its verdict.
struct SavedResults {
  std::vector<std::string> journals;
  std::vector<std::string> verdicts;
  // For a journal that stands for a verdict of another path, as with --journal-dir: that verdict.
  std::map<std::string, std::string> verdicts_elsewhere;
  // For each folder that has none. They have been said.
  std::vector<std::string> problems;
};

// Adds to a verdict v.json the files of the other ranks that were given its path: v-rank1.json and
// so on. Some may be from an earlier job.
std::vector<std::string> WithOtherRanks(const std::vector<std::string>& paths);

// Where a verdict and the journal of its name are from different runs, it takes the later and says
// so.
SavedResults FindResults(const std::vector<std::string>& paths);

// For work that a verdict is not enough for. It names each of these verdicts that lacks a journal,
// and returns whether none does.
bool RequireJournals(const std::vector<std::string>& verdicts);

struct Journals {
  std::vector<std::string> paths;
  // False if a result has no journal here, which has been said.
  bool complete = true;
};

// FindResults, and then RequireJournals.
Journals FindJournals(const std::vector<std::string>& paths);

}  // namespace replaycheck::tools
