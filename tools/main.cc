// The replaycheck command.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/platform/child.h"
#include "common/platform/files.h"
#include "common/platform/process.h"
#include "common/platform/words.h"
#include "common/text/console.h"
#include "common/text/nearest.h"
#include "tools/commands/commands.h"
#include "tools/shared/injection.h"
#include "tools/shared/reference.h"
#include "tools/shared/sudden_ends.h"

namespace replaycheck::tools {
namespace {

// Moves the program and its arguments out of `words`. They start after "--", or at the first word
// that is neither an option of the subcommand nor an option's value.
std::vector<std::string> TakeProgram(const CLI::App& run, std::vector<std::string>& words) {
  auto at = words.begin() + 1;
  for (; at != words.end() && *at != "--" && at->starts_with('-'); ++at) {
    const CLI::Option* option = run.get_option_no_throw(*at);
    if (option != nullptr && option->get_items_expected_min() > 0 && at + 1 != words.end()) ++at;
  }
  std::vector<std::string> program(at != words.end() && *at == "--" ? at + 1 : at, words.end());
  words.erase(at, words.end());
  return program;
}

// Moves all but the subcommand's own options out of `words`.
std::vector<std::string> TakeOthers(const CLI::App& command, std::vector<std::string>& words) {
  std::vector<std::string> own = {words[0]};
  std::vector<std::string> others;
  auto at = words.begin() + 1;
  for (; at != words.end() && *at != "--"; ++at) {
    const CLI::Option* option =
        at->starts_with('-') ? command.get_option_no_throw(at->substr(0, at->find('='))) : nullptr;
    (option != nullptr ? own : others).push_back(*at);
    if (option != nullptr && option->get_items_expected_min() > 0 &&
        at->find('=') == std::string::npos && at + 1 != words.end())
      own.push_back(*++at);
  }
  others.insert(others.end(), at, words.end());
  words = own;
  return others;
}

// Each prints and ends the command, as --version does.
void AddPrinters(CLI::App& app) {
  const auto print = [](const std::string& text) {
    platform::Write(platform::Output::kStandard, text);
    throw CLI::Success();
  };
  const auto print_path = [print] {
    const absl::StatusOr<std::string> path = LibraryPath();
    if (!path.ok()) throw CLI::RuntimeError(Refuse(path.status()));
    print(*path + "\n");
  };
  app.add_flag_callback("--print-library-path", print_path,
                        "Print the path of the library, for CUDA_INJECTION64_PATH")
      ->trigger_on_parse();
  app.add_option_function<std::string>(
         "--print-completion",
         [&app, print](const std::string& shell) { print(Completion(app, shell)); },
         "Print a script that completes this command in a shell")
      ->check(CLI::IsMember({"bash", "zsh", "fish", "powershell"}))
      ->trigger_on_parse();
  app.add_flag_callback(
         "--print-manual", [&app, print] { print(Manual(app)); }, "Print the manual page, in roff")
      ->trigger_on_parse();
}

void AddExamples(CLI::App& app) {
  const std::map<std::string, std::string> examples = {
      {"run", "replaycheck -o run/ -- python train.py"},
      {"check", "replaycheck check ncu --set full -k gemm -c 3 ./app"},
      {"profile", "replaycheck profile --top 10 --set full -- python train.py"},
      {"capture", "replaycheck capture --top 5 -o capsules -- python train.py"},
      {"replay", "ncu --set full replaycheck replay capsules/*"},
      {"report", "replaycheck report run --format html > report.html"},
      {"kernels", "replaycheck kernels run --format csv"},
      {"start", "replaycheck start run"},
      {"stop", "replaycheck stop run"},
      {"injection-dir", "ncu --injection-path-64 \"$(replaycheck injection-dir)\" ./app"},
      {"doctor", "replaycheck doctor --log ncu.log"},
      {"explain", "replaycheck explain waits-for-later-work"}};
  for (const auto& [name, example] : examples) {
    CLI::App* command = app.get_subcommand(name);
    const std::string footer = command->get_footer();
    command->footer(absl::StrCat(footer, footer.empty() ? "" : "\n\n", "Example: ", example));
  }
}

// Such as "; did you mean profile?", for a word that is no program either. Otherwise it is empty.
std::string GuessAtCommand(const CLI::App& app, const std::string& word) {
  if (word != platform::BaseName(word) || word.starts_with('-') || platform::FindOnPath(word))
    return "";
  if (std::error_code error; std::filesystem::exists(word, error)) return "";
  std::vector<std::string> names;
  for (const CLI::App* command : ShownCommands(app)) names.push_back(command->get_name());
  return text::DidYouMean(word, names);
}

int Main(std::vector<std::string> words) {
  CLI::App app(
      "Finds what would hang or go wrong under Nsight Compute (ncu), from one ordinary run.",
      "replaycheck");
  app.set_version_flag("--version", "replaycheck " REPLAYCHECK_VERSION);
  app.footer("`run` can be left out: replaycheck [options] -- PROGRAM [ARGUMENT...]");
  app.require_subcommand(1);
  int status = kExitSafe;
  std::vector<std::string> program;
  AddRun(app, program, status);
  AddCheck(app, program, status);
  AddProfile(app, program, status);
  AddCapture(app, program, status);
  AddReplay(app, status);
  AddReport(app, status);
  AddKernels(app, status);
  AddWindow(app, status);
  AddInjectionDir(app, status);
  AddDoctor(app, status);
  AddSample(app, status);
  AddExplain(app, status);
  AddPrinters(app);
  AddExamples(app);

  if (words.empty()) {
    platform::Write(platform::Output::kError, app.help());
    return kExitUsage;
  }
  if (words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const bool names_command =
      !app.get_subcommands([&](CLI::App* command) { return command->check_name(words[0]); })
           .empty();
  if (const std::string guess = names_command ? "" : GuessAtCommand(app, words[0]);
      !guess.empty()) {
    text::Complain(absl::StrCat("there is no command or program ", words[0], guess));
    return kExitNotFound;
  }
  if (!names_command && app.get_option_no_throw(words[0].substr(0, words[0].find('='))) == nullptr)
    words.insert(words.begin(), "run");
  if (words[0] == "run" || words[0] == "check")
    program = TakeProgram(*app.get_subcommand(words[0]), words);
  if (words[0] == "profile" || words[0] == "capture")
    program = TakeOthers(*app.get_subcommand(words[0]), words);
  for (std::string& word : words) {
    if (word.starts_with("-o=")) word.replace(0, 2, "--output");
  }
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::RuntimeError& refusal) {
    return refusal.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    text::Complain(std::string(error.what()) + " (see replaycheck --help)");
    return kExitUsage;
  }
  return status;
}

}  // namespace
}  // namespace replaycheck::tools

int main(int argc, char** argv) {
  replaycheck::tools::ExplainSuddenEnds();
  try {
    return replaycheck::tools::Main(replaycheck::platform::Arguments(argc, argv));
  } catch (const replaycheck::tools::EndedByCtrlC&) {
    std::ignore = std::signal(SIGINT, SIG_DFL);
    std::ignore = std::raise(SIGINT);
    return 128 + SIGINT;
  } catch (const std::exception& failure) {
    replaycheck::text::Complain(failure.what());
    return replaycheck::tools::kExitUsage;
  }
}
