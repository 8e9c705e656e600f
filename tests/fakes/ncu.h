// The fake ncu's part inside the fake driver. The script tests/fakes/ncu sets its variables.
#pragma once

#include <cstdlib>
#include <fstream>
#include <set>
#include <string>

namespace fake {

inline bool ProfilesRanges() { return std::getenv("FAKE_NCU_RANGES") != nullptr; }

// It is asked only by one thread.
inline bool Profiles(const std::string& kernel) {
  const char* names = std::getenv("FAKE_NCU_KERNELS");
  if (names == nullptr || std::string(names).find(" " + kernel + " ") == std::string::npos)
    return false;
  static auto* const seen = new std::set<std::string>;
  return seen->insert(kernel).second || std::getenv("FAKE_NCU_FIRST_ONLY") == nullptr;
}

inline void AddResult(const std::string& name) {
  if (const char* report = std::getenv("FAKE_NCU_REPORT"))
    std::ofstream(report, std::ios::app) << name << '\n';
}

}  // namespace fake
