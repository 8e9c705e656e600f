// `replaycheck replay`: runs the kernel of each capsule alone, and says how faithful it is.
#include "tools/replay/replay.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/capsule/answers.h"
#include "common/capsule/files.h"
#include "common/platform/child.h"
#include "common/platform/files.h"
#include "common/platform/names.h"
#include "common/platform/symbols.h"
#include "common/text/escape.h"
#include "common/text/phrases.h"
#include "tools/commands/commands.h"
#include "tools/shared/launch.h"
#include "tools/shared/replay_children.h"

namespace replaycheck::tools {
namespace {

constexpr int kExitUnfaithful = 1;
constexpr Time kDefaultReplayTimeout = 60 * kSecond;

struct ReplayCommand {
  std::vector<std::string> capsules;
  uint32_t repeat = 1;
  std::shared_ptr<std::optional<Time>> timeout;
  bool quiet = false;
  // Only a child has it: see ReplayInChildren.
  std::optional<std::string> statuses;
  // These two are for the first capsule.
  bool cut_waits = false;
  bool fence_addresses = false;

  Time Timeout() const { return timeout->value_or(kDefaultReplayTimeout); }

  // The options that another process needs to replay in the same way.
  std::vector<std::string> Words() const {
    std::vector<std::string> words = {"--repeat", std::to_string(repeat), "--timeout",
                                      std::to_string(static_cast<double>(Timeout()) / kSecond)};
    if (quiet) words.emplace_back("--quiet");
    if (fence_addresses) words.emplace_back(kFenceOption);
    return words;
  }
};

std::string InWords(const capsule::Likeness& likeness) {
  const std::string bytes = text::Count(likeness.differing_bytes, "byte", "bytes");
  switch (likeness.fidelity) {
    case capsule::Fidelity::kIdentical:
      return "identical";
    case capsule::Fidelity::kAsTwoReplays:
      return absl::StrCat("differs only as two replays do, in ", bytes);
    case capsule::Fidelity::kOthersWrote:
      return absl::StrCat("differs in what others wrote, in ", bytes);
    case capsule::Fidelity::kFlagsLeft:
      return absl::StrCat("differs in flags that others had taken back, in ", bytes);
    case capsule::Fidelity::kOtherInput:
      return absl::StrCat("computes with other data, as others reused a buffer; differs in ",
                          bytes);
    case capsule::Fidelity::kUnfaithful:
      break;
  }
  return absl::StrCat("unfaithful: it leaves ", bytes, " other than the real launch did, as at 0x",
                      absl::Hex(likeness.example));
}

std::vector<std::string> Remarks(const capsule::Manifest& manifest, const Replayed& replayed) {
  const auto time = [](Time length) {
    return text::GpuTime(static_cast<double>(length) / kMicrosecond);
  };
  std::vector<std::string> remarks = {absl::StrCat(
      text::ShortName(platform::Demangle(manifest.symbol)), " takes ", time(replayed.duration),
      " alone, and took ", time(manifest.duration), " in the program.")};
  if (replayed.waits_are_cut) {
    remarks.emplace_back(
        "No fixed answer frees it, so the branch of each wait loop is changed to leave after one "
        "round.");
  } else if (replayed.answer_bytes != 0) {
    remarks.push_back(absl::StrCat("It does not wait, as ",
                                   text::Count(replayed.answer_bytes, "byte", "bytes"),
                                   " that others wrote are in place from the start."));
  }
  if (std::ranges::any_of(manifest.regions, &capsule::Region::shared))
    remarks.emplace_back(
        "Local memory stands in for memory that other processes share, so no link to a peer is "
        "used.");
  if (replayed.gpu != manifest.gpu)
    remarks.push_back(
        absl::StrCat("It was saved on ", manifest.gpu, ", and this is ", replayed.gpu, "."));
  return remarks;
}

void PrintResult(const std::string& folder, const std::string& headline,
                 const std::vector<std::string>& remarks) {
  std::string lines = text::ForTerminal(folder + ": " + headline) + "\n";
  for (const std::string& remark : remarks) lines += "  " + text::ForTerminal(remark) + "\n";
  platform::Write(platform::Output::kStandard, lines);
}

// A stuck kernel ends only with its process, so this replaces the process. It returns only if it
// cannot do so.
void StartAgainWithCutWaits(const ReplayCommand& command) {
  std::vector<std::string> options = command.Words();
  options.emplace_back("--cut-waits");
  platform::ReplaceProcess(ReplayCommandLine(options, command.statuses, command.capsules));
}

// The exit status for a first capsule that did not run to its end.
int Fail(const absl::Status& status, const ReplayCommand& command) {
  const std::string& folder = command.capsules.front();
  const std::string why(status.message());
  if (absl::IsAlreadyExists(status)) return kExitAddressTaken;
  if (status == capsule::NoFixedAnswer() && !command.cut_waits) StartAgainWithCutWaits(command);
  // The driver's own exit could wait for a kernel that still runs.
  if (absl::IsDeadlineExceeded(status))
    std::_Exit(Refuse(absl::StrCat("cannot replay ", folder, ": ", why)));
  if (!absl::IsAborted(status)) return Refuse(absl::StrCat("cannot replay ", folder, ": ", why));
  PrintResult(folder, "unfaithful: " + why, {});
  std::_Exit(kExitUnfaithful);
}

// Goes on to the next capsule for as long as it can note the status of the one before.
int ReplayHere(ReplayCommand command) {
  while (true) {
    const std::string& folder = command.capsules.front();
    const absl::StatusOr<capsule::Manifest> manifest = capsule::ReadManifest(folder);
    if (!manifest.ok()) return Fail(manifest.status(), command);
    const absl::StatusOr<Replayed> replayed = Replay(folder, *manifest,
                                                     {.repeat = command.repeat,
                                                      .timeout = command.Timeout(),
                                                      .cut_waits = command.cut_waits,
                                                      .fence_addresses = command.fence_addresses});
    if (!replayed.ok()) return Fail(replayed.status(), command);
    const bool faithful = replayed->likeness.fidelity != capsule::Fidelity::kUnfaithful;
    if (!faithful || !command.quiet)
      PrintResult(folder, InWords(replayed->likeness), Remarks(*manifest, *replayed));
    const int status = faithful ? 0 : kExitUnfaithful;
    if (command.capsules.size() == 1 || !NoteStatus(command.statuses.value_or(""), status))
      return status;
    command.capsules.erase(command.capsules.begin());
    command.cut_waits = command.fence_addresses = false;
  }
}

int ReplayAll(const ReplayCommand& command) {
  if (platform::kWindows) return Refuse("Windows has no capsules");
  if (command.statuses) return ReplayHere(command);
  // A debugger does not follow children.
  if (command.capsules.size() == 1) {
    if (const int status = ReplayHere(command); status != kExitAddressTaken) return status;
  }
  const std::optional<std::vector<int>> statuses =
      ReplayInChildren(command.capsules, command.Words());
  if (!statuses) throw EndedByCtrlC();
  return std::ranges::max(*statuses);
}

}  // namespace

void AddReplay(CLI::App& app, int& status) {
  CLI::App* command =
      app.add_subcommand("replay", "Run the kernels of capsules alone, and verify them");
  const auto options = std::make_shared<ReplayCommand>();
  command->add_option("capsules", options->capsules, "Folders that `capture` has written")
      ->type_name("CAPSULE")
      ->required();
  command
      ->add_option("--repeat", options->repeat, "Launch each N times, and give the median duration")
      ->type_name("N")
      ->check(CLI::Range(1, 1000000).description(""));
  options->timeout =
      AddSeconds(*command, "--timeout", "Give up a launch after this long. Default: 60");
  command->add_flag("-q,--quiet", options->quiet, "Say nothing of a faithful capsule");
  command->add_option("--statuses", options->statuses)->group("");
  command->add_flag("--cut-waits", options->cut_waits)->group("");
  command->add_flag(kFenceOption, options->fence_addresses)->group("");
  command->footer(
      "Exit status: 0 if all are faithful, 1 if one is not, 2 if one cannot be replayed.");
  command->callback([&status, options] { status = ReplayAll(*options); });
}

}  // namespace replaycheck::tools
