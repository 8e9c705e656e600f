// Findings as SARIF 2.1.0, for code scanning.
#pragma once

#include <string>
#include <vector>

#include "common/report/json.h"

namespace replaycheck::report {

// Files under the current folder get relative paths.
std::string Sarif(const std::vector<Document>& verdicts);

}  // namespace replaycheck::report
