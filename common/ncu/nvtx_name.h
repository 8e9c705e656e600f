// An NVTX name as part of an ncu filter.
#pragma once

#include <string>
#include <string_view>

namespace replaycheck::ncu {

// Puts a backslash before each character that has a meaning there.
inline std::string QuoteNvtx(const std::string& name) {
  std::string out;
  for (const char c : name) {
    if (std::string_view("@,[]/*+\\").find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return out;
}

}  // namespace replaycheck::ncu
