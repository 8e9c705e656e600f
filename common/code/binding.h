// Puts a launch's arguments into its kernel's formulas, which gives the addresses that it uses.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/types/code.h"
#include "common/types/events.h"

namespace replaycheck::code {

// Reads a pointer from the program's memory.
using PointerReader = absl::FunctionRef<std::optional<Address>(Address)>;

struct Binding {
  // One pointer for each parameter, as cuLaunchKernel takes them; or else `packed`.
  const void* const* arguments = nullptr;
  std::string_view packed;
  // The address of each of KernelCode::globals; zero where unknown.
  std::span<const Address> globals;
  // Without it, what lies behind a pointer in memory stays hidden.
  std::optional<PointerReader> read;
};

// The value that a strong store writes, where the code and the arguments tell.
struct KnownStore {
  Touch touch;
  uint32_t value = 0;
  bool certain = false;
};

// Sets the action's touches, and its flags for what stays hidden. Allocates nothing.
void Bind(const KernelCode& code, const Binding& binding, Action& action);

// Whether Binding::read can make a difference to what the kernel polls or writes.
bool LoadsPointers(const KernelCode& code);

std::vector<KnownStore> KnownStores(const KernelCode& code, const Binding& binding);

// A copy of the arguments, laid out for Binding::packed.
std::string PackArguments(const KernelCode& code, const Binding& binding);

}  // namespace replaycheck::code
