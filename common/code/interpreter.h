// Follows values through registers and the stack until they settle, and so finds the address that
// each instruction uses.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/code/cubin.h"
#include "common/code/flow.h"
#include "common/code/values.h"

namespace replaycheck::code {

struct StepValues {
  // The address of a memory access, or the target of an indirect call.
  ValueId address = ValueId::kData;
  // What a store or an atomic is given.
  ValueId operand = ValueId::kData;
  // The address comes from an argument, a global or a loaded pointer.
  bool from_program = false;
  bool on_stack = false;
  // Where on the stack, if known.
  std::optional<uint32_t> slot;
  // Whether it takes effect depends on more than the thread's place in the grid.
  bool data_dependent = false;
};

// One entry for each step of the flow.
std::vector<StepValues> Interpret(const Cubin& cubin, const Flow& flow, uint32_t parameter_base,
                                  Values& values);

}  // namespace replaycheck::code
