// A verdict as JSON, following docs/verdict.schema.json.
#pragma once

#include <string>

#include "common/verdict/verdict.h"

namespace replaycheck::report {

std::string Json(const Verdict& verdict);

// Writes the verdict's file, and prints the summary or says why the file could not be written.
void Publish(const Verdict& verdict, const std::string& path, bool quiet);

}  // namespace replaycheck::report
