#include "common/journal/open.h"

#include "common/journal/reader.h"

namespace replaycheck::journal {

absl::StatusOr<std::unique_ptr<platform::MappedFile>> Open(const std::string& path) {
  auto file = platform::MappedFile::Open(path);
  const absl::Status status = file.ok() ? Reader::CheckHeader((*file)->bytes()) : file.status();
  if (status.ok()) return file;
  return absl::Status(status.code(), "cannot read " + path + ": " + std::string(status.message()));
}

Beginning BeginningOf(std::string_view journal) {
  Beginning beginning;
  const auto note = [&](const Event& event) {
    if (const auto* start = std::get_if<RunStarted>(&event)) beginning.start = *start;
    if (const auto* job = std::get_if<JobSeen>(&event)) beginning.job = *job;
    if (const auto* versions = std::get_if<Versions>(&event)) beginning.versions = *versions;
  };
  for (Reader reader; !beginning.versions && reader.Advance(journal, 1, note);) {
  }
  return beginning;
}

absl::StatusOr<Beginning> ReadBeginning(const std::string& path) {
  const auto file = Open(path);
  if (!file.ok()) return file.status();
  return BeginningOf((*file)->bytes());
}

std::optional<JobSeen> JobOf(const std::string& path) {
  return ReadBeginning(path).value_or(Beginning()).job;
}

bool HasUnusedSpace(std::string_view journal) {
  // A record can end with a few zeros, and the writer keeps back far more than this.
  constexpr size_t kZeros = 256;
  return journal.ends_with(std::string(kZeros, '\0'));
}

}  // namespace replaycheck::journal
