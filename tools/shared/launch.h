// Starts a program with the library injected, and makes sure of a verdict for each of its
// processes.
#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/options/options.h"
#include "common/options/paths.h"

namespace replaycheck::tools {

// Removes its files at the end of its life.
class TemporaryFiles {
 public:
  TemporaryFiles() = default;
  TemporaryFiles(const TemporaryFiles&) = delete;
  TemporaryFiles& operator=(const TemporaryFiles&) = delete;
  ~TemporaryFiles();

  std::vector<std::string> paths;
};

struct Launched {
  // Throws EndedByCtrlC if that is how the program ended. Call it once all has been printed.
  void PassOnCtrlC() const;
  // Whether the command started all of the job. It did not if it is one of the ranks itself, or is
  // the torchrun of one host among several.
  bool StartedWholeJob() const;

  // Unset if it could not be started, which has been said.
  std::optional<uint32_t> pid;
  int status = 0;
  bool interrupted = false;
  bool ended_by_ctrl_c = false;
  // Each of its processes counts this as its own start.
  Time began = 0;
  std::vector<ResultPaths> results;
  // False if the result of some process is missing, which has been said.
  bool complete = true;
  // The journals of verdicts that went to a device.
  std::unique_ptr<TemporaryFiles> unwanted;
};

Launched Launch(const std::vector<std::string>& program, std::optional<Time> timeout);

// The library's options, and --timeout, whose value is returned.
std::shared_ptr<std::optional<Time>> AddLaunchOptions(CLI::App& command,
                                                      bool (*offered)(const OptionSpec&) = nullptr);
std::shared_ptr<std::optional<Time>> AddSeconds(CLI::App& command, const char* flag,
                                                const char* help);

}  // namespace replaycheck::tools
