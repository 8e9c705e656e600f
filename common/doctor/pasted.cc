#include "common/doctor/pasted.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/platform/text.h"

namespace replaycheck::doctor {
namespace {

std::string WithoutColours(const std::string& text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "\033[") != 0) {
      plain += text[at];
      continue;
    }
    for (at += 2; at < text.size() && text[at] >= ' ' && text[at] < '@';) ++at;
  }
  return plain;
}

}  // namespace

std::vector<std::pair<size_t, std::string>> Messages(std::string_view log) {
  // Narrower than any console that wraps.
  constexpr size_t kWrappedAt = 60;
  const std::string text =
      absl::StrReplaceAll(WithoutColours(platform::ToUtf8(log)), {{"\r\n", "\n"},
                                                                  {"\r", "\n"},
                                                                  {"\u201c", "\""},
                                                                  {"\u201d", "\""},
                                                                  {"\u2018", "'"},
                                                                  {"\u2019", "'"},
                                                                  {"\u00a0", " "},
                                                                  {"\t", " "},
                                                                  {"\u2013", "--"},
                                                                  {"\u2014", "--"},
                                                                  {"\u2026", "..."}});
  std::vector<std::pair<size_t, std::string>> messages;
  size_t number = 0;
  bool may_go_on = false;
  for (std::string line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    ++number;
    absl::RemoveExtraAsciiWhitespace(&line);
    const size_t tag =
        std::min({line.find("==ERROR=="), line.find("==WARNING=="), line.find("==PROF==")});
    const bool joins =
        may_go_on && tag == std::string::npos && !line.empty() && absl::ascii_islower(line[0]);
    if (joins) {
      messages.back().second += " " + line;
    } else if (!line.empty()) {
      messages.emplace_back(number, line.substr(tag == std::string::npos ? 0 : tag));
    }
    may_go_on =
        (joins || tag != std::string::npos) && line.size() >= kWrappedAt && !line.ends_with('.');
  }
  return messages;
}

}  // namespace replaycheck::doctor
