#include "common/verdict/jobs.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <limits>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <utility>

namespace replaycheck::verdict {
namespace {

namespace fs = std::filesystem;

// Clocks differ between hosts.
constexpr uint64_t kSkewMs = 1000;

// The latest time at which the process is known to have run.
uint64_t LastSeen(const Verdict& process) {
  const Run& run = process.run;
  return run.ended_ms.value_or(run.last_seen_ms.value_or(run.began_ms));
}

fs::path FolderOf(const Verdict& verdict) {
  return fs::path(verdict.file).lexically_normal().parent_path();
}

// The process failed, or the command that started it did.
bool Failed(const Run& run) {
  return run.exit_status.value_or(0) != 0 || run.command_status.value_or(0) != 0;
}

// Keeps the ranks of the latest job, in their order, and returns the others.
std::vector<Verdict> TakeEarlierJobs(std::vector<Verdict>& ranks) {
  const Verdict& last =
      *std::ranges::max_element(ranks, {}, [](const Verdict& rank) { return rank.run.began_ms; });
  const Membership latest = MembershipOf(last);
  const uint64_t latest_began_ms = last.run.began_ms;
  std::map<uint32_t, uint64_t> latest_starts_of_ranks;
  for (const Verdict& rank : ranks) {
    if (MembershipOf(rank).id != latest.id) continue;
    uint64_t& start = latest_starts_of_ranks[MembershipOf(rank).rank];
    start = std::max(start, rank.run.began_ms);
  }
  // A rank that began again after its end shows that its first command is over. All the ranks that
  // one command starts have its start as their own.
  std::set<uint64_t> earlier_commands;
  for (const Verdict& rank : ranks) {
    if (LastSeen(rank) < latest_starts_of_ranks[MembershipOf(rank).rank])
      earlier_commands.insert(rank.run.began_ms);
  }
  // Where an id can come again, the ranks of one job are those that ran together.
  const auto in_latest_job = [&](const Verdict& rank) {
    const bool ended_before =
        LastSeen(rank) + kSkewMs < latest_began_ms || earlier_commands.contains(rank.run.began_ms);
    const bool began_last = rank.run.began_ms == latest_began_ms;
    return MembershipOf(rank).id == latest.id && (latest.unique || began_last || !ended_before);
  };
  std::vector<Verdict> earlier;
  for (Verdict& rank : std::exchange(ranks, {}))
    (in_latest_job(rank) ? ranks : earlier).push_back(std::move(rank));
  std::ranges::stable_sort(ranks, {}, [](const Verdict& rank) { return MembershipOf(rank).rank; });
  return earlier;
}

}  // namespace

Ranks AllRanks(uint32_t size) {
  // No real job has more, and a damaged size must not fill the memory with missing ranks.
  constexpr uint32_t kMaxRanks = 1U << 20U;
  Ranks ranks;
  for (uint32_t rank = 0; rank < std::min(size, kMaxRanks); ++rank) ranks.insert(rank);
  return ranks;
}

bool IsIdle(const Verdict& rank) {
  const Run& run = rank.run;
  const bool needed_no_cuda = run.driver == 0 && run.ended_ms;
  return rank.coverage.launches == 0 && !Failed(run) && (rank.coverage.complete || needed_no_cuda);
}

void DropIdleHelpers(std::vector<Verdict>& verdicts) {
  const auto is_helper = [](const Verdict& verdict) {
    return !verdict.run.job && verdict.coverage.launches == 0 && verdict.coverage.lost.empty() &&
           verdict.run.exit_status.value_or(0) == 0;
  };
  // The processes of one command all count its start as their own.
  std::set<uint64_t> commands_of_jobs;
  std::set<uint64_t> failed_commands;
  std::map<fs::path, std::set<std::pair<uint64_t, uint64_t>>> lives_in_folders;
  for (const Verdict& verdict : verdicts) {
    if (is_helper(verdict)) continue;
    if (IsRank(verdict)) commands_of_jobs.insert(verdict.run.began_ms);
    if (Failed(verdict.run)) failed_commands.insert(verdict.run.began_ms);
    lives_in_folders[FolderOf(verdict)].emplace(verdict.run.began_ms, LastSeen(verdict));
  }
  const auto ran_beside_other = [&](const Verdict& verdict) {
    // If its command failed, another of that command's results must be left to show it.
    if (Failed(verdict.run)) return failed_commands.contains(verdict.run.began_ms);
    const uint64_t end = verdict.run.ended_ms.value_or(std::numeric_limits<uint64_t>::max());
    return commands_of_jobs.contains(verdict.run.began_ms) ||
           std::ranges::any_of(lives_in_folders[FolderOf(verdict)], [&](const auto& life) {
             return verdict.run.began_ms <= life.second && life.first <= end;
           });
  };
  std::erase_if(verdicts, [&](const Verdict& verdict) {
    return is_helper(verdict) && ran_beside_other(verdict);
  });
}

void DropIdleRanks(std::vector<Verdict>& verdicts) {
  std::set<std::string> working_jobs;
  for (const Verdict& verdict : verdicts) {
    if (IsRank(verdict) && !IsIdle(verdict)) working_jobs.insert(MembershipOf(verdict).id);
  }
  std::erase_if(verdicts, [&](const Verdict& verdict) {
    return IsRank(verdict) && IsIdle(verdict) && working_jobs.contains(MembershipOf(verdict).id);
  });
}

std::vector<std::vector<Verdict>> SplitIntoJobs(std::vector<Verdict> ranks) {
  std::vector<std::vector<Verdict>> jobs;
  while (!ranks.empty()) {
    std::vector<Verdict> earlier = TakeEarlierJobs(ranks);
    jobs.push_back(std::exchange(ranks, std::move(earlier)));
  }
  std::ranges::reverse(jobs);
  return jobs;
}

std::vector<std::vector<Verdict>> JobsInFolders(std::vector<Verdict> ranks) {
  std::map<fs::path, std::vector<Verdict>> folders;
  for (Verdict& rank : ranks) folders[FolderOf(rank)].push_back(std::move(rank));
  // The ranks of folders that may share a job.
  struct Group {
    std::vector<Verdict> ranks;
    // Of the ranks whose job has no id of its own: what stands for that id, and the rank.
    std::set<std::pair<std::string, uint32_t>> places;
  };
  std::vector<Group> groups;
  for (auto& [path, folder] : folders) {
    const auto has_room = [&](const Group& group) {
      return std::ranges::none_of(folder, [&](const Verdict& rank) {
        return group.places.contains({MembershipOf(rank).id, MembershipOf(rank).rank});
      });
    };
    const auto found = std::ranges::find_if(groups, has_room);
    Group& group = found == groups.end() ? groups.emplace_back() : *found;
    for (Verdict& rank : folder) {
      const Membership& member = MembershipOf(rank);
      if (!member.unique) group.places.emplace(member.id, member.rank);
      group.ranks.push_back(std::move(rank));
    }
  }
  std::vector<std::vector<Verdict>> jobs;
  for (Group& group : groups)
    std::ranges::move(SplitIntoJobs(std::move(group.ranks)), std::back_inserter(jobs));
  return jobs;
}

std::vector<Verdict> WithoutStale(std::vector<Verdict> ranks) {
  std::vector<std::vector<Verdict>> others = SplitIntoJobs(TakeEarlierJobs(ranks));
  std::set<uint64_t> starts;
  for (const Verdict& rank : ranks) starts.insert(rank.run.began_ms);
  // A process of the same command has one of these starts as its own.
  const auto is_current = [&](const Verdict& rank) {
    return starts.contains(rank.run.began_ms) || LastSeen(rank) > *starts.begin();
  };
  const auto take_if_current = [&](std::vector<Verdict>& job) {
    if (std::ranges::none_of(job, is_current)) return false;
    for (const Verdict& rank : job) starts.insert(rank.run.began_ms);
    std::ranges::move(std::exchange(job, {}), std::back_inserter(ranks));
    return true;
  };
  // Each job that counts can make more count, as it may have begun sooner.
  for (bool took_one = true; took_one;) {
    took_one = false;
    for (std::vector<Verdict>& job : std::views::reverse(others))
      took_one = take_if_current(job) || took_one;
  }
  return ranks;
}

}  // namespace replaycheck::verdict
