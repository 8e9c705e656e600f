// A verdict as JSON, following docs/verdict.schema.json.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "common/verdict/verdict.h"

namespace replaycheck::report {

using Document = nlohmann::ordered_json;

Document DocumentOf(const Verdict& verdict);
// ASCII only, so that the file cannot drive a terminal either.
std::string Dump(const Document& document);
std::string Json(const Verdict& verdict);

// Writes the verdict's file, and prints the summary or says why the file could not be written.
void Publish(const Verdict& verdict, const std::string& path, bool quiet);

}  // namespace replaycheck::report
