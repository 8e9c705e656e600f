#include "tools/journals.h"

#include <algorithm>
#include <filesystem>

#include "common/options/paths.h"
#include "common/report/text.h"

namespace replaycheck::tools {
namespace {

namespace fs = std::filesystem;

// A folder stands for the journals in it, and a verdict for the journal beside it.
std::vector<std::string> JournalsAt(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    return {path.ends_with(".json") || fs::exists(JournalPath(path), error) ? JournalPath(path)
                                                                            : path};
  }
  std::vector<std::string> journals;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    if (entry.path().extension() == ".rcj") journals.push_back(entry.path().string());
  }
  std::ranges::sort(journals);
  return journals;
}

}  // namespace

Journals FindJournals(const std::vector<std::string>& paths) {
  Journals journals;
  for (const std::string& path : paths) {
    const std::vector<std::string> found = JournalsAt(path);
    if (found.empty()) {
      report::Complain("there is no journal (.rcj) in " + path);
      journals.complete = false;
    }
    for (const std::string& journal : found) {
      if (std::ranges::count(journals.paths, journal) == 0) journals.paths.push_back(journal);
    }
  }
  return journals;
}

}  // namespace replaycheck::tools
