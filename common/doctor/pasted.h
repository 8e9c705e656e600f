// Turns a log that has been through terminals, editors and chat programs back into messages.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace replaycheck::doctor {

// Each with the number of its first line. A message of ncu that was wrapped is joined again.
std::vector<std::pair<size_t, std::string>> Messages(std::string_view log);

}  // namespace replaycheck::doctor
