// Opens a journal's file for reading.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/platform/files.h"
#include "common/types/events.h"

namespace replaycheck::journal {

// The message of an error has the path.
absl::StatusOr<std::unique_ptr<platform::MappedFile>> Open(const std::string& path);

// What a journal says of its process, before any of its work.
struct Beginning {
  RunStarted start;
  std::optional<JobSeen> job;
  std::optional<Versions> versions;
};

Beginning BeginningOf(std::string_view journal);
absl::StatusOr<Beginning> ReadBeginning(const std::string& path);
// Unset unless the file can be read, and is that of a rank.
std::optional<JobSeen> JobOf(const std::string& path);

// Whether zeros follow its last record, as they do until the writer closes it.
bool HasUnusedSpace(std::string_view journal);

}  // namespace replaycheck::journal
