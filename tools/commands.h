// The subcommands. Each adds itself to the parser, and sets the exit status when it has run.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace replaycheck::tools {

inline constexpr int kExitSafe = 0;
inline constexpr int kExitUnsafe = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitInconclusive = 3;

// `program` is what follows the options; the parser never sees it.
void AddRun(CLI::App& app, const std::vector<std::string>& program, int& status);
void AddReport(CLI::App& app, int& status);
void AddWindow(CLI::App& app, int& status);
void AddExplain(CLI::App& app, int& status);

}  // namespace replaycheck::tools
