// A job's merged verdict as text for a terminal.
#pragma once

#include <string>

#include "common/report/json.h"

namespace replaycheck::report {

// Without the findings unless `in_full`.
std::string JobText(const Document& merged, bool in_full);

}  // namespace replaycheck::report
