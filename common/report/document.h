// Reads the parts of a verdict's JSON that several renderings need. A part that is missing throws.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "common/report/json.h"

namespace replaycheck::report {

inline std::string TextAt(const Document& object, const char* key) { return object.value(key, ""); }

// Empty if it is not there.
const Document& ListAt(const Document& object, const char* key);

// A kernel's short name, or else the kind of work.
std::string NameOf(const Document& party);
// "file:line", else the function, else nothing.
std::string Where(const Document& holder);
// Such as "ranks 0-3, 7".
std::string Ranks(const Document& numbers);
// What the merge adds to a finding: its ranks, and the other side. Empty for one process.
std::string JobNote(const Document& finding);
// The findings that are the same in two runs or ranks have the same one.
std::string IdentityOf(const Document& finding);
// A sentence for each thing that was lost or not judged.
std::vector<std::string> Limits(const Document& verdict);

}  // namespace replaycheck::report
