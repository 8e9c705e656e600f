#include "common/verdict/check.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/ncu/corrections.h"
#include "common/ncu/replay.h"
#include "common/ncu/selector.h"
#include "common/verdict/analyser.h"

namespace replaycheck {
namespace {

using Launches =
    std::map<std::tuple<std::string, std::array<uint32_t, 3>, std::array<uint32_t, 3>>, uint64_t>;

// A run as one command sees it.
struct Judged {
  std::vector<Verdict> verdicts;
  Launches launches;
  uint64_t selected = 0;
  std::set<std::string> domains;
};

Outcome OutcomeOf(const Verdict& verdict, const CommandVerdict& command,
                  const ncu::Filter& filter) {
  const Outcome outcome = verdict.outcomes[filter.mode];
  const bool by_passes =
      filter.may_be_one_pass && outcome != verdict.outcomes[Mode::kKernelOnePass];
  return by_passes || !command.not_modelled.empty() ? Outcome::kUnknown : outcome;
}

void SetOutcome(Verdict& verdict, Outcome outcome) {
  verdict.command->outcome = outcome;
  verdict.answer = outcome == Outcome::kUnknown ? Answer::kInconclusive : Answer::kUnsafe;
  if (outcome == Outcome::kOk) verdict.answer = Answer::kSafe;
}

// The user's own command if it works, and otherwise the mode that does, with the user's options.
void Replan(Verdict& verdict, ncu::Command command) {
  const Mode own_mode = verdict.command->mode;
  if (verdict.answer == Answer::kSafe) {
    verdict.plan = {{.mode = own_mode, .argv = verdict.command->argv, .as_given = true}};
    return;
  }
  if (verdict.answer != Answer::kUnsafe) verdict.plan.clear();
  for (PlanStep& step : verdict.plan) {
    std::erase_if(command.options, [&](const ncu::Option& option) {
      const bool keeps_filter = step.mode < Mode::kRange && own_mode < Mode::kRange;
      return option.bearing == ncu::Bearing::kReplay ||
             (option.bearing == ncu::Bearing::kFilter && !keeps_filter);
    });
    const std::vector<std::string> words = command.OptionWords();
    step.argv.insert(step.argv.begin() + 1, words.begin(), words.end());
  }
}

std::vector<std::string> ArgvOf(const ncu::Command& command, const Verdict& verdict) {
  std::vector<std::string> argv = command.OptionWords();
  const std::vector<std::string>& program =
      command.program.empty() ? verdict.run.start.command : command.program;
  argv.insert(argv.begin(), "ncu");
  argv.insert(argv.end(), program.begin(), program.end());
  return argv;
}

absl::StatusOr<Judged> JudgeRun(const ncu::Command& command, const RecordedRun& run) {
  const absl::StatusOr<ncu::Filter> filter = ncu::Filter::From(command);
  if (!filter.ok()) return filter.status();
  const bool by_grid = command.Get("app-replay-match") != "name";
  const bool root_only = command.Get("target-processes") == "application-only";
  Judged judged;
  for (const std::string& path : run.journals) {
    ncu::Selector selector(*filter, [&](const std::string& symbol, const Action& action) {
      ++judged.launches[by_grid ? Launches::key_type(symbol, action.grid, action.block)
                                : Launches::key_type(symbol, {}, {})];
    });
    bool excluded = false;
    absl::StatusOr<Verdict> verdict =
        JudgeJournal(path, [&](const Event& event) -> std::optional<bool> {
          if (const auto* start = std::get_if<RunStarted>(&event))
            excluded = root_only && run.root && start->pid != *run.root;
          if (const auto* range = std::get_if<RangeOpened>(&event); range && !range->domain.empty())
            judged.domains.insert(range->domain);
          const bool selected = !excluded && selector.Apply(event);
          // In a range mode, the other modes are judged without the filter.
          return filter->mode >= Mode::kRange ? std::nullopt : std::optional(selected);
        });
    if (!verdict.ok())
      return absl::Status(verdict.status().code(),
                          "cannot read " + path + ": " + std::string(verdict.status().message()));
    CommandVerdict own{.argv = ArgvOf(command, *verdict),
                       .mode = filter->mode,
                       .selected = selector.selected(),
                       .not_modelled = filter->not_modelled};
    if (root_only && !run.root)
      own.not_modelled.emplace_back("--target-processes, for a saved run");
    if (verdict->run.start.awaits_window)
      own.not_modelled.emplace_back("the launches before the capture window");
    const bool filters =
        std::ranges::count(command.options, ncu::Bearing::kFilter, &ncu::Option::bearing) != 0;
    if (filter->mode == Mode::kGraph && filters && verdict->totals.graph_launches != 0)
      own.not_modelled.emplace_back("a filter on whole graphs");
    verdict->command = own;
    SetOutcome(*verdict, OutcomeOf(*verdict, own, *filter));
    // The plan starts the program as the user does, and not as this process was started.
    for (PlanStep& step : verdict->plan) {
      if (command.program.empty()) continue;
      step.argv.resize(step.argv.size() - verdict->run.start.command.size());
      step.argv.insert(step.argv.end(), command.program.begin(), command.program.end());
    }
    Replan(*verdict, command);
    judged.selected += own.selected;
    judged.verdicts.push_back(std::move(*verdict));
  }
  if (judged.selected != 0) {
    // Another process may have lost the very launches that are meant.
    std::erase_if(judged.verdicts, [](const Verdict& v) {
      return v.command->selected == 0 && v.run.ended && v.run.lost.empty();
    });
  } else if (!judged.verdicts.empty()) {
    judged.verdicts = {*std::ranges::max_element(
        judged.verdicts, {}, [](const Verdict& v) { return v.totals.launches; })};
  }
  return judged;
}

void AddMiss(Verdict& verdict, Miss miss, Outcome outcome) {
  verdict.findings.insert(
      verdict.findings.begin(),
      {.rule = Rule::kFilterMisses,
       .confidence = outcome == Outcome::kOk ? Confidence::kPossible : Confidence::kConfirmed,
       .outcomes = ncu::WhereSerialised(outcome),
       .miss = miss});
  verdict.outcomes.Add(ncu::WhereSerialised(outcome));
  if (outcome != Outcome::kOk) SetOutcome(verdict, outcome);
}

void Correct(const ncu::Command& command, const RecordedRun& run, Judged& judged) {
  Verdict& verdict = judged.verdicts.front();
  if (verdict.command->mode >= Mode::kRange || verdict.answer == Answer::kInconclusive) return;
  const bool nothing = judged.selected == 0;
  for (const auto& [miss, corrected] : ncu::Corrections(command, judged.domains)) {
    if (!nothing && miss != Miss::kOtherThread) continue;
    const absl::StatusOr<Judged> better = JudgeRun(corrected, run);
    if (!better.ok() || better->selected <= judged.selected) continue;
    AddMiss(verdict, miss, nothing ? Outcome::kEmpty : Outcome::kOk);
    verdict.plan = std::ranges::max_element(better->verdicts, {}, [](const Verdict& v) {
                     return v.command->outcome;
                   })->plan;
    for (PlanStep& step : verdict.plan) step.corrected = true;
    return;
  }
  if (!nothing) return;
  AddMiss(verdict, Miss::kUnknown, Outcome::kEmpty);
  verdict.plan.clear();
}

void AddDifference(const ncu::Command& command, const Launches& first, const Launches& other,
                   Verdict& verdict) {
  std::vector<Launches::value_type> differing;
  std::ranges::set_symmetric_difference(first, other, std::back_inserter(differing));
  const std::string& symbol = std::get<0>(differing.front().first);
  const bool relaxed = command.Get("app-replay-mode") == "relaxed";
  Finding finding{
      .rule = Rule::kNondeterministicLaunches,
      .confidence = Confidence::kConfirmed,
      .outcomes = Outcomes().Add(Mode::kApplication, relaxed ? Outcome::kOk : Outcome::kError),
      .parties = {{.role = Role::kLaunched, .kind = WorkKind::kKernel}}};
  for (const auto& [id, kernel] : verdict.kernels) {
    if (kernel.kernel.seen.symbol == symbol) finding.parties[0].kernel = id;
  }
  verdict.findings.insert(verdict.findings.begin(), finding);
  verdict.outcomes.Add(finding.outcomes);
  if (relaxed) return;
  if (verdict.command->mode == Mode::kApplication) SetOutcome(verdict, Outcome::kError);
  if (std::ranges::count(verdict.plan, Mode::kApplication, &PlanStep::mode) == 0) return;
  const ncu::Command kept =
      verdict.outcomes[Mode::kKernel] == Outcome::kOk
          ? command.Without("replay-mode")
          : command.With("replay-mode", "application").With("app-replay-mode", "relaxed");
  verdict.plan = {{.mode = kept.Has("replay-mode") ? Mode::kApplication : Mode::kKernel,
                   .argv = ArgvOf(kept, verdict)}};
}

}  // namespace

absl::StatusOr<std::vector<Verdict>> JudgeCommand(const ncu::Command& given,
                                                  const std::vector<RecordedRun>& runs) {
  const bool lacks_nvtx =
      !given.Has("nvtx") && (given.Has("nvtx-include") || given.Has("nvtx-exclude"));
  const ncu::Command command = lacks_nvtx ? given.With("nvtx") : given;
  absl::StatusOr<Judged> judged = JudgeRun(command, runs.front());
  if (!judged.ok()) return judged.status();
  if (judged->verdicts.empty()) return judged->verdicts;
  Correct(command, runs.front(), *judged);
  Verdict& first = judged->verdicts.front();
  for (size_t run = 1; run < runs.size(); ++run) {
    const absl::StatusOr<Judged> other = JudgeRun(command, runs[run]);
    if (!other.ok()) return other.status();
    if (other->launches == judged->launches) continue;
    AddDifference(command, judged->launches, other->launches, first);
    break;
  }
  if (lacks_nvtx) {
    AddMiss(first, Miss::kNoNvtxOption, Outcome::kError);
    first.command->argv = ArgvOf(given, first);
    for (PlanStep& step : first.plan) step.corrected = true;
  }
  return std::move(judged->verdicts);
}

}  // namespace replaycheck
