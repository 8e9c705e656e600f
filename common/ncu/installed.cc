#include "common/ncu/installed.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace replaycheck::ncu {

// An option's line starts with two spaces, and then "--name arg" or "-n [ --name ] arg".
Installed::Installed(const std::string& help) {
  for (const absl::string_view line : absl::StrSplit(help, '\n')) {
    app_range_ = app_range_ || absl::StripAsciiWhitespace(line) == "app-range";
    if (!absl::StartsWith(line, "  -")) continue;
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" []\r"), absl::SkipEmpty());
    const auto name =
        std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("--"); });
    if (name != words.end())
      takes_value_[name->substr(2)] = name + 1 != words.end() && name[1] == "arg";
  }
}

std::optional<bool> Installed::TakesValue(std::string_view option) const {
  const auto found = takes_value_.find(option);
  return found == takes_value_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace replaycheck::ncu
