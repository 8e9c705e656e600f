// Replays capsules in child processes. One child takes as many as it can, as a start of CUDA under
// ncu takes longer than most profiles do. But a kernel that fails takes its context with it, and a
// capsule may need an address that the child has used. A new child then takes the rest.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/types/ids.h"

namespace replaycheck::tools {

// Only from a child to its parent. The next process has its own libraries at other addresses.
inline constexpr int kExitAddressTaken = 4;
// Given to a child whose predecessor could not have the addresses: see ReplayGpu::FenceAddresses.
inline constexpr const char* kFenceOption = "--fence-addresses";

// `statuses` makes it a child, and names the file for NoteStatus.
std::vector<std::string> ReplayCommandLine(const std::vector<std::string>& options,
                                           const std::optional<std::string>& statuses,
                                           std::span<const std::string> capsules);

// For a child that goes on to its next capsule. The status of its last is its exit status.
bool NoteStatus(const std::string& statuses, int status);

struct ChildLimits {
  // For each capsule.
  std::optional<Time> limit;
  // As in platform::Supervision.
  std::string output;
};

// The exit status of `replay` for each capsule; unset if the user has interrupted it.
std::optional<std::vector<int>> ReplayInChildren(std::span<const std::string> capsules,
                                                 const std::vector<std::string>& options,
                                                 const ChildLimits& limits = {});

}  // namespace replaycheck::tools
