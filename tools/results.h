// Reads saved results, and merges those of a job's ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/report/document.h"
#include "common/verdict/verdict.h"

namespace replaycheck::tools {

struct Results {
  // Each with the verdict that it was made from, but for a job's.
  std::vector<report::Document> documents;
  std::vector<std::optional<Verdict>> verdicts;
  // The journals among them, without the stale ones.
  std::vector<std::string> journals;
  // False if something could not be read, which has been said.
  bool complete = true;

  void Add(Verdict verdict);
};

// A journal is judged again. A rank's verdict serves where its journal is elsewhere.
Results ReadResults(const std::vector<std::string>& paths);

// Null if the file holds no JSON.
report::Document ReadDocument(const std::string& path);

}  // namespace replaycheck::tools
