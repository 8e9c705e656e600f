// A verdict as text for a terminal.
#pragma once

#include <string>

#include "common/platform/files.h"
#include "common/verdict/verdict.h"

namespace replaycheck::report {

// Colour is for a terminal, and only without NO_COLOR.
bool WantsColour(platform::Output output);

// The answer, the command, and the findings that bear on plain ncu.
std::string Summary(const Verdict& verdict, const std::string& verdict_path, bool colour,
                    bool with_plan = true);

// Every finding, and what the run covered.
std::string FullText(const Verdict& verdict, bool colour);

// One line on standard error, with the tool's name in front.
void Complain(const std::string& message);

}  // namespace replaycheck::report
