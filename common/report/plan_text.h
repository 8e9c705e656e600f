// The sentences about a plan. They hold the program's text unescaped.
#pragma once

#include <string>
#include <vector>

#include "common/verdict/verdict.h"

namespace replaycheck::report {

// What to do, as a lead to the step's command.
std::string Describe(const PlanStep& step);
// Its kernels, and how often it runs the program.
std::string Coverage(const PlanStep& step);
// Where the step's times will differ from those of an ordinary run.
std::vector<std::string> TimingNotes(const PlanStep& step, const Verdict& verdict);

// The first few by name, and the number of the rest.
std::string ListKernels(const ncu::Symbols& symbols);

}  // namespace replaycheck::report
