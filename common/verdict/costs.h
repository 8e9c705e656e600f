// Adds ncu's running time to a verdict, and the findings that follow from it.
#pragma once

#include "common/verdict/verdict.h"

namespace replaycheck {

// For the user's own command, or with none for the default and the full set.
void AddCosts(Verdict& verdict, const ncu::Command* command);

}  // namespace replaycheck
