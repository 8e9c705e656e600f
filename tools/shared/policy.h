// What makes a command fail: --fail-on, and the findings that --suppressions takes out of it.
#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <vector>

#include "common/verdict/suppressions.h"

namespace replaycheck::tools {

struct Policy {
  // The exit status for these verdicts, to which the suppressions have been applied. It says which
  // condition of --fail-on holds, if any does.
  int Judge(const std::vector<Verdict>& verdicts) const;
  // The same, where they have yet to be applied. It says nothing, and counts no hits.
  int StatusOf(std::vector<Verdict> verdicts) const;
  // Says that no kernel was seen, and returns the exit status for that.
  int JudgeNothingSeen() const;

  std::vector<std::string> fail_on;
  verdict::Suppressions suppressions;
};

// Also with --quiet, as a job that fails must say why.
void SayThatGateFails(const std::string& condition, const std::vector<Verdict>& verdicts);

std::shared_ptr<Policy> AddPolicyOptions(CLI::App& command);

}  // namespace replaycheck::tools
