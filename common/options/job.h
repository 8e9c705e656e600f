// Finds out whether this process is a rank of a parallel job, from the variables that mpirun, srun
// and torchrun set. It also recovers the command that starts the job, so that advice can repeat it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/types/events.h"

namespace replaycheck {

// The whole command that `replaycheck` was given, as a shell would read it.
inline constexpr const char* kCommandVariable = "REPLAYCHECK_COMMAND";

// Set where `replaycheck` started the launcher, and so prints one summary for all the ranks.
inline constexpr const char* kSumsUpVariable = "REPLAYCHECK_SUMS_UP";

// Set where `replaycheck` is no rank itself, to a value that differs for each start of its program.
inline constexpr const char* kLaunchVariable = "REPLAYCHECK_LAUNCH";

// Unset outside a job of several ranks. JobSeen::launcher is left empty; see FindLauncher.
std::optional<JobSeen> JobFromEnvironment();

// Whether `replaycheck` prints the summary for this rank. It sees no rank of another host.
bool IsSummedUp(const std::optional<JobSeen>& job);

// Whether the command is mpirun, torchrun or the like.
bool StartsJob(const std::vector<std::string>& command);

// The words of kCommandVariable, unless they are this process's own.
std::vector<std::string> ParentCommand();

// What starts the process again. The only rank of a job cannot do without its launcher.
const std::vector<std::string>& CommandToRepeat(const RunStarted& start, bool is_rank);

// Sets the words that start the job, such as `mpirun -n 4`, for the rank that runs `program`. They
// come from kCommandVariable, or else from the command line of an ancestor process, or else are
// made up from `job`.
void FindLauncher(const std::vector<std::string>& program, JobSeen& job);

// What the launcher starts for this rank.
const std::vector<std::string>& CommandOfRank(const RunStarted& start,
                                              const std::optional<JobSeen>& job);

}  // namespace replaycheck
