// Makes an ncu command select some kernels by name.
#pragma once

#include <set>
#include <string>

#include "common/ncu/command.h"

namespace replaycheck::ncu {

using Symbols = std::set<std::string>;

// Replaces the command's own name filter, if any. `all` are the run's kernels, and `invocation`,
// if given, is that of --kernel-id.
Command Naming(const Command& command, const Symbols& wanted, const Symbols& all,
               std::string invocation = "");

// The last part of the command's --kernel-id.
std::string InvocationOf(const Command& command);

}  // namespace replaycheck::ncu
