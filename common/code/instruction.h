// Decodes one 128-bit SASS instruction of sm_75 to sm_121, as far as control flow, memory accesses
// and address arithmetic need. Any other instruction is `kOther`, of which it is only known which
// registers it reads and sets.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/types/condition.h"

namespace replaycheck::code {

inline constexpr size_t kInstructionSize = 16;

constexpr bool KnownArchitecture(int sm) { return sm >= 75 && sm <= 121; }

// One numbering for all register files: general, uniform, predicate and uniform predicate. The
// registers that hold a constant (RZ, PT) are kNoRegister.
using Register = uint16_t;
inline constexpr Register kStackPointer = 1;
inline constexpr Register kFirstUniform = 256;
inline constexpr Register kFirstPredicate = 384;
inline constexpr Register kFirstUniformPredicate = 392;
inline constexpr Register kRegisterCount = 400;
inline constexpr Register kNoRegister = 0xffff;

enum class Op : uint8_t {
  kOther,
  kMove,            // b
  kAdd,             // a + b + c
  kShiftAdd,        // (a << detail) + b
  kMultiplyAdd,     // a * b + c
  kShiftLeft,       // a << b
  kLogic,           // the truth table `detail` of a, b and c
  kSelect,          // a or b
  kCompare,         // a `comparison` b, joined with the second predicate by `detail`
  kPredicateLogic,  // the truth table `detail` of the last three predicates
  kThreadIndex,     // the special register `detail`
  kClock,           // likewise
  kLoadConstant,    // b, at the offset that a adds
  kLoad,
  kStore,
  kAtomic,
  kBulkStore,    // from shared memory to the address a
  kTensorStore,  // to where a tensor map says
  kBranch,
  kIndirectBranch,
  kCall,
  kIndirectCall,
  kReturn,
  kExit,
  kTrap,
  kFence,
  kSleep,
  kBlockVote,
  kBlockVoteResult,
};

// Numbers of special registers, which are the `detail` of kThreadIndex and kClock.
inline constexpr uint8_t kThreadIdX = 0x21;
inline constexpr uint8_t kBlockIdX = 0x25;
inline constexpr uint8_t kGlobalTimer = 0x52;
inline constexpr uint8_t kBlockInCluster = 0x88;

// The `detail` of kCompare.
inline constexpr uint8_t kJoinAnd = 0;
inline constexpr uint8_t kJoinOr = 1;
// Some of the truth tables of kLogic.
inline constexpr uint8_t kLogicAnd = 0xc0;
inline constexpr uint8_t kLogicXor = 0x3c;
inline constexpr uint8_t kLogicOr = 0xfc;

// What a comparison compares. Before sm_100, 64 bits take two instructions: kWords for the lower
// halves, and then kUpperHalves, whose third predicate is the result of the first. From sm_100,
// kPairs compares pairs of registers at once.
enum class Compared : uint8_t { kWords, kUpperHalves, kPairs };

enum class Space : uint8_t { kGlobal, kLocal, kShared };
enum class AtomicKind : uint8_t { kCount, kCompareAndSwap, kExchange, kOther };

struct Operand {
  enum class Kind : uint8_t { kZero, kRegister, kImmediate, kConstant };
  Kind kind = Kind::kZero;
  bool negated = false;
  uint8_t bank = 0;
  Register reg = kNoRegister;
  // The immediate, or the offset in the bank.
  int32_t value = 0;
};

struct Instruction {
  Op op = Op::kOther;
  uint8_t detail = 0;
  // It may not execute, or not transfer control.
  bool conditional = false;
  Register result = kNoRegister;
  uint8_t result_words = 1;
  std::array<Register, 2> predicates_out{kNoRegister, kNoRegister};
  // The guard comes first.
  std::array<Register, 4> predicates_in{kNoRegister, kNoRegister, kNoRegister, kNoRegister};
  // One bit for each of those that is negated.
  uint8_t negated_predicates = 0;
  // A branch that depends on whether its warp has diverged.
  bool by_divergence = false;
  Comparison comparison = Comparison::kUnknown;
  Compared compared = Compared::kWords;
  // For a comparison, or a load of under four bytes.
  bool is_signed = false;
  // For memory access the address is a + c + offset, and b is the data or what a CAS expects.
  Operand a, b, c;

  Space space = Space::kGlobal;
  AtomicKind atomic = AtomicKind::kOther;
  // It is ordered at the scope of the GPU or the system, as volatile and atomic accesses are.
  bool strong = false;
  bool writes_surface = false;
  uint8_t size = 0;
  int32_t offset = 0;

  // Where a branch or call goes, as an offset in its section. An absolute call has a relocation.
  int64_t target = 0;

  bool Negated(size_t predicate) const { return ((negated_predicates >> predicate) & 1U) != 0; }
  // Nothing but its guard decides whether it takes effect.
  bool OnlyGuarded() const {
    return !by_divergence && predicates_in[1] == kNoRegister && predicates_in[2] == kNoRegister;
  }
};

// `text` holds a whole instruction at `offset`.
Instruction Decode(std::string_view text, uint64_t offset, int sm);

// Makes the guard of an instruction true, or false, for every thread.
void FixGuard(std::span<char> instruction, bool holds);

// Whether this code has a PREEXIT, which lets the next kernel of its stream start beside it.
bool StartsDependentLaunch(std::string_view text);

}  // namespace replaycheck::code
