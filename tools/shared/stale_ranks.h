// Which saved ranks are of earlier jobs. A folder may have been used before, so only its latest run
// counts. Each path that is given counts, and a run can have several jobs.
#pragma once

#include <string>
#include <vector>

#include "common/verdict/verdict.h"
#include "tools/shared/journals.h"

namespace replaycheck::tools {

// Takes out the ranks that are in the latest run of none of the paths, and returns them. Each has
// its `file`, which is one of `saved`.
std::vector<Verdict> TakeStaleRanks(std::vector<Verdict>& ranks,
                                    const std::vector<std::string>& paths,
                                    const SavedResults& saved);

// A message that names one of them, an unsafe one if there is any. There must be one or more.
std::string MessageOnStale(const std::vector<Verdict>& stale);

}  // namespace replaycheck::tools
