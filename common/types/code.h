// What the machine code of a kernel says about its use of memory, before any argument is known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/types/touch.h"

namespace replaycheck {

struct Term;

// constant + the sum of the terms, plus an unknown index unless it is exact.
struct Formula {
  int32_t constant = 0;
  bool exact = true;
  std::vector<Term> terms;
};

struct Term {
  enum class Kind : uint8_t { kArgument, kGlobal, kLoad, kProduct, kXor, kAnd };
  Kind kind = Kind::kArgument;
  int32_t scale = 1;
  // A byte offset into the arguments, or an index into KernelCode::globals.
  uint32_t index = 0;
  // The argument has eight bytes here, so it can be a pointer.
  bool wide = false;
  std::vector<Formula> operands;
};

struct Access {
  Formula address;
  uint32_t size = 0;
  Uses uses = 0;
  // For a strong store: its value, where known, and whether every launch makes it.
  std::optional<Formula> value;
  bool certain = false;
};

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct KernelCode {
  std::vector<Parameter> parameters;
  std::vector<std::string> globals;
  std::vector<Access> accesses;
  bool waits = false;
  // It polls or writes through a pointer that could not be followed.
  bool hidden_polls = false;
  bool hidden_writes = false;
  // Why the code could not be followed at all; empty if it could.
  std::string opaque;
};

}  // namespace replaycheck
