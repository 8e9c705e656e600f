#include "common/verdict/check.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/ncu/corrections.h"
#include "common/ncu/selector.h"
#include "common/verdict/analyser.h"
#include "common/verdict/costs.h"

namespace replaycheck {
namespace {

using Launches =
    std::map<std::tuple<std::string, std::array<uint32_t, 3>, std::array<uint32_t, 3>>, uint64_t>;

// A run as one command sees it.
struct Judged {
  ncu::Command command;
  std::vector<Verdict> verdicts;
  std::map<std::string, std::unique_ptr<platform::MappedFile>> files;
  Launches launches;
  uint64_t selected = 0;
  std::set<std::string> domains;

  bool Complete() const { return std::ranges::all_of(verdicts, &Verdict::Complete); }
};

void SetOutcome(Verdict& verdict, Outcome outcome) {
  verdict.command->outcome = outcome;
  verdict.answer = outcome == Outcome::kUnknown ? Answer::kInconclusive : Answer::kUnsafe;
  if (outcome == Outcome::kOk) verdict.answer = Answer::kSafe;
}

void SetCommand(Verdict& verdict, const ncu::Command& command, const ncu::Filter& filter,
                uint64_t selected, const RecordedRun& run) {
  CommandVerdict own{
      .mode = filter.mode, .selected = selected, .not_modelled = filter.not_modelled};
  if (command.Get("target-processes") == "application-only" && !run.root)
    own.not_modelled.emplace_back("--target-processes, for a saved run");
  if (verdict.run.start.awaits_window)
    own.not_modelled.emplace_back("the launches before the capture window");
  if (filter.mode == Mode::kGraph && command.Has(ncu::Bearing::kFilter) &&
      verdict.totals.graph_launches != 0)
    own.not_modelled.emplace_back("a filter on whole graphs");
  const Outcome outcome = verdict.outcomes[filter.mode];
  const bool by_passes =
      filter.may_be_one_pass && outcome != verdict.outcomes[Mode::kKernelOnePass];
  verdict.command = own;
  SetOutcome(verdict, by_passes || !own.not_modelled.empty() ? Outcome::kUnknown : outcome);
}

Verdict JudgeProcess(std::string_view journal, const ncu::Filter& filter, const RecordedRun& run,
                     Judged& judged) {
  const bool by_grid = judged.command.Get("app-replay-match") != "name";
  const bool root_only = judged.command.Get("target-processes") == "application-only";
  std::map<std::string, uint64_t> selected;
  ncu::Selector selector(filter, [&](const std::string& symbol, const Action& action) {
    ++selected[symbol];
    ++judged.launches[by_grid ? Launches::key_type(symbol, action.grid, action.block)
                              : Launches::key_type(symbol, {}, {})];
  });
  bool excluded = false;
  Analyser analyser([&](const Event& event) -> std::optional<bool> {
    if (const auto* start = std::get_if<RunStarted>(&event))
      excluded = root_only && run.root && start->pid != *run.root;
    if (const auto* range = std::get_if<RangeOpened>(&event); range && !range->domain.empty())
      judged.domains.insert(range->domain);
    const bool chosen = !excluded && selector.Apply(event);
    // In a range mode, the other modes are judged without the filter.
    return filter.mode >= Mode::kRange ? std::nullopt : std::optional(chosen);
  });
  analyser.Finish(journal);
  Verdict verdict = analyser.Judge();
  SetCommand(verdict, judged.command, filter, selector.selected(), run);
  if (filter.mode < Mode::kRange || !Fails(verdict.outcomes[filter.mode])) {
    // The model knows only whether some node of a graph is selected.
    for (auto& [id, kernel] : verdict.kernels)
      kernel.kernel.profiled = selected[kernel.kernel.seen.symbol];
  }
  return verdict;
}

absl::StatusOr<Judged> JudgeRun(const ncu::Command& command, const RecordedRun& run) {
  const absl::StatusOr<ncu::Filter> filter = ncu::Filter::From(command);
  if (!filter.ok()) return filter.status();
  Judged judged{.command = command};
  for (const std::string& path : run.journals) {
    auto file = OpenJournal(path);
    if (!file.ok()) return file.status();
    Verdict& verdict =
        judged.verdicts.emplace_back(JudgeProcess((*file)->bytes(), *filter, run, judged));
    verdict.journal = path;
    judged.files[path] = std::move(*file);
    judged.selected += verdict.command->selected;
  }
  if (judged.verdicts.empty()) return judged;
  const std::string busiest = std::ranges::max_element(judged.verdicts, {}, [](const Verdict& v) {
                                return v.totals.launches;
                              })->journal;
  // A process may have lost the very launches that are meant.
  std::erase_if(judged.verdicts, [&](const Verdict& v) {
    return v.command->selected == 0 && v.Complete() &&
           (judged.selected != 0 || v.journal != busiest);
  });
  if (command.program.empty()) judged.command.program = judged.verdicts.front().run.start.command;
  return judged;
}

Plan PlanFor(const Judged& judged, PlanRequest request) {
  std::vector<Process> processes;
  processes.reserve(judged.verdicts.size());
  for (const Verdict& verdict : judged.verdicts)
    processes.push_back(
        {.verdict = &verdict, .journal = judged.files.at(verdict.journal)->bytes()});
  request.command = judged.command;
  return MakePlan(processes, request);
}

// The first that selects more than the command does.
std::optional<ncu::Correction> FindCorrection(const Judged& judged,
                                              const ncu::Installed& installed) {
  std::vector<ncu::Correction> candidates = ncu::Corrections(judged.command, judged.domains);
  std::erase_if(candidates, [&](const ncu::Correction& candidate) {
    return (judged.selected != 0 && candidate.miss != Miss::kOtherThread) ||
           !ncu::Filter::From(candidate.command).ok() ||
           std::ranges::any_of(candidate.command.options, [&](const ncu::Option& option) {
             return !installed.Has(option.name) && !judged.command.Has(option.name);
           });
  });
  std::vector<uint64_t> selected(candidates.size());
  for (const auto& [path, file] : judged.files) {
    if (candidates.empty()) break;
    std::vector<ncu::Selector> selectors;
    selectors.reserve(candidates.size());
    for (const ncu::Correction& candidate : candidates)
      selectors.emplace_back(*ncu::Filter::From(candidate.command));
    journal::Reader().Finish(file->bytes(), [&](const Event& event) {
      for (ncu::Selector& selector : selectors) selector.Apply(event);
    });
    for (size_t i = 0; i < selectors.size(); ++i) selected[i] += selectors[i].selected();
  }
  const auto better =
      std::ranges::find_if(selected, [&](uint64_t n) { return n > judged.selected; });
  if (better == selected.end()) return std::nullopt;
  return candidates[better - selected.begin()];
}

// Where the filter selects too little, says so and gives the plan in place of the command's own.
std::optional<Plan> Correct(const PlanRequest& request, const RecordedRun& run, Judged& judged) {
  Verdict& verdict = judged.verdicts.front();
  if (verdict.command->mode >= Mode::kRange ||
      std::ranges::count(judged.verdicts, Answer::kInconclusive, &Verdict::answer) != 0)
    return std::nullopt;
  const bool nothing = judged.selected == 0;
  if (const std::optional<ncu::Correction> correction = FindCorrection(judged, request.installed)) {
    const absl::StatusOr<Judged> better = JudgeRun(correction->command, run);
    if (better.ok() && better->selected > judged.selected) {
      AddMiss(verdict, correction->miss, nothing ? Outcome::kEmpty : Outcome::kOk);
      // `profile` does not widen a filter that may be meant as it is.
      if (!nothing && request.guarded) return std::nullopt;
      Plan plan = PlanFor(*better, request);
      for (PlanStep& step : plan.steps) step.corrected = true;
      return plan;
    }
  }
  if (!nothing) return std::nullopt;
  AddMiss(verdict, Miss::kUnknown, Outcome::kEmpty);
  return Plan();
}

// Returns whether there is one.
bool AddDifference(const Launches& other, Judged& judged) {
  Verdict& verdict = judged.verdicts.front();
  std::vector<Launches::value_type> differing;
  std::ranges::set_symmetric_difference(judged.launches, other, std::back_inserter(differing));
  if (differing.empty()) return false;
  const std::string& symbol = std::get<0>(differing.front().first);
  const bool relaxed = judged.command.Get("app-replay-mode") == "relaxed";
  Finding finding{
      .rule = Rule::kNondeterministicLaunches,
      .confidence = Confidence::kConfirmed,
      .outcomes = Outcomes().Add(Mode::kApplication, relaxed ? Outcome::kOk : Outcome::kError),
      .parties = {{.role = Role::kLaunched, .kind = WorkKind::kKernel}}};
  for (const auto& [id, kernel] : verdict.kernels) {
    if (kernel.kernel.seen.symbol == symbol) finding.parties[0].kernel = id;
  }
  verdict.findings.insert(verdict.findings.begin(), finding);
  return true;
}

// Application replay still serves kernels that nothing else does, if it may drop what differs.
void FailApplicationReplay(Judged& judged, Plan& plan) {
  Verdict& verdict = judged.verdicts.front();
  const Outcomes outcomes = verdict.findings.front().outcomes;
  verdict.outcomes.Add(outcomes);
  if (outcomes == Outcomes()) return;
  if (verdict.command->mode == Mode::kApplication) SetOutcome(verdict, Outcome::kError);
  for (PlanStep& step : plan.steps) {
    if (step.mode != Mode::kApplication) continue;
    step.as_given = false;
    if (verdict.outcomes[Mode::kKernel] == Outcome::kOk) step.mode = Mode::kKernel;
    step.command = step.mode == Mode::kKernel ? step.command.Without("replay-mode")
                                              : step.command.With("app-replay-mode", "relaxed");
  }
}

}  // namespace

absl::StatusOr<std::vector<Verdict>> JudgeCommand(const PlanRequest& given,
                                                  const std::vector<RecordedRun>& runs) {
  const bool lacks_nvtx = !given.command.Has("nvtx") &&
                          (given.command.Has("nvtx-include") || given.command.Has("nvtx-exclude"));
  const ncu::Command command = lacks_nvtx ? given.command.With("nvtx") : given.command;
  absl::StatusOr<Judged> judged = JudgeRun(command, runs.front());
  if (!judged.ok()) return judged.status();
  if (judged->verdicts.empty()) return judged->verdicts;
  std::optional<Plan> plan = Correct(given, runs.front(), *judged);
  if (!plan) plan = PlanFor(*judged, given);
  Verdict& first = judged->verdicts.front();
  for (size_t run = 1; run < runs.size(); ++run) {
    const absl::StatusOr<Judged> other = JudgeRun(command, runs[run]);
    if (!other.ok()) return other.status();
    if (!judged->Complete() || !other->Complete() || other->verdicts.empty()) {
      first.outcomes.Add(Mode::kApplication, Outcome::kUnknown);
      if (first.command->mode != Mode::kApplication || first.answer != Answer::kSafe) continue;
      first.command->not_modelled.emplace_back("the launches of a run that was not recorded whole");
      SetOutcome(first, Outcome::kUnknown);
      plan->steps.clear();
    } else if (AddDifference(other->launches, *judged)) {
      FailApplicationReplay(*judged, *plan);
      break;
    }
  }
  if (lacks_nvtx) {
    AddMiss(first, Miss::kNoNvtxOption, Outcome::kError);
    for (PlanStep& step : plan->steps) step.corrected = true;
  }
  ncu::Command own = given.command;
  own.program = judged->command.program;
  for (Verdict& verdict : judged->verdicts) {
    verdict.command->given = own;
    verdict.plan = *plan;
    AddCosts(verdict, &own);
  }
  return std::move(judged->verdicts);
}

}  // namespace replaycheck
