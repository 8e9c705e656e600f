// Findings that the user knows of, as lines of `rule:pattern`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/report/json.h"

namespace replaycheck::report {

class Suppressions {
 public:
  // The error names the first bad line.
  static absl::StatusOr<Suppressions> Parse(std::string_view bytes);

  // Marks the findings that match, and lists each line with its hits.
  void Apply(Document& verdict);
  // For all the verdicts so far: a line for each suppression, with its hits or that it is unused.
  std::string Text() const;
  bool empty() const { return lines_.empty(); }

 private:
  struct Line {
    size_t number = 0;
    std::string rule;
    std::string pattern;
    uint64_t hits = 0;
  };

  std::vector<Line> lines_;
};

}  // namespace replaycheck::report
