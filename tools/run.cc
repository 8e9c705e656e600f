// `replaycheck run`: runs a program once, for its verdict.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "common/options/paths.h"
#include "common/report/text.h"
#include "common/verdict/analyser.h"
#include "tools/commands.h"
#include "tools/launch.h"

namespace replaycheck::tools {
namespace {

bool IsUnsafe(const std::string& verdict_path) {
  const absl::StatusOr<Verdict> verdict = JudgeJournal(JournalPath(verdict_path));
  if (!verdict.ok()) Refuse(verdict.status());
  return verdict.ok() && verdict->answer == Answer::kUnsafe;
}

int Run(const std::vector<std::string>& program, std::optional<Time> timeout, bool fail_on_unsafe) {
  if (program.empty()) {
    report::Complain("no program to run; usage: replaycheck [options] -- PROGRAM [ARGUMENT...]");
    return kExitUsage;
  }
  const Launched launched = Launch(program, timeout);
  return launched.status == 0 && fail_on_unsafe && std::ranges::any_of(launched.verdicts, IsUnsafe)
             ? kExitUnsafe
             : launched.status;
}

}  // namespace

void AddRun(CLI::App& app, const std::vector<std::string>& program, int& status) {
  CLI::App* command = app.add_subcommand("run", "Run a program once, and write its verdict");
  command->usage("replaycheck [run] [options] -- PROGRAM [ARGUMENT...]");
  const auto timeout = AddLaunchOptions(*command);
  const CLI::Option* fail_on =
      command->add_option("--fail-on", "Exit with 1 if the program succeeds and is unsafe")
          ->type_name("WHAT")
          ->check(CLI::IsMember({"unsafe"}));
  command->callback([&program, &status, fail_on, timeout] {
    status = Run(program, *timeout, fail_on->count() != 0);
  });
}

}  // namespace replaycheck::tools
