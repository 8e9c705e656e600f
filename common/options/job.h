// What the variables of mpirun, srun and torchrun say of this process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/types/events.h"

namespace replaycheck {

// The whole command that `replaycheck` was given, as a shell would read it.
inline constexpr const char* kCommandVariable = "REPLAYCHECK_COMMAND";

// Unset outside a job of several ranks. It has no launcher yet.
std::optional<JobSeen> JobFromEnvironment();

// Whether the command is mpirun, torchrun or the like.
bool StartsJob(const std::vector<std::string>& command);

// Takes the launcher from the command above, else from a process above this one, else from `job`.
std::vector<std::string> LauncherOf(const JobSeen& job, const std::vector<std::string>& program);

}  // namespace replaycheck
