// Sums up a kernel's machine code: whether it waits, and which memory it uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/code/cubin.h"
#include "common/types/code.h"

namespace replaycheck::code {

KernelCode Summarise(const Cubin& cubin, const Symbol& kernel);

// The summary of code that cannot be read: it may wait on, and write through, any argument.
KernelCode OpaqueKernel(std::vector<Parameter> parameters, std::string reason);

}  // namespace replaycheck::code
