#include "common/doctor/system.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/platform/files.h"
#include "common/platform/process.h"

namespace replaycheck::doctor {

System::System(Runner runner) : runner_(std::move(runner)) {}

std::string System::Read(const std::string& path) const {
  std::ostringstream text;
  text << std::ifstream(At(path), std::ios::binary).rdbuf();
  return text.str();
}

std::string System::Field(const std::string& path, const std::string& key) const {
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(Read(path), '\n'))) {
    if (line.starts_with(key + ":"))
      return std::string(absl::StripAsciiWhitespace(line.substr(key.size() + 1)));
  }
  return "";
}

bool System::Exists(const std::string& path) const {
  std::error_code error;
  return std::filesystem::exists(At(path), error);
}

std::vector<std::string> System::List(const std::string& folder) const {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator at(At(folder), error), end; !error && at != end;
       at.increment(error))
    paths.push_back(folder + "/" + at->path().filename().string());
  std::ranges::sort(paths);
  return paths;
}

bool System::ClosedTo(uint32_t user, const std::string& path) const {
  using std::filesystem::perms;
  std::error_code error;
  const perms rights = std::filesystem::status(At(path), error).permissions();
  return !error && platform::OwnerOf(At(path)).value_or(user) != user &&
         (rights & (perms::group_write | perms::others_write)) == perms::none;
}

std::string System::Variable(const std::string& name) {
  return platform::GetVariable(name).value_or("");
}

std::vector<std::string> System::Paths(const std::string& name) {
  return absl::StrSplit(Variable(name), absl::ByAnyChar(name == "LD_PRELOAD" ? ": " : ":"),
                        absl::SkipEmpty());
}

absl::StatusOr<platform::Captured> System::Run(const std::vector<std::string>& argv) const {
  return runner_ ? runner_(argv) : absl::UnavailableError("no program is run from here");
}

std::string System::Ask(const std::vector<std::string>& argv) const {
  const absl::StatusOr<platform::Captured> answer = Run(argv);
  return answer.ok() && answer->status == 0 ? answer->output : "";
}

}  // namespace replaycheck::doctor
