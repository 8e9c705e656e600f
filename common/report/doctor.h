// What `replaycheck doctor` prints.
#pragma once

#include <string>

#include "common/doctor/checks.h"
#include "common/doctor/log.h"

namespace replaycheck::report {

std::string Text(const doctor::Checks& checks, bool colour);
std::string Json(const doctor::Checks& checks);
std::string Text(const doctor::Diagnosis& diagnosis);
std::string Json(const doctor::Diagnosis& diagnosis);

}  // namespace replaycheck::report
