// Each rule's id and explanation.
#pragma once

#include <span>
#include <string_view>

#include "common/types/findings.h"

namespace replaycheck::report {

struct RuleText {
  std::string_view id;
  std::string_view what;
  std::string_view under_ncu;
  std::string_view evidence;
  std::string_view way_out;
  // The summary at exit shows it even where it changes no outcome.
  bool prominent = false;
};

// In the order of Rule.
std::span<const RuleText> RuleTexts();

// Null if there is no such rule.
const RuleText* FindRule(std::string_view id);

inline const RuleText& TextOf(Rule rule) { return RuleTexts()[Number(rule)]; }

}  // namespace replaycheck::report
