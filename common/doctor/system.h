// The one way in which the checks see the machine. With REPLAYCHECK_SYSTEM_ROOT, a folder stands in
// for its files.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/platform/child.h"

namespace replaycheck::doctor {

class System {
 public:
  using Runner = std::function<absl::StatusOr<platform::Captured>(const std::vector<std::string>&)>;

  // With no runner, no program can be run.
  explicit System(Runner runner = nullptr);

  // Empty if it cannot be read.
  std::string Read(const std::string& path) const;
  // The rest of the line that starts with "key:", without its spaces.
  std::string Field(const std::string& path, const std::string& key) const;
  bool Exists(const std::string& path) const;
  // The full paths of what a folder holds.
  std::vector<std::string> List(const std::string& folder) const;
  // Whether it belongs to another user, who has let nobody else write it.
  bool ClosedTo(uint32_t user, const std::string& path) const;

  // Empty if it is not set.
  static std::string Variable(const std::string& name);
  // The parts of a variable that holds a list of paths.
  static std::vector<std::string> Paths(const std::string& name);

  absl::StatusOr<platform::Captured> Run(const std::vector<std::string>& argv) const;
  // What a program prints if it succeeds, and otherwise nothing.
  std::string Ask(const std::vector<std::string>& argv) const;

 private:
  std::string At(const std::string& path) const {
    return path.starts_with('/') ? root_ + path : path;
  }

  std::string root_ = Variable("REPLAYCHECK_SYSTEM_ROOT");
  Runner runner_;
};

}  // namespace replaycheck::doctor
