// Each journal is analysed again, with a selector that tells the model which launches the command
// would profile. If it selects too little, nearby commands are tried to find out why. The plan is
// made before the command's own faults are added, so that it can offer the mended command.
#include "common/analysis/check.h"

#include <algorithm>
#include <map>

#include "common/analysis/analyser.h"
#include "common/analysis/assess.h"
#include "common/analysis/costs.h"
#include "common/analysis/to_verdict.h"
#include "common/journal/open.h"
#include "common/ncu/corrections.h"
#include "common/ncu/legality.h"
#include "common/ncu/prefix.h"
#include "common/ncu/selector.h"
#include "common/options/job.h"
#include "common/options/ranges.h"
#include "common/plan/nvtx_ranges.h"

namespace replaycheck {
namespace {

using rules::Assessment;
using rules::LaunchShapes;

// A run as one command sees it.
struct Judged {
  ncu::Command command;
  std::vector<Assessment> processes;
  std::optional<Assessment> failed_bystander;
  std::map<std::string, std::unique_ptr<platform::MappedFile>> files;
  LaunchShapes launches;
  uint64_t selected = 0;
  std::set<std::string> domains;
  // An included NVTX range was open at some time, in a process that launches graphs.
  bool range_without_launch = false;

  bool Complete() const { return std::ranges::all_of(processes, &Assessment::Complete); }
};

// The NVTX ranges take the place of the program's markers, and so of what was found about those.
void JudgeNvtxRanges(std::string_view journal, const ncu::Command& command, Assessment& process,
                     rules::CommandAssessment& own) {
  const std::optional<std::string> doubt =
      DoubtOfNvtxRanges({.assessment = &process, .journal = journal}, command);
  if (doubt) own.not_modelled.push_back(*doubt);
  const Outcome if_sure = own.selected == 0 ? Outcome::kEmpty : Outcome::kOk;
  const Outcome outcome = doubt ? Outcome::kUnknown : if_sure;
  std::erase_if(process.detections,
                [](const rules::Detection& detection) { return detection.rule->routine; });
  process.outcomes.Replace(Mode::kAppRange, outcome);
  for (auto& [id, kernel] : process.kernels) kernel.outcomes.Replace(Mode::kAppRange, outcome);
}

void SetCommand(std::string_view journal, const ncu::Command& command, const ncu::Filter& filter,
                uint64_t selected, const RecordedRun& run, Assessment& process) {
  rules::CommandAssessment own{
      .mode = filter.mode, .selected = selected, .not_modelled = filter.not_modelled};
  if (filter.RangesByNvtx()) JudgeNvtxRanges(journal, command, process, own);
  const auto inserts_ranges = [](const std::string& word) {
    return word.starts_with(std::string(kRangesVariable) + "=");
  };
  if (std::ranges::any_of(command.prefix, inserts_ranges))
    own.not_modelled.emplace_back("the ranges that replaycheck inserts");
  if (command.Get("target-processes") == "application-only" && !run.root)
    own.not_modelled.emplace_back("--target-processes, for a saved run");
  if (process.run.start.awaits_window)
    own.not_modelled.emplace_back("the launches before the capture window");
  if (filter.mode == Mode::kGraph && command.Has(ncu::OptionEffect::kFilter) &&
      process.totals.graph_launches != 0)
    own.not_modelled.emplace_back("a filter on whole graphs");
  const Outcome outcome = process.outcomes[filter.mode];
  const bool depends_on_passes = filter.may_be_one_pass && outcome != Outcome::kOk &&
                                 outcome != process.outcomes[Mode::kKernelOnePass];
  own.outcome = depends_on_passes || !own.not_modelled.empty() ? Outcome::kUnknown : outcome;
  process.command = own;
}

Assessment JudgeProcess(std::string_view journal, const ncu::Filter& filter, const RecordedRun& run,
                        Judged& judged) {
  const bool by_grid = judged.command.Get("app-replay-match") != "name";
  const bool root_only = judged.command.Get("target-processes") == "application-only";
  std::map<std::string, uint64_t> selected;
  std::optional<uint32_t> rank;
  ncu::Selector selector(filter, [&](const std::string& symbol, const Action& action) {
    ++selected[symbol];
    rules::LaunchShape shape{.symbol = symbol, .rank = rank};
    if (by_grid) {
      shape.grid = action.grid;
      shape.block = action.block;
    }
    ++judged.launches[shape];
  });
  bool excluded = false;
  bool range_seen = false;
  Analyser analyser([&](const Event& event) -> std::optional<bool> {
    if (const auto* start = std::get_if<RunStarted>(&event))
      excluded = root_only && run.root && start->pid != *run.root;
    if (const auto* job = std::get_if<JobSeen>(&event)) {
      rank = job->rank;
      excluded = excluded || job->rank != ncu::OnlyRank(judged.command).value_or(job->rank);
    }
    if (const auto* range = std::get_if<RangeOpened>(&event); range && !range->domain.empty())
      judged.domains.insert(range->domain);
    const bool chosen = !excluded && selector.Apply(event);
    if (std::holds_alternative<RangeOpened>(event))
      range_seen = range_seen || selector.AnyIncluded();
    // In a range mode, the other modes are judged without the filter.
    return filter.mode >= Mode::kRange ? std::nullopt : std::optional(chosen);
  });
  analyser.Finish(journal);
  Assessment process = analyser.Assess();
  const bool filters_only_by_range =
      !filter.kernel && !ncu::CountsLaunches(judged.command) && filter.from_start;
  if (range_seen && filters_only_by_range && process.totals.graph_launches != 0)
    judged.range_without_launch = true;
  SetCommand(journal, judged.command, filter, selector.selected(), run, process);
  if (filter.mode < Mode::kRange || !Fails(process.outcomes[filter.mode])) {
    // The model knows only whether some node of a graph is selected.
    for (auto& [id, kernel] : process.kernels)
      kernel.kernel.profiled = selected[kernel.kernel.seen.symbol];
  }
  return process;
}

bool HasFailed(const Assessment& process) {
  return std::ranges::count(process.gaps, GapReason::kProgramFailed, &Gap::reason) != 0;
}

// Drops the processes in which the command selects nothing. A failure among them stays known.
void DropBystanders(Judged& judged) {
  const std::string busiest =
      std::ranges::max_element(judged.processes, {}, [](const Assessment& process) {
        return process.totals.launches;
      })->journal;
  for (Assessment& process : std::exchange(judged.processes, {})) {
    // A process may have lost the very launches that are meant.
    if (process.command->selected != 0 || !process.Complete() ||
        (judged.selected == 0 && process.journal == busiest)) {
      judged.processes.push_back(std::move(process));
    } else if (HasFailed(process)) {
      judged.failed_bystander = std::move(process);
    }
  }
  if (std::ranges::any_of(judged.processes, HasFailed)) judged.failed_bystander.reset();
}

absl::StatusOr<Judged> JudgeRun(const ncu::Command& command, const RecordedRun& run) {
  const absl::StatusOr<ncu::Filter> filter = ncu::Filter::From(command);
  if (!filter.ok()) return filter.status();
  Judged judged{.command = command};
  for (const std::string& path : run.journals) {
    auto file = journal::Open(path);
    if (!file.ok()) return file.status();
    Assessment& process =
        judged.processes.emplace_back(JudgeProcess((*file)->bytes(), *filter, run, judged));
    process.journal = path;
    judged.files[path] = std::move(*file);
    judged.selected += process.command->selected;
  }
  if (judged.processes.empty()) return judged;
  DropBystanders(judged);
  const model::Run& first = judged.processes.front().run;
  if (command.program.empty())
    judged.command.program = CommandToRepeat(first.start, first.job.has_value());
  return judged;
}

Plan PlanFor(const Judged& judged, PlanRequest request) {
  std::vector<Process> inputs;
  inputs.reserve(judged.processes.size());
  for (const Assessment& process : judged.processes)
    inputs.push_back(
        {.assessment = &process, .journal = judged.files.at(process.journal)->bytes()});
  request.command = judged.command;
  return MakePlan(inputs, request);
}

// The first that selects more than the command does.
std::optional<ncu::Correction> FindCorrection(const Judged& judged,
                                              const ncu::Installed& installed) {
  std::vector<ncu::Correction> candidates = ncu::Corrections(judged.command, judged.domains);
  std::erase_if(candidates, [&](const ncu::Correction& candidate) {
    return (judged.selected != 0 && candidate.miss != ncu::FilterMistake::kOtherThread) ||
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

// Notes in the evidence why the filter selects too little, if it does. Returns the plan to offer in
// place of the command's own.
std::optional<Plan> Correct(const PlanRequest& request, const RecordedRun& run,
                            const Judged& judged, rules::CommandEvidence& evidence) {
  const ncu::Filter filter = *ncu::Filter::From(judged.command);
  if ((filter.mode >= Mode::kRange && !filter.RangesByNvtx()) ||
      std::ranges::count(judged.processes, Answer::kInconclusive, &Assessment::answer) != 0)
    return std::nullopt;
  evidence.selects_nothing = judged.selected == 0;
  if (evidence.selects_nothing && judged.range_without_launch)
    evidence.miss = ncu::FilterMistake::kRangeWithoutLaunch;
  if (const std::optional<ncu::Correction> correction = FindCorrection(judged, request.installed)) {
    const absl::StatusOr<Judged> better = JudgeRun(correction->command, run);
    if (better.ok() && better->selected > judged.selected) {
      evidence.miss = correction->miss;
      // `profile` does not widen a filter that may be meant as it is.
      if (!evidence.selects_nothing && request.guarded) return std::nullopt;
      Plan plan = PlanFor(*better, request);
      for (PlanStep& step : plan.steps) step.corrected = true;
      return plan;
    }
  }
  return evidence.selects_nothing ? std::optional(Plan()) : std::nullopt;
}

// Application replay needs the same launches in every run, which a broken recording cannot show.
void DoubtApplicationReplay(const rules::CommandEvidence& evidence, Assessment& first, Plan& plan) {
  first.outcomes.Add(Mode::kApplication, Outcome::kUnknown);
  if (first.command->mode != Mode::kApplication || first.answer() != Answer::kSafe ||
      evidence.selects_nothing)
    return;
  first.command->not_modelled.emplace_back("the launches of a run that was not recorded whole");
  first.command->outcome = Outcome::kUnknown;
  plan.steps.clear();
}

bool BreaksOnlyApplicationReplay(const rules::Detection& detection) {
  return Fails(detection.outcomes[Mode::kApplication]) && !Fails(detection.outcomes[Mode::kKernel]);
}

// Application replay still serves kernels that nothing else does, if it may drop what differs.
void AvoidApplicationReplay(bool kernel_replay_works, Plan& plan) {
  for (PlanStep& step : plan.steps) {
    if (step.mode != Mode::kApplication) continue;
    step.as_given = false;
    if (kernel_replay_works) step.mode = Mode::kKernel;
    step.command = kernel_replay_works ? ncu::WithoutRefused(step.command.Without("replay-mode"))
                                       : step.command.With("app-replay-mode", "relaxed");
  }
}

}  // namespace

std::vector<Verdict> CheckedCommand::Verdicts() const {
  std::vector<Verdict> verdicts;
  verdicts.reserve(processes.size());
  for (const Assessment& process : processes) verdicts.push_back(VerdictOf(process, plan));
  if (failed_bystander) verdicts.push_back(VerdictOf(*failed_bystander, Plan()));
  return verdicts;
}

absl::StatusOr<CheckedCommand> CheckCommand(const PlanRequest& given,
                                            const std::vector<RecordedRun>& runs) {
  const bool lacks_nvtx = given.command.LacksNvtxOption();
  ncu::Command command = given.command.WithNvtxIfLacking();
  if (!given.installed.follows_children() && !command.Has("target-processes"))
    command = command.With("target-processes", "application-only");
  absl::StatusOr<Judged> judged = JudgeRun(command, runs.front());
  if (!judged.ok()) return judged.status();
  if (judged->processes.empty()) return CheckedCommand();
  Assessment& first = judged->processes.front();
  rules::CommandEvidence evidence{
      .process = first, .command = given.command, .runs = {judged->launches}};
  std::optional<Plan> corrected = Correct(given, runs.front(), *judged, evidence);
  Plan plan = corrected ? std::move(*corrected) : PlanFor(*judged, given);
  for (size_t run = 1; run < runs.size() && evidence.runs.back() == judged->launches; ++run) {
    const absl::StatusOr<Judged> other = JudgeRun(command, runs[run]);
    if (!other.ok()) return other.status();
    if (judged->Complete() && other->Complete() && !other->processes.empty()) {
      evidence.runs.push_back(other->launches);
    } else {
      DoubtApplicationReplay(evidence, first, plan);
    }
  }
  const bool kernel_replay_works = first.outcomes[Mode::kKernel] == Outcome::kOk;
  if (std::ranges::any_of(AssessCommand(evidence, first), BreaksOnlyApplicationReplay))
    AvoidApplicationReplay(kernel_replay_works, plan);
  for (PlanStep& step : plan.steps) step.corrected = step.corrected || lacks_nvtx;

  if (command.RunsNoProgram()) plan = Plan();

  ncu::Command own = given.command;
  own.program = judged->command.program;
  for (Assessment& process : judged->processes) {
    process.command->given = own;
    process.command->asked = given.installed.known();
    AddCosts(process, &own);
  }
  if (judged->failed_bystander) judged->failed_bystander->command->given = own;
  return CheckedCommand{.processes = std::move(judged->processes),
                        .failed_bystander = std::move(judged->failed_bystander),
                        .plan = std::move(plan)};
}

}  // namespace replaycheck
