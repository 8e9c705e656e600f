// What the machine code of a kernel says about its use of memory, before any argument is known.
// code::Summarise makes it, and a code::Binder turns it into the accesses of one launch.
//
// Addresses are formulas. For `out[blockIdx.x * blockDim.x + threadIdx.x]` with floats, the formula
// has one term, the argument `out`, and strides of 4 for `thread` and `block_start`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/types/access.h"
#include "common/types/condition.h"

namespace replaycheck {

struct Term;

// By how much a value grows with threadIdx.x (`thread`) and with blockIdx.x (`block`).
struct Strides {
  uint32_t thread = 0;
  uint32_t block = 0;
  // With blockIdx.x * blockDim.x.
  uint32_t block_start = 0;

  bool Any() const { return *this != Strides(); }
  bool operator==(const Strides&) const = default;
};

// The sum of the constant, the terms and the strides. Unless it is `exact`, an unknown index is
// added too.
struct Formula {
  int32_t constant = 0;
  bool exact = true;
  std::vector<Term> terms;
  Strides strides;
};

struct Term {
  // kLoad reads a pointer from the address that its first operand gives, and kWord reads 32 bits.
  // kProduct, kXor and kAnd combine two operands.
  enum class Kind : uint8_t { kArgument, kGlobal, kLoad, kProduct, kXor, kAnd, kWord };
  Kind kind = Kind::kArgument;
  int32_t scale = 1;
  // A byte offset into the arguments, or an index into KernelCode::globals.
  uint32_t index = 0;
  // The argument has eight bytes here, so it can be a pointer.
  bool wide = false;
  std::vector<Formula> operands;
};

// A comparison of two 32-bit values that must hold for a store to be made.
struct Guard {
  Comparison comparison = Comparison::kUnknown;
  bool is_signed = false;
  Formula left;
  Formula right;
};

// A load, store or atomic in the code, or several that were merged into one array.
struct AccessPattern {
  Formula address;
  uint32_t size = 0;
  AccessFlags uses = 0;
  // For an indexed access behind `if (index < count)`: how many bytes lie between the first element
  // and the one at `count`.
  std::optional<Formula> span;
  // For a store: its value, where known.
  std::optional<Formula> value;
  // For a store: it is made whenever all of these hold. Unset if more than such comparisons decides
  // that.
  std::optional<std::vector<Guard>> guards;
};

// A word that a wait loop reads, and the test on it that ends the loop.
struct PolledWord {
  Formula address;
  uint32_t size = 0;
  // `until.value` is filled in at each launch, with its lower and upper halves from `low` and
  // `high`.
  WaitCondition until;
  Formula low;
  Formula high;
};

// Where a wait loop is. It is part of the journal.
struct LoopSite {
  // The offset of its closing branch in the code of its function.
  uint64_t offset = 0;
  // Empty where the cubin has no line information.
  std::string file;
  uint32_t line = 0;

  bool operator==(const LoopSite&) const = default;
  static auto Fields(auto& e) { return std::tie(e.offset, e.file, e.line); }
};

// What can end a wait loop besides the write that it waits for. It is part of the journal.
enum class WaitLimit : uint8_t {
  // Anything: a count of tries, or a test that could not be read.
  kUnknown,
  // Only a change in the polled memory ends it.
  kNone,
  // That, or a clock that has run for a known time.
  kClock,
};

// Of two limits, the one that says less: kUnknown before kClock, and kClock before kNone.
constexpr WaitLimit LessCertain(WaitLimit one, WaitLimit other) {
  return one == WaitLimit::kUnknown || other == WaitLimit::kNone ? one : other;
}

// The branch, or the exit of the thread, that leaves a wait loop once its poll is satisfied.
struct WayOut {
  uint32_t section = 0;
  uint32_t offset = 0;
  // Otherwise the loop is left by going on to the next instruction.
  bool when_taken = false;
};

struct WaitLoop {
  LoopSite site;
  std::optional<WayOut> way_out;
  std::vector<PolledWord> polls;
  WaitLimit limit = WaitLimit::kUnknown;
  // After how many ticks of a clock it times out, modulo 2^32.
  std::optional<Formula> ticks;
  // The ticks are nanoseconds of the global timer. Otherwise they are cycles.
  bool nanoseconds = false;
};

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;
};

struct KernelCode {
  std::vector<Parameter> parameters;
  std::vector<std::string> globals;
  std::vector<AccessPattern> accesses;
  std::vector<WaitLoop> loops;
  // It has a wait loop, or code that could hide one.
  bool waits = false;
  // It polls or writes through a pointer that could not be followed.
  bool hidden_polls = false;
  bool hidden_writes = false;
  // One of those writes is volatile, atomic or fenced.
  bool hidden_signals = false;
  bool launches_graphs = false;
  bool writes_surfaces = false;
  // Why the code could not be followed at all; empty if it could.
  std::string opaque;

  // The least certain limit among its loops.
  WaitLimit Limit() const {
    WaitLimit worst = opaque.empty() ? WaitLimit::kNone : WaitLimit::kUnknown;
    for (const WaitLoop& loop : loops) worst = LessCertain(worst, loop.limit);
    return worst;
  }
};

}  // namespace replaycheck
