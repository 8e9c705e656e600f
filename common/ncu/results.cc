#include "common/ncu/results.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace replaycheck::ncu {

std::vector<std::string> ImportCommand(const std::string& ncu, const std::string& report) {
  return {ncu, "--import", report, "--csv", "--page", "raw", "--print-kernel-base", "mangled"};
}

// Every field is in quotes. The row of units has no name.
std::map<std::string, uint64_t> CountResults(const std::string& csv) {
  std::map<std::string, uint64_t> results;
  std::optional<size_t> column;
  for (const absl::string_view line : absl::StrSplit(csv, '\n')) {
    if (!absl::StartsWith(line, "\"")) continue;
    const std::vector<absl::string_view> fields = absl::StrSplit(line, "\",\"");
    if (!column) {
      column = std::ranges::find(fields, "Kernel Name") - fields.begin();
    } else if (*column < fields.size() && !fields[*column].empty()) {
      ++results[std::string(fields[*column])];
    }
  }
  return results;
}

}  // namespace replaycheck::ncu
