// Verdicts as one page that needs no other file.
#pragma once

#include <string>
#include <vector>

#include "common/report/json.h"

namespace replaycheck::report {

// It quotes the lines of the findings from those source files that are on this machine.
std::string Html(const std::vector<Document>& verdicts);

}  // namespace replaycheck::report
