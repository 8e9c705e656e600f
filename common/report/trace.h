// Journals in the JSON format of Chrome traces, which Perfetto opens.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace replaycheck::report {

// It can be as large as the journals, so it is handed over in pieces.
absl::Status WriteTrace(const std::vector<std::string>& journals,
                        const std::function<void(std::string_view)>& write);

}  // namespace replaycheck::report
