// A verdict to and from JSON, following docs/verdict.schema.json.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/verdict/verdict.h"

namespace replaycheck::verdict {

std::string ToJson(const Verdict& verdict);

// Reads what this release or an earlier one has stored. The error names the first bad field.
absl::StatusOr<Verdict> FromJson(std::string_view json);

// What a text claims to be. It may still be no whole verdict.
struct Claim {
  // kSum is the verdict of a job, or of several processes.
  enum class Kind : uint8_t { kNoVerdict, kDamaged, kOneProcess, kRank, kSum };
  Kind kind = Kind::kNoVerdict;
  // It is no verdict, but whole JSON.
  bool is_other_json = false;
  // These tell the run of one process or rank from any other.
  uint32_t pid = 0;
  uint64_t began_ms = 0;
};
Claim ClaimOf(std::string_view bytes);
// Whether its first bytes, however few, are those that ToJson writes.
bool BeginsLikeVerdict(std::string_view bytes);

// The message of an error has the path. Store folds the findings that are too many.
absl::Status Store(const Verdict& verdict, const std::string& path);
absl::StatusOr<Verdict> Load(const std::string& path);

}  // namespace replaycheck::verdict
