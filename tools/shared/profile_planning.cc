#include "tools/shared/profile_planning.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "common/analysis/hot_kernels.h"
#include "common/analysis/to_verdict.h"
#include "common/journal/open.h"
#include "common/options/job.h"
#include "common/plan/estimate.h"
#include "common/plan/recommendation.h"
#include "common/plan/typical_launches.h"
#include "common/platform/names.h"
#include "common/report/sentences.h"
#include "common/report/short_names.h"
#include "common/report/text.h"
#include "common/rules/rule.h"
#include "common/text/console.h"
#include "common/text/escape.h"
#include "common/text/phrases.h"
#include "tools/shared/checked_run.h"
#include "tools/shared/ncu_command.h"

namespace replaycheck::tools {
namespace {

void Say(const std::string& sentence) {
  platform::Write(platform::Output::kError,
                  text::Style::Of(platform::Output::kError)
                      .Paragraph("replaycheck: " + text::ForTerminal(sentence)));
}

std::optional<ProfilePlan> NothingToProfile(const std::string& why) {
  text::Complain("there is nothing to profile, as " + why);
  return std::nullopt;
}

// The command for all launches of those kernels. If it is safe, then so are some of them.
ncu::Command ForKernels(const ncu::Command& given, const HotKernels& hot) {
  ncu::Command command = given.Without(ncu::OptionEffect::kFilter);
  if (given.WithNvtxIfLacking().Has("nvtx")) command = command.With("nvtx");
  if (given.Has("disable-profiler-start-stop"))
    command = command.With("disable-profiler-start-stop");
  ncu::Symbols symbols;
  for (const auto& [symbol, share] : hot.shares) symbols.insert(symbol);
  return ncu::WithKernelNames(command, symbols, hot.all);
}

void LeaveOutInsertedMarkers(Plan& plan) {
  for (const PlanStep& step : plan.steps) {
    if (!step.needs_markers) continue;
    text::Complain(
        absl::StrCat("on Windows, replaycheck cannot insert profiler markers; put "
                     "cudaProfilerStart() and cudaProfilerStop(), or an NVTX range, around ",
                     text::ListKernels(step.covers)));
    plan.uncovered.insert(step.covers.begin(), step.covers.end());
  }
  std::erase_if(plan.steps, [](const PlanStep& step) { return step.needs_markers; });
}

bool WinsRaceByLuck(const rules::Assessment& process) {
  return std::ranges::any_of(process.detections, [](const rules::Detection& found) {
    return found.rule == &rules::unordered_access::kRule &&
           found.outcomes[Mode::kKernel] == Outcome::kWrong;
  });
}

// Saving a capsule delays the program, which then loses such a race as it would under plain ncu.
void KeepRacingProgramInPlace(const CheckedCommand& checked, ncu::Symbols& for_capsules) {
  if (std::ranges::none_of(checked.processes, WinsRaceByLuck)) return;
  const auto has_step = [&](const std::string& symbol) {
    return !checked.plan.uncovered.contains(symbol);
  };
  if (std::erase_if(for_capsules, has_step) != 0)
    Say("no command is replaced by capsules, as saving them could change the outcome of a race in "
        "the program; --capsules always overrides that");
}

// The capsules are those of one process: the first of those that launch most of their kernels.
absl::Status PlanCapsules(const ncu::Command& given, CapsuleUse use, RunOutline run,
                          CheckedCommand& checked) {
  ncu::Symbols wanted = KernelsForCapsules(checked.plan, given, checked.processes.front(), use);
  if (use == CapsuleUse::kAuto) KeepRacingProgramInPlace(checked, wanted);
  if (wanted.empty()) return absl::OkStatus();
  const rules::Assessment& process =
      *std::ranges::max_element(checked.processes, {}, [&](const rules::Assessment& candidate) {
        return std::ranges::count_if(candidate.kernels, [&](const auto& entry) {
          return wanted.contains(entry.second.kernel.seen.symbol);
        });
      });
  const auto file = journal::Open(process.journal);
  if (!file.ok()) return file.status();
  const std::string_view journal = (*file)->bytes();
  SteadyLaunches steady(*ncu::Filter::From(given), FindAutotuning(journal));
  run.launches_before = process.run.opened.value_or(WindowEdge()).launches_before;
  UseCapsules(TypicalLaunches(journal, wanted, steady), given, process, run, checked.plan);
  ncu::Symbols in_place;
  for (const PlanStep& step : checked.plan.steps) {
    if (!step.from_capsules) in_place.insert(step.covers.begin(), step.covers.end());
  }
  if (use == CapsuleUse::kAlways && !in_place.empty())
    Say(absl::StrCat("there will be no capsule of ", text::ListKernels(in_place),
                     checked.processes.size() > 1
                         ? ", as all capsules come from one process, and none launches them all"
                         : ", as not all of them have a typical launch"));
  return absl::OkStatus();
}

RunOutline OutlineOf(const CheckedCommand& checked) {
  // A step with no wrapper puts the whole job under ncu.
  const bool whole_job = checked.processes.front().run.job &&
                         !std::ranges::all_of(checked.plan.steps, &PlanStep::one_rank);
  RunOutline run{.several_processes = checked.processes.size() > 1 || whole_job};
  for (const rules::Assessment& process : checked.processes) {
    for (const auto& [id, entry] : process.kernels) run.kernels.insert(entry.kernel.seen.symbol);
  }
  return run;
}

AskedKernels AskedOf(const CheckedCommand& checked) {
  ncu::Symbols symbols = checked.plan.uncovered;
  for (const PlanStep& step : checked.plan.steps)
    symbols.insert(step.covers.begin(), step.covers.end());
  std::vector<verdict::Kernel> kernels;
  double total = 0;
  for (const Verdict& verdict : checked.Verdicts())
    kernels.insert(kernels.end(), verdict.kernels.begin(), verdict.kernels.end());
  for (const verdict::Kernel& kernel : kernels) total += kernel.gpu_time_us;
  std::map<std::string, std::string> names = report::ShortNames(kernels);
  AskedKernels asked;
  for (const std::string& symbol : symbols) asked[symbol].short_name = names[symbol];
  for (const verdict::Kernel& kernel : kernels) {
    if (symbols.contains(kernel.symbol) && total != 0)
      asked[kernel.symbol].share += kernel.gpu_time_us / total;
  }
  for (const rules::Assessment& process : checked.processes) {
    for (const auto& [id, entry] : process.kernels) {
      const auto kernel = asked.find(entry.kernel.seen.symbol);
      if (kernel == asked.end() || entry.kernel.seen.waits) continue;
      kernel->second.median = std::max(kernel->second.median, entry.usage.profiled.median);
      kernel->second.longest = std::max(kernel->second.longest, entry.usage.all.longest);
    }
  }
  return asked;
}

// Why the plan is not simply the user's command.
void Explain(const rules::Assessment& process, const Plan& plan) {
  const Verdict verdict = VerdictOf(process, plan);
  if (plan.steps.empty()) {
    platform::Write(platform::Output::kError,
                    report::Summary(verdict, "", text::Style::Of(platform::Output::kError)));
    return;
  }
  const Mode mode = process.command->mode;
  const auto hazard = std::ranges::find_if(process.detections, [&](const rules::Detection& found) {
    return found.outcomes[mode] != Outcome::kOk;
  });
  if (hazard != process.detections.end() && process.answer() == Answer::kUnsafe)
    Say("the plan works around what would break ncu: " + hazard->message);
  for (const std::string& limit : report::Limits(verdict)) Say(limit);
}

void WarnOfOtherStart(const Plan& plan, const ncu::Command& given, Os os) {
  const auto step = std::ranges::find_if(plan.steps, &PlanStep::one_rank);
  if (step == plan.steps.end() || given.program.empty()) return;
  if (StartsJob(given.prefix) || step->job->launcher.front() == given.program.front()) return;
  Say(absl::StrCat("to single out a rank, the plan starts the job with `",
                   text::ForShell(step->job->launcher, os), "`. It does not run ", given.program[0],
                   ", so what that sets up is missing."));
}

std::string WhyNoneIsHot(const CheckedCommand& checked) {
  if (checked.processes.empty()) return "no kernel was seen";
  const rules::Assessment& process = checked.processes.front();
  if (process.run.start.awaits_window && !process.run.opened) return "the window never opened";
  for (const rules::Detection& found : process.detections) {
    if (found.rule->id == "filter-misses") return "the filter selects no launch. " + found.message;
  }
  return process.run.start.source == Source::kCupti
             ? "no selected launch was timed"
             : "no launch was timed; --top needs --source cupti";
}

void OfferTop(const rules::Assessment& process, const Plan& plan) {
  const double seconds = SecondsFor(plan, process);
  if (seconds <= kLongProfile) return;
  const std::optional<Recommendation> quicker = Recommend(plan, process);
  if (!quicker || std::ranges::count(quicker->argv, "--top") == 0) return;
  Say("profiling every launch will take about " + text::Duration(seconds) + ". Ctrl-C ends it.");
  Say(quicker->description + " instead with:");
  platform::Write(
      platform::Output::kError,
      "    " + text::ForTerminal(text::ForShell(quicker->argv, process.run.start.os)) + "\n");
}

}  // namespace

absl::Status CheckSelection(const Selection& selection, const ncu::Command& command) {
  const Mode mode = ncu::Filter::From(command)->mode;
  if (selection.top && SumsKernels(mode))
    return absl::InvalidArgumentError(
        "--top chooses single launches, so it cannot go with a range mode or with whole graphs");
  if (selection.capsules == CapsuleUse::kAlways && SumsKernels(mode))
    return absl::InvalidArgumentError(
        "a capsule is one launch, so it cannot go with a range mode or with whole graphs");
  if (selection.capsules == CapsuleUse::kAlways && platform::kWindows)
    return absl::InvalidArgumentError("Windows has no capsules");
  if (selection.rank && platform::kWindows)
    return absl::InvalidArgumentError("Windows has no --rank");
  return absl::OkStatus();
}

absl::StatusOr<std::optional<ProfilePlan>> PlanProfile(PlanRequest request, RecordedRun run,
                                                       const Selection& selection) {
  if ((selection.rank || selection.top) && !platform::kWindows) {
    const absl::StatusOr<bool> is_job = KeepOneRank(selection.rank, run);
    if (!is_job.ok()) return is_job.status();
    request.one_rank = *is_job;
  }
  if (run.journals.size() > 1 && request.command.program.empty())
    return absl::InvalidArgumentError(
        "the saved run has several processes; give the program that starts them after --");

  const ncu::Command given = request.command.WithNvtxIfLacking();
  absl::StatusOr<HotKernels> hot = HotKernels();
  if (selection.top) {
    hot = FindHotKernels(run.journals, *ncu::Filter::From(request.command), *selection.top);
    if (!hot.ok()) return hot.status();
    if (hot->shares.empty()) {
      const absl::StatusOr<CheckedCommand> as_given = CheckCommand(request, {run});
      if (!as_given.ok()) return as_given.status();
      return NothingToProfile(WhyNoneIsHot(*as_given));
    }
    if (hot->processes > 1)
      Say(absl::StrCat(hot->processes,
                       " processes launch kernels. The kernels and their shares are those of the "
                       "one with the most GPU time."));
    if (hot->autotuned) Say("the trials of an autotuner are left out");
    request.command = ForKernels(request.command, *hot);
    request.marks_launches = request.guarded;
  }
  absl::StatusOr<CheckedCommand> checked = CheckCommand(request, {run});
  if (!checked.ok()) return checked.status();
  if (checked->processes.empty()) return NothingToProfile("no kernel was seen");
  for (const rules::Assessment& process : checked->processes) {
    if (process.run.start.inside_ncu)
      return absl::InvalidArgumentError(
          process.journal + " was recorded inside ncu, and shows too little for a plan");
  }
  AddNcuFailures(request, checked->processes);
  Plan& plan = checked->plan;
  RunOutline outline = OutlineOf(*checked);
  outline.launches_before = hot->launches_before;
  if (selection.top) NarrowTo(hot->launches, outline, request.guarded, plan);
  DropRefusedSteps(request, plan);
  if (!request.guarded) LeaveOutInsertedMarkers(plan);
  const CapsuleUse use = platform::kWindows ? CapsuleUse::kNever : selection.capsules;
  if (absl::Status status = PlanCapsules(given, use, outline, *checked); !status.ok())
    return status;

  AskedKernels asked = AskedOf(*checked);
  for (const auto& [symbol, share] : hot->shares) {
    if (asked.contains(symbol)) asked[symbol].share = share;
  }
  const rules::Assessment& gravest =
      *std::ranges::max_element(checked->processes, {}, [](const rules::Assessment& process) {
        return std::pair(process.answer() == Answer::kUnsafe, process.answer() != Answer::kSafe);
      });
  Explain(gravest, plan);
  WarnOfOtherStart(plan, request.command, gravest.run.start.os);
  if (!selection.top && !plan.steps.empty()) OfferTop(gravest, plan);
  return ProfilePlan{.checked = std::move(*checked), .asked = std::move(asked), .run = outline};
}

}  // namespace replaycheck::tools
