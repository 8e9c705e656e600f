// Reads saved results, and merges those of a job's ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/verdict/verdict.h"
#include "tools/shared/journals.h"

namespace replaycheck::tools {

struct Results {
  // A job's comes first.
  std::vector<Verdict> verdicts;
  // The journals that they were made from, without the stale ones.
  std::vector<std::string> journals;
  // The files of the verdicts that were read in place of a journal.
  std::vector<std::string> stored_verdicts;
  // A message on the ranks of earlier jobs that were left out. It has not been printed.
  std::optional<std::string> about_stale;
  // False if something could not be read, which has been said.
  bool complete = true;
};

// For verdicts that were each made from a journal.
Results ResultsOf(std::vector<Verdict> verdicts);

// A journal is judged again. A stored verdict serves where its journal is elsewhere.
Results ReadResults(const std::vector<std::string>& paths);
// The same, where the files of those paths have been found already.
Results ReadResults(const std::vector<std::string>& paths, const SavedResults& saved);

// Where some other result is lacking, a verdict must not look clean, as it may be kept without the
// exit status. `summary` replaces that of a safe one.
void NoteLoss(const char* summary, const std::vector<std::string>& problems, Verdict& verdict);
// For verdicts on an ncu command, which are not merged. None is safe if their job lacks a rank.
void NoteMissingRanks(const verdict::Ranks& missing, Results& results);

}  // namespace replaycheck::tools
