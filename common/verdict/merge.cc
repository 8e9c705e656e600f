// The job's outcome in each mode is the worst of its ranks', and unknown if a rank is missing. The
// lists are joined, with equal entries folded and their counts added. What cannot be added up, such
// as the plan, is taken from the lead: the first of the gravest ranks.
#include "common/verdict/merge.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text/phrases.h"
#include "common/types/names.h"
#include "common/verdict/answer.h"
#include "common/verdict/findings.h"
#include "common/verdict/jobs.h"

namespace replaycheck::verdict {
namespace {

// The greater makes the better lead.
std::tuple<bool, bool, bool, bool> Gravity(const Verdict& rank) {
  if (IsIdle(rank)) return {};
  const Answer answer = AnswerOf(rank);
  return {true, answer == Answer::kUnsafe, answer != Answer::kSafe, !rank.plan.empty()};
}

// Equal entries of a list stand once, in the order in which they came.
template <class Entry>
class Distinct {
 public:
  // `fold` adds the entry to an equal one that is there already.
  void Add(const std::string& key, const Entry& entry, const auto& fold) {
    const auto [place, added] = places_.try_emplace(key, list.size());
    if (added) {
      list.push_back(entry);
    } else {
      fold(list[place->second]);
    }
  }
  void Add(const std::string& key, const Entry& entry) {
    Add(key, entry, [](const Entry&) {});
  }

  std::vector<Entry> list;

 private:
  std::map<std::string, size_t> places_;
};

// The ranks on which each finding was made, and the other ranks that write its memory.
class FindingsOfRanks {
 public:
  void Add(const Verdict& verdict) {
    for (const Finding& finding : verdict.findings)
      findings_.Add(IdentityOf(finding), finding, [&](Finding& known) { Absorb(known, finding); });
    if (!IsRank(verdict)) return;
    const Membership& member = MembershipOf(verdict);
    for (const Finding& finding : verdict.findings) {
      const std::string identity = IdentityOf(finding);
      ranks_[identity].insert(member.rank);
      if (finding.memory && finding.memory->allocation)
        polled_[identity].emplace(Share(member.host, finding.memory->allocation->share),
                                  member.rank);
    }
    for (const SharedWriter& writer : verdict.shared_writers)
      writers_[{member.host, writer.share}].emplace(writer.kernel, member.rank);
  }

  std::vector<Finding> Finish() {
    for (Finding& finding : findings_.list) {
      const std::string identity = IdentityOf(finding);
      finding.ranks.merge(ranks_[identity]);
      std::map<std::string, Ranks> peers;
      for (const auto& [share, waiter] : polled_[identity]) {
        for (const auto& [kernel, rank] : writers_[share]) {
          if (rank != waiter) peers[kernel].insert(rank);
        }
      }
      for (const auto& [kernel, ranks] : peers)
        finding.peers.push_back({.kernel = kernel, .ranks = ranks});
    }
    SortGravestFirst(findings_.list);
    return std::move(findings_.list);
  }

 private:
  // A host and the name of shared memory, which holds only there.
  using Share = std::pair<std::string, std::string>;

  Distinct<Finding> findings_;
  // These two go by a finding's identity.
  std::map<std::string, Ranks> ranks_;
  std::map<std::string, std::set<std::pair<Share, uint32_t>>> polled_;
  std::map<Share, std::set<std::pair<std::string, uint32_t>>> writers_;
};

void JoinLists(const std::vector<const Verdict*>& ranks, Verdict& merged) {
  FindingsOfRanks findings;
  Distinct<Kernel> kernels;
  Distinct<Dependency> dependencies;
  Distinct<Gap> gaps;
  Distinct<std::string> lost;
  Distinct<CheckFailed> checks;
  for (const Verdict* rank : ranks) {
    findings.Add(*rank);
    for (const Kernel& kernel : rank->kernels) {
      kernels.Add(kernel.symbol, kernel, [&](Kernel& known) { AddLaunches(kernel, known); });
    }
    for (const Dependency& edge : rank->dependencies) {
      dependencies.Add(
          absl::StrCat(Number(edge.kind), "|", edge.from_stream, "|", edge.to_stream, "|",
                       edge.harmless ? "harmless" : "", "|", edge.from_kernel, "|", edge.to_kernel),
          edge, [&](Dependency& known) { known.count += edge.count; });
    }
    for (const Gap& gap : rank->coverage.not_judged) {
      gaps.Add(gap.message, gap, [&](Gap& known) {
        known.count += gap.count;
        known.outcomes.Add(gap.outcomes);
      });
    }
    for (const std::string& reason : rank->coverage.lost) lost.Add(reason, reason);
    for (const CheckFailed& check : rank->failed_checks) checks.Add(check.message, check);
  }
  merged.findings = findings.Finish();
  merged.kernels = std::move(kernels.list);
  merged.dependencies = std::move(dependencies.list);
  merged.coverage.not_judged = std::move(gaps.list);
  merged.coverage.lost = std::move(lost.list);
  merged.failed_checks = std::move(checks.list);
}

void AddCounts(const Coverage& part, Coverage& total) {
  for (const auto count : {&Coverage::events, &Coverage::launches, &Coverage::graph_launches,
                           &Coverage::transfers, &Coverage::refused_calls, &Coverage::streams,
                           &Coverage::allocations, &Coverage::profiler_ranges})
    total.*count += part.*count;
  for (const auto count :
       {&ProbeCoverage::held, &ProbeCoverage::held_ms, &ProbeCoverage::waiters_not_held})
    total.probe.*count += part.probe.*count;
  if (!total.obligations || !part.obligations) {
    total.obligations.reset();
    return;
  }
  for (const Closure closure : ValuesOf<Closure>())
    (*total.obligations)[closure] += (*part.obligations)[closure];
}

Job JobOf(const std::vector<Verdict>& ranks, size_t stale) {
  Job job{.id = MembershipOf(ranks.front()).id, .stale = stale};
  for (const Verdict& rank : ranks) job.size = std::max(job.size, MembershipOf(rank).size);
  job.missing = AllRanks(job.size);
  for (const Verdict& rank : ranks) {
    job.missing.erase(MembershipOf(rank).rank);
    if (!IsIdle(rank) && !rank.coverage.complete) job.incomplete.insert(MembershipOf(rank).rank);
  }
  return job;
}

}  // namespace

void AddLaunches(const Kernel& more, Kernel& total) {
  // The launches are not at hand, so the median is that of the part with more of them.
  if (more.timed_launches > total.timed_launches) total.median_us = more.median_us;
  total.gpu_time_us += more.gpu_time_us;
  total.timed_launches += more.timed_launches;
  total.shape_varies = total.shape_varies || more.shape_varies || total.grid != more.grid ||
                       total.block != more.block;
  total.in_graph = total.in_graph || more.in_graph;
  total.launches += more.launches;
  total.held += more.held;
  total.outcomes.Add(more.outcomes);
}

Verdict Sum(const std::vector<Verdict>& verdicts) {
  const auto gravity = [](const Verdict& verdict) {
    const Answer answer = AnswerOf(verdict);
    return std::tuple(answer == Answer::kUnsafe, answer != Answer::kSafe,
                      verdict.coverage.launches);
  };
  const Verdict& lead = *std::ranges::max_element(verdicts, {}, gravity);
  Verdict sum = lead;
  sum.processes.clear();
  std::vector<const Verdict*> parts;
  for (const Verdict& verdict : verdicts) {
    parts.push_back(&verdict);
    // Outcomes under a command's filter and those of plain ncu do not add up.
    if (verdict.ncu.has_value() == lead.ncu.has_value()) sum.modes.Add(verdict.modes);
    if (&verdict != &lead) AddCounts(verdict.coverage, sum.coverage);
    sum.coverage.complete = sum.coverage.complete && verdict.coverage.complete;
    if (verdict.processes.empty()) sum.processes.push_back(verdict);
    sum.processes.insert(sum.processes.end(), verdict.processes.begin(), verdict.processes.end());
  }
  JoinLists(parts, sum);
  if (AnswerOf(sum) == Answer::kSafe && !sum.ncu) {
    sum.summary =
        absl::StrCat("nothing in ", text::Count(sum.coverage.launches, "launch", "launches"),
                     " of ", sum.processes.size(), " results breaks under ncu");
  }
  return sum;
}

Verdict Merge(const std::vector<Verdict>& ranks, size_t stale) {
  const Verdict& lead = *std::ranges::max_element(ranks, {}, Gravity);
  Verdict merged = lead;
  merged.shared_writers.clear();
  merged.journal.clear();
  merged.file.clear();
  std::vector<const Verdict*> working;
  for (const Verdict& rank : ranks) {
    if (IsIdle(rank)) continue;
    working.push_back(&rank);
    merged.modes.Add(rank.modes);
    if (&rank != &lead) AddCounts(rank.coverage, merged.coverage);
  }
  JoinLists(working, merged);

  const Job& job = merged.job.emplace(JobOf(ranks, stale));
  const bool whole = job.missing.empty() && job.incomplete.empty();
  merged.coverage.complete = whole && !working.empty();
  if (!whole) LeaveUnknown(merged);
  if (AnswerOf(merged) != AnswerOf(lead)) {
    merged.summary = "not every rank has a whole result";
  } else if (AnswerOf(merged) == Answer::kSafe) {
    merged.summary =
        absl::StrCat("nothing in ", text::Count(merged.coverage.launches, "launch", "launches"),
                     " on ", job.size, " ranks breaks under ncu");
  }
  return merged;
}

}  // namespace replaycheck::verdict
