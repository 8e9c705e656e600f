// The form in which all JSON is written.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace replaycheck::text {

using Json = nlohmann::ordered_json;

inline constexpr int kJsonIndent = 2;

// ASCII only, so that the file cannot drive a terminal either.
inline std::string DumpValue(const Json& json) {
  return json.dump(kJsonIndent, ' ', true, Json::error_handler_t::replace);
}

// A whole document.
inline std::string Dump(const Json& json) { return DumpValue(json) + "\n"; }

}  // namespace replaycheck::text
