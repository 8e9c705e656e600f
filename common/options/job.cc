#include "common/options/job.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/ncu/command.h"
#include "common/platform/process.h"
#include "common/platform/words.h"

namespace replaycheck {
namespace {

using platform::ProgramName;
using Words = std::vector<std::string>;

// The names of the variables that one kind of launcher sets.
struct LauncherVariables {
  const char* rank;
  const char* size;
  // The number of ranks on this host or, with `counts_hosts`, the number of hosts.
  const char* local;
  bool counts_hosts = false;
  // A variable that must be set too, for the entry to apply.
  const char* mark = rank;
};

// The first entry that applies counts. A launcher is often started by one that is further down, as
// torchrun is by srun. A bare RANK comes last, since programs also set that for themselves.
constexpr auto kLaunchers = std::to_array<LauncherVariables>({
    {.rank = "RANK",
     .size = "WORLD_SIZE",
     .local = "LOCAL_WORLD_SIZE",
     .mark = "TORCHELASTIC_RUN_ID"},
    {.rank = "OMPI_COMM_WORLD_RANK",
     .size = "OMPI_COMM_WORLD_SIZE",
     .local = "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {.rank = "PMI_RANK", .size = "PMI_SIZE", .local = "MPI_LOCALNRANKS"},
    {.rank = "SLURM_PROCID",
     .size = "SLURM_STEP_NUM_TASKS",
     .local = "SLURM_STEP_NUM_NODES",
     .counts_hosts = true},
    {.rank = "RANK", .size = "WORLD_SIZE", .local = "LOCAL_WORLD_SIZE"},
});

std::string TextOf(const char* variable) { return platform::GetVariable(variable).value_or(""); }

std::optional<uint32_t> NumberIn(const char* variable) {
  uint32_t number = 0;
  return absl::SimpleAtoi(TextOf(variable), &number) ? std::optional(number) : std::nullopt;
}

// MPICH's mpirun also sets PMI_RANK, and can itself use srun to reach each host.
bool StartedBySrunWithPmi(const JobSeen& job) {
  return job.variable == "PMI_RANK" && TextOf("MPI_LOCALNRANKS").empty() &&
         NumberIn("SLURM_PROCID") == job.rank && NumberIn("SLURM_STEP_NUM_TASKS") == job.size;
}

// Each host runs a torchrun of its own, which starts only that host's ranks.
Words TorchrunFor(const JobSeen& job) {
  const uint32_t local = std::clamp(NumberIn("LOCAL_WORLD_SIZE").value_or(job.size), 1U, job.size);
  Words words = {"torchrun", "--nproc-per-node", std::to_string(local)};
  if (local != job.size) {
    words.insert(words.end(), {"--nnodes", std::to_string(job.size / local), "--node-rank",
                               std::to_string(job.rank / local)});
    if (!TextOf("MASTER_ADDR").empty())
      words.insert(words.end(), {"--master-addr", TextOf("MASTER_ADDR")});
  }
  words.emplace_back("--no-python");
  return words;
}

// Sets the id by which the ranks of one job are matched. Where the launcher gives none that is
// unique, it is made of what all the ranks have in common.
void Identify(JobSeen& job) {
  const std::string step =
      TextOf("SLURM_STEP_ID").empty() ? "" : TextOf("SLURM_JOB_ID") + "." + TextOf("SLURM_STEP_ID");
  const std::string errors = TextOf("TORCHELASTIC_ERROR_FILE");
  if (job.variable == "RANK") {
    // torchrun makes a folder for each launch on each host, with one below it for each rank.
    if (job.one_host && !errors.empty())
      job.id = std::filesystem::path(errors).parent_path().parent_path().string();
  } else if (job.variable == "OMPI_COMM_WORLD_RANK") {
    job.id = TextOf("PMIX_NAMESPACE") + TextOf("OMPI_MCA_ess_base_jobid");
  } else if (job.variable == "SLURM_PROCID" || StartedBySrunWithPmi(job)) {
    job.id = step;
  }
  if (!TextOf("REPLAYCHECK_JOB").empty()) job.id = TextOf("REPLAYCHECK_JOB");
  job.unique = !job.id.empty();
  if (job.unique) return;
  job.id = absl::StrCat(job.variable, ":", job.size, ":", TextOf("TORCHELASTIC_RUN_ID"), ":",
                        TextOf("MASTER_ADDR"), ":", TextOf("SLURM_JOB_ID"));
  // Any launcher but torchrun starts all the ranks, so those of two commands around it never mix.
  if (job.variable != "RANK" && !TextOf(kLaunchVariable).empty())
    absl::StrAppend(&job.id, ":", TextOf(kLaunchVariable));
}

bool IsTorchrun(const std::string& word) {
  return ProgramName(word) == "torchrun" || word == "torch.distributed.run";
}

bool IsLauncher(const std::string& word) {
  const std::string name = ProgramName(word);
  return IsTorchrun(word) || name == "srun" || name == "prterun" || name == "orterun" ||
         name.starts_with("mpirun") || name.starts_with("mpiexec");
}

bool HasNoPython(const Words& words) {
  return std::ranges::any_of(words, [](const std::string& word) {
    return word == "--no-python" || word == "--no_python";
  });
}

void DropOwnWords(Words& words) {
  const auto own = std::ranges::find(words, "replaycheck", ProgramName);
  const auto dashes = std::find(own, words.end(), "--");
  words.erase(own, dashes == words.end() ? dashes : dashes + 1);
}

bool IsShellOrExecutableFile(const std::string& word) {
  namespace fs = std::filesystem;
  const std::string name = ProgramName(word);
  std::error_code error;
  const fs::file_status status = fs::status(word, error);
  return name == "sh" || name == "bash" || name == "zsh" ||
         (fs::is_regular_file(status) &&
          (status.permissions() & fs::perms::owner_exec) != fs::perms::none);
}

bool HasScriptAfterTorchrun(const Words& words) {
  const auto torchrun = std::ranges::find_if(words, IsTorchrun);
  return torchrun != words.end() &&
         std::any_of(torchrun + 1, words.end(), [](const std::string& word) {
           return word.ends_with(".py") || IsShellOrExecutableFile(word);
         });
}

// The part of the command line `whole` that comes before `program`, without replaycheck's own
// words. Empty unless `whole` has a launcher, and ends as `program` does.
Words PrefixOf(Words whole, const Words& program) {
  const auto [end, rest] = std::mismatch(
      whole.rbegin(), whole.rend(), program.rbegin(), program.rend(),
      [](const std::string& a, const std::string& b) { return ProgramName(a) == ProgramName(b); });
  whole.erase(end.base(), whole.end());
  if (!StartsJob(whole) || rest == program.rbegin()) return {};
  DropOwnWords(whole);
  const bool has_all_of_program = rest == program.rend();
  if (std::ranges::none_of(whole, IsTorchrun)) return has_all_of_program ? whole : Words();
  // torchrun puts the interpreter in front of its script. But if the script comes earlier, it has
  // only passed its last arguments on to the program.
  if (!has_all_of_program && HasScriptAfterTorchrun(whole)) return {};
  if (whole.back() == "--module") whole.pop_back();
  if (!HasNoPython(whole)) whole.emplace_back("--no-python");
  return whole;
}

// For a launcher that starts a script. Its own options end where the first program is named.
bool SplitAtScript(Words whole, JobSeen& job) {
  DropOwnWords(whole);
  const auto launcher = std::ranges::find_if(whole, IsLauncher);
  if (launcher == whole.end() || (IsTorchrun(*launcher) && !HasNoPython(whole))) return false;
  const auto script = std::find_if(launcher + 1, whole.end(), IsShellOrExecutableFile);
  // A script that starts ranks of its own is no rank.
  if (script == whole.end() || (job.variable == "RANK") != IsTorchrun(*launcher)) return false;
  job.launcher.assign(whole.begin(), script);
  job.script.assign(script, whole.end());
  return true;
}

Words MadeUpLauncher(const JobSeen& job) {
  const std::string size = std::to_string(job.size);
  if (job.variable == "RANK") return TorchrunFor(job);
  if (job.variable == "SLURM_PROCID") return {"srun", "-n", size};
  if (StartedBySrunWithPmi(job)) return {"srun", "--mpi=pmi2", "-n", size};
  return {"mpirun", "-n", size};
}

}  // namespace

std::optional<JobSeen> JobFromEnvironment() {
  for (const LauncherVariables& variables : kLaunchers) {
    const std::optional<uint32_t> rank = NumberIn(variables.rank);
    const std::optional<uint32_t> size = NumberIn(variables.size);
    const bool one_of_several = rank && size && *rank < *size && *size != 1;
    if (!one_of_several || TextOf(variables.mark).empty()) continue;
    JobSeen job{.variable = variables.rank,
                .rank = *rank,
                .size = *size,
                .host = platform::HostName(),
                .one_host = NumberIn(variables.local) == (variables.counts_hosts ? 1 : *size)};
    Identify(job);
    return job;
  }
  return std::nullopt;
}

bool IsSummedUp(const std::optional<JobSeen>& job) {
  return job && job->one_host && platform::GetVariable(kSumsUpVariable);
}

bool StartsJob(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, IsLauncher);
}

std::vector<std::string> ParentCommand() {
  const Words command = ncu::SplitWords(TextOf(kCommandVariable)).value_or(Words());
  return command == platform::CommandLine() ? Words() : command;
}

const std::vector<std::string>& CommandToRepeat(const RunStarted& start, bool is_rank) {
  return !is_rank && StartsJob(start.parent_command) ? start.parent_command : start.command;
}

void FindLauncher(const std::vector<std::string>& program, JobSeen& job) {
  std::vector<Words> commands = platform::AncestorCommandLines();
  commands.insert(commands.begin(), ParentCommand());
  for (const Words& command : commands) {
    job.launcher = PrefixOf(command, program);
    if (StartsJob(job.launcher)) return;
  }
  // Only what `replaycheck` was given is known to start it: a script may hold `replaycheck` too.
  if (!SplitAtScript(commands.front(), job)) job.launcher = MadeUpLauncher(job);
}

const std::vector<std::string>& CommandOfRank(const RunStarted& start,
                                              const std::optional<JobSeen>& job) {
  return job && !job->script.empty() ? job->script : start.command;
}

}  // namespace replaycheck
