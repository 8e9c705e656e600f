// The subcommands. Each adds itself to the parser, and sets the exit status when it has run.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "common/report/json.h"
#include "common/report/text.h"
#include "common/verdict/verdict.h"

namespace replaycheck::tools {

inline constexpr int kExitSafe = 0;
inline constexpr int kExitUnsafe = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitInconclusive = 3;

inline constexpr const char* kStatusHelp =
    "Exit status: 0 safe, 1 unsafe, 2 wrong usage or unreadable input, 3 inconclusive.";

// Says what is wrong, and returns the exit status for it.
inline int Refuse(const std::string& message) {
  report::Complain(message);
  return kExitUsage;
}
inline int Refuse(const absl::Status& status) { return Refuse(std::string(status.message())); }

struct Policy;
struct Results;
// Prints them, and returns the exit status that they make.
int Show(Results& results, const std::string& format, Policy& policy);
// Replaces a verdict's file, or says why it cannot.
void Rewrite(const std::string& path, const report::Document& document);

// `program` is what follows the options; the parser never sees it.
void AddRun(CLI::App& app, const std::vector<std::string>& program, int& status);
void AddCheck(CLI::App& app, const std::vector<std::string>& words, int& status);
void AddProfile(CLI::App& app, const std::vector<std::string>& words, int& status);
void AddInjectionDir(CLI::App& app, int& status);
void AddKernels(CLI::App& app, int& status);
void AddReport(CLI::App& app, int& status);
void AddWindow(CLI::App& app, int& status);
void AddDoctor(CLI::App& app, int& status);
void AddSample(CLI::App& app, int& status);
void AddExplain(CLI::App& app, int& status);

}  // namespace replaycheck::tools
