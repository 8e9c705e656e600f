// Explains what ncu printed, as people save and paste it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace replaycheck::doctor {

struct Failure {
  std::string id;
  std::string cause;
  std::string fix;
  // The machine or the installation is known to be the cause.
  bool of_machine = false;
  // Where it first shows, counted from one.
  size_t line = 0;
  std::string text;
};

struct Diagnosis {
  // Causes come before what follows from them.
  std::vector<Failure> failures;
  // The errors that are not known.
  std::vector<std::string> unexplained;
  std::string first_error;
  bool from_ncu = false;
};

Diagnosis Diagnose(std::string_view log);

}  // namespace replaycheck::doctor
