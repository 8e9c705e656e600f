// What a report of ncu holds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace replaycheck::ncu {

// ncu's names for results that are not of one kernel.
inline constexpr const char* kRangeResult = "range";
inline constexpr const char* kGraphResult = "graph";

// The command that prints a report for CountResults.
std::vector<std::string> ImportCommand(const std::string& ncu, const std::string& report);
// By each kernel's symbol.
std::map<std::string, uint64_t> CountResults(const std::string& csv);

}  // namespace replaycheck::ncu
