// Two runs launch other kernels, so application replay cannot match its passes.
#include <algorithm>
#include <iterator>

#include "common/rules/rule.h"

namespace replaycheck::rules::nondeterministic_launches {
namespace {

// A shape that some run launches more or less often than the first run does.
std::optional<LaunchShape> Differing(const std::vector<LaunchShapes>& runs) {
  for (const LaunchShapes& run : runs) {
    std::vector<LaunchShapes::value_type> differing;
    std::ranges::set_symmetric_difference(runs.front(), run, std::back_inserter(differing));
    if (!differing.empty()) return differing.front().first;
  }
  return std::nullopt;
}

void FindInCommand(const CommandEvidence& evidence, Detections& found) {
  const std::optional<LaunchShape> shape = Differing(evidence.runs);
  if (!shape) return;
  Party party{.role = Role::kLaunched, .kind = WorkKind::kKernel};
  for (const auto& [id, entry] : evidence.process.kernels) {
    if (entry.kernel.seen.symbol == shape->symbol) party.kernel = id;
  }
  const bool relaxed = evidence.command.Get("app-replay-mode") == "relaxed";
  const std::string where = shape->rank ? absl::StrCat(" on rank ", *shape->rank) : "";
  found.push_back(
      {.message = absl::StrCat("The launches of ", evidence.process.NameOf(party), where,
                               " differ between runs."),
       .confidence = Confidence::kConfirmed,
       .outcomes = Outcomes().Add(Mode::kApplication, relaxed ? Outcome::kOk : Outcome::kError),
       .parties = {party}});
}

}  // namespace

const Rule kRule = {
    .id = "nondeterministic-launches",
    .what = "The program launches other kernels, or with other sizes, from one run to the next.",
    .under_ncu = "Application replay cannot match the launches of its passes, and fails.",
    .evidence = "Found by `check --runs N`, which compares the selected launches of the runs.",
    .way_out =
        "Fix the program's seeds and tuning, filter that kernel out, or let "
        "--app-replay-mode relaxed drop it.",
    .find_in_command = FindInCommand,
};

}  // namespace replaycheck::rules::nondeterministic_launches
