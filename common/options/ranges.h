// Where the library inserts profiler markers. A place is given by the names of work and by counts
// of work of one name, so that launches of other kernels can come and go.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/types/events.h"

namespace replaycheck {

inline constexpr const char* kRangesVariable = "REPLAYCHECK_RANGES";

struct InsertedRange {
  // It starts before the nth work of this name in the process.
  std::string first;
  uint64_t occurrence = 1;
  // It can end once it holds this much work of that name.
  std::string last;
  uint64_t count = 1;

  bool operator==(const InsertedRange&) const = default;
};

// A short name. `symbol` is that of a kernel, or of a graph's first kernel.
std::string NameOfWork(WorkKind kind, std::string_view symbol = "");

// FIRST:OCCURRENCE:LAST:COUNT, with commas between ranges.
std::string FormatRanges(const std::vector<InsertedRange>& ranges);
absl::StatusOr<std::vector<InsertedRange>> ParseRanges(const std::string& text);

}  // namespace replaycheck
