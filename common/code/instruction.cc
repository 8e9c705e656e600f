// NVIDIA does not document the encoding, so the tests check this decoder against nvdisasm. Most
// instructions have these fields:
//
//   bits 0-8     opcode                   bits 24-31   register a
//   bits 9-11    form of the operands     bits 32-63   register b, an immediate or a constant
//   bits 12-15   guard predicate          bits 64-71   register c
//   bits 16-23   result register          bits 72-     modifiers, which depend on the opcode
#include "common/code/instruction.h"

#include <algorithm>
#include <cstring>
#include <initializer_list>

namespace replaycheck::code {
namespace {

// An instruction's guard, in bits 12 to 15: PT, the predicate that is always true, and its
// negation.
constexpr uint8_t kGuardAlways = 0x7;
constexpr uint8_t kGuardNever = 0xf;

// Bits 0 to 8. An instruction of the uniform datapath has kUniformBit set as well.
enum Opcode : uint16_t {
  kMov = 0x002,
  kR2p = 0x004,
  kCs2r = 0x005,
  kVote = 0x006,
  kSel = 0x007,
  kFsetp = 0x00b,
  kIsetp = 0x00c,
  kIadd3 = 0x010,
  kLea = 0x011,
  kLop3 = 0x012,
  kShf = 0x019,
  kPlop3 = 0x01c,
  kImad = 0x024,
  kImadWide = 0x025,
  kDsetp = 0x02a,
  kHfma2 = 0x031,
  kHsetp2 = 0x034,
  kIaddOrHfma2Mma = 0x035,
  kViadd = 0x036,
  kUniformBit = 0x080,
  kUiadd64 = 0x097,
  kUldc = 0x0b9,
  kR2urSm90 = 0x0ca,
  kCs2ur = 0x0cb,
  kFchk = 0x102,
  kNop = 0x118,
  kS2r = 0x119,
  kDepbar = 0x11a,
  kEndCollective = 0x11b,
  kB2r = 0x11c,
  kBar = 0x11d,
  kFirstControl = 0x140,
  kCallAbsolute = 0x143,
  kCallRelative = 0x144,
  kBra = 0x147,
  kBrx = 0x149,
  kJmp = 0x14a,
  kJmx = 0x14c,
  kExit = 0x14d,
  kLepc = 0x14e,
  kRet = 0x150,
  kBmov = 0x155,
  kBrxUniform = 0x158,
  kJmxUniform = 0x159,
  kBpt = 0x15c,
  kNanosleep = 0x15d,
  kLastControl = 0x15f,
  kLd = 0x180,
  kLdg = 0x181,
  kLdc = 0x182,
  kLdl = 0x183,
  kLds = 0x184,
  kSt = 0x185,
  kStg = 0x186,
  kStl = 0x187,
  kSts = 0x188,
  kShfl = 0x189,
  kAtom = 0x18a,
  kAtomCas = 0x18b,
  kRed = 0x18e,
  kCctl = 0x18f,
  kMembar = 0x192,
  // The forms of SUST and SURED.
  kFirstSurfaceStore = 0x19b,
  kLastSurfaceStore = 0x1a0,
  kAtomFloat = 0x1a2,
  kAtomgFloat = 0x1a3,
  kMultimemLoad = 0x1a4,
  kRedFloat = 0x1a6,
  kAtomg = 0x1a8,
  kAtomgCas = 0x1a9,
  kErrbar = 0x1ab,
  kLdcu = 0x1ac,
  kLdgsts = 0x1ae,
  kLdgDepbar = 0x1af,
  kTensorStore = 0x1b5,
  kTensorReduce = 0x1b6,
  kBulkCopy = 0x1ba,
  kBulkReduce = 0x1bb,
  kR2ur = 0x1c2,
  kS2ur = 0x1c3,
  kRedux = 0x1c4,
};

class Decoder {
 public:
  Decoder(std::string_view text, uint64_t offset, int sm) : offset_(offset), sm_(sm) {
    std::memcpy(words_.data(), &text[offset], kInstructionSize);
    opcode_ = Bits(0, 9);
    uniform_ = (opcode_ & 0x180U) == kUniformBit;
  }

  Instruction Run() {
    ReadPredicate(0, 12, uniform_ && opcode_ != kR2urSm90 && !Is({kVote | kUniformBit}));
    out_.conditional = Bits(12, 4) != kGuardAlways;
    out_.writes_surface = opcode_ >= kFirstSurfaceStore && opcode_ <= kLastSurfaceStore;
    if (opcode_ >= kFirstControl && opcode_ <= kLastControl) {
      if (Bits(12, 4) != kGuardNever) Control();
    } else if (!Memory() && !Special()) {
      Arithmetic();
    }
    return out_;
  }

 private:
  uint64_t Bits(unsigned first, unsigned count) const {
    uint64_t value = words_[first / 64] >> (first % 64);
    if (first < 64 && first + count > 64) value |= words_[1] << (64 - first);
    return value & ((uint64_t{1} << count) - 1);
  }
  bool Bit(unsigned bit) const { return Bits(bit, 1) != 0; }
  int64_t Signed(unsigned first, unsigned count) const {
    const uint64_t sign = uint64_t{1} << (count - 1);
    return static_cast<int64_t>((Bits(first, count) ^ sign) - sign);
  }
  bool Is(std::initializer_list<uint64_t> opcodes) const {
    return std::ranges::find(opcodes, opcode_) != opcodes.end();
  }

  Register Reg(unsigned first, bool uniform) const {
    if (!uniform) return Bits(first, 8) == 255 ? kNoRegister : Bits(first, 8);
    const unsigned width = sm_ >= 100 ? 7 : 6;
    const uint64_t index = Bits(first, width);
    return index == (1U << width) - 1 ? kNoRegister : kFirstUniform + index;
  }
  Register Predicate(unsigned first, bool uniform) const {
    if (Bits(first, 3) == 7) return kNoRegister;
    return (uniform ? kFirstUniformPredicate : kFirstPredicate) + Bits(first, 3);
  }
  // A predicate operand has three bits for its register, and then one that negates it.
  void ReadPredicate(size_t place, unsigned first, bool uniform) {
    out_.predicates_in[place] = Predicate(first, uniform);
    if (Bit(first + 3)) out_.negated_predicates |= 1U << place;
  }
  Operand RegOperand(unsigned first, bool uniform) const {
    const Register reg = Reg(first, uniform);
    return {.kind = reg == kNoRegister ? Operand::Kind::kZero : Operand::Kind::kRegister,
            .reg = reg};
  }
  Operand ConstantOperand(int64_t offset) const {
    return {.kind = Operand::Kind::kConstant,
            .bank = static_cast<uint8_t>(Bits(54, 5)),
            .value = static_cast<int32_t>(offset)};
  }

  // Bits 9 to 11 say what the 32-bit field holds, and whether it is the second or third operand.
  void Operands() {
    const uint64_t form = Bits(9, 3);
    Operand wide = RegOperand(32, uniform_ || form >= 6);
    if (form == 3 || form == 5) wide = ConstantOperand(static_cast<int64_t>(Bits(38, 16)));
    wide.negated = Bit(63);
    if (form == 2 || form == 4) {
      wide = {.kind = Operand::Kind::kImmediate, .value = static_cast<int32_t>(Signed(32, 32))};
    }
    Operand narrow = RegOperand(64, uniform_);
    narrow.negated = Bit(75);
    const bool swapped = form == 2 || form == 3 || form == 7;
    out_.a = RegOperand(24, uniform_);
    out_.b = swapped ? narrow : wide;
    out_.c = swapped ? wide : narrow;
  }

  // Keeps the operand in the 32-bit field as `b`, for instructions that have no third one.
  void TwoOperands() {
    const uint64_t form = Bits(9, 3);
    if (form == 2 || form == 3 || form == 7) out_.b = out_.c;
    out_.c = {};
  }

  void Arithmetic() {
    Operands();
    out_.result = Reg(16, uniform_);
    const uint64_t opcode = uniform_ && opcode_ != kUiadd64 ? opcode_ - kUniformBit : opcode_;
    if (!AddressArithmetic(opcode)) Predicates(opcode);
  }

  bool AddressArithmetic(uint64_t opcode) {
    switch (opcode) {
      case kMov:
        TwoOperands();
        out_.a = {};
        out_.op = Op::kMove;
        if (sm_ >= 120 && Bit(80)) out_.result_words = 2;
        return true;
      case kIaddOrHfma2Mma:
        if (sm_ < 120) return HalfConstant();
        if (Bit(73)) out_.result_words = 2;
        [[fallthrough]];
      case kViadd:
        TwoOperands();
        out_.a.negated = Bit(72);
        out_.op = Bit(74) ? Op::kOther : Op::kAdd;
        return true;
      case kHfma2:
        return HalfConstant();
      case kUiadd64:
        out_.result_words = 2;
        [[fallthrough]];
      case kIadd3:
        out_.a.negated = Bit(72);
        return WithCarry(Op::kAdd);
      case kLea:
        out_.a.negated = Bit(72);
        out_.detail = Bits(75, 5);
        if (!Bit(80)) out_.c = {};
        return WithCarry(Bit(80) ? Op::kOther : Op::kShiftAdd);
      case kImadWide:
        out_.result_words = 2;
        [[fallthrough]];
      case kImad:
        return WithCarry(Op::kMultiplyAdd);
      case kShf:
        if (!Bit(76) && !Bit(80)) out_.op = Op::kShiftLeft;
        return true;
      case kLop3:
        out_.op = Op::kLogic;
        out_.detail = Bits(72, 8);
        out_.b.negated = out_.c.negated = false;
        out_.predicates_out[0] = Predicate(81, uniform_);
        return true;
      default:
        return false;
    }
  }

  // Bit 74 adds a carry. The result is then the upper half of a 64-bit sum, and only lower halves
  // are followed.
  bool WithCarry(Op op) {
    out_.predicates_out[0] = Predicate(81, uniform_);
    if (Bit(74)) ReadPredicate(1, 87, uniform_);
    out_.op = Bit(74) ? Op::kOther : op;
    return true;
  }

  // Recognises an HFMA2 that computes -0 * 0 + immediate. The compiler loads constants so, to use
  // an idle unit.
  bool HalfConstant() {
    if (out_.a.kind != Operand::Kind::kZero || out_.b.kind != Operand::Kind::kZero ||
        out_.c.kind != Operand::Kind::kImmediate) {
      return false;
    }
    TwoOperands();
    out_.op = Op::kMove;
    return true;
  }

  void Predicates(uint64_t opcode) {
    switch (opcode) {
      case kSel:
        TwoOperands();
        out_.op = Op::kSelect;
        ReadPredicate(1, 87, uniform_);
        break;
      case kVote:
        out_.a = out_.b = out_.c = {};
        ReadPredicate(1, 87, false);
        out_.predicates_out[0] = Predicate(81, uniform_);
        break;
      case kPlop3:
        out_.a = out_.b = out_.c = {};
        out_.op = Op::kPredicateLogic;
        out_.detail = Bits(64, 3) | (Bits(72, 5) << 3U);
        ReadPredicate(2, 77, uniform_);
        ReadPredicate(3, 68, uniform_ || Bit(67));
        SetsPredicates();
        break;
      case kIsetp:
        IntegerComparison();
        [[fallthrough]];
      case kFsetp:
      case kDsetp:
      case kHsetp2:
        TwoOperands();
        SetsPredicates();
        break;
      case kR2p:
      case kFchk:
        out_.result = kNoRegister;
        break;
      default:
        break;
    }
  }

  void IntegerComparison() {
    constexpr uint64_t kAlwaysTrue = 7;
    out_.op = Op::kCompare;
    out_.detail = Bits(74, 2);
    out_.is_signed = Bit(73);
    if (Bits(76, 3) != kAlwaysTrue) out_.comparison = static_cast<Comparison>(Bits(76, 3));
    if (sm_ >= 100 && Bit(80)) out_.compared = Compared::kPairs;
    if (!Bit(72)) return;
    out_.compared = Compared::kUpperHalves;
    ReadPredicate(2, 68, uniform_);
  }

  void SetsPredicates() {
    out_.result = kNoRegister;
    out_.predicates_out = {Predicate(81, uniform_), Predicate(84, uniform_)};
    ReadPredicate(1, 87, uniform_);
  }

  bool Special() {
    if (Is({kS2r, kS2ur, kCs2r, kCs2ur})) {
      SpecialRegister();
    } else if (Is({kR2ur, kR2urSm90, kRedux})) {
      out_.op = opcode_ == kRedux ? Op::kOther : Op::kMove;
      out_.result = Reg(16, true);
      out_.b = RegOperand(24, false);
    } else if (opcode_ == kShfl) {
      out_.result = Reg(16, false);
      out_.a = RegOperand(24, false);
    } else if (opcode_ == kBar) {
      out_.op = Op::kBlockVote;
      if (Bits(77, 2) == 2) ReadPredicate(1, 87, false);
    } else if (opcode_ == kB2r) {
      out_.op = Op::kBlockVoteResult;
      out_.result = Reg(16, false);
      out_.predicates_out[0] = Predicate(81, false);
    } else if (Is({kBulkCopy, kBulkReduce})) {
      const bool to_shared = Bit(73);
      if (!to_shared) out_.op = Op::kBulkStore;
      out_.a = RegOperand(32, true);
    } else if (Is({kTensorStore, kTensorReduce})) {
      out_.op = Op::kTensorStore;
    } else if (opcode_ == kMembar) {
      out_.op = Op::kFence;
      out_.strong = Bits(76, 3) == 2 || Bits(76, 3) == 3;
    } else {
      return Is({kNop, kDepbar, kEndCollective, kCctl, kErrbar, kLdgDepbar});
    }
    return true;
  }

  void SpecialRegister() {
    constexpr uint64_t kZeroRegister = 0xff;
    constexpr uint64_t kFirstClock = 0x50;
    constexpr uint64_t kLastClock = 0x53;
    const uint64_t source = Bits(72, 8);
    out_.result = Reg(16, Is({kS2ur, kCs2ur}));
    if (Is({kCs2r, kCs2ur}) && Bit(80)) out_.result_words = 2;
    out_.op = source >= kFirstClock && source <= kLastClock ? Op::kClock : Op::kThreadIndex;
    out_.detail = source;
    if (source == kZeroRegister) out_.op = Op::kMove;
  }

  void Control() {
    if (Is({kLepc, kBmov})) out_.result = Reg(16, false);
    if (opcode_ == kNanosleep) out_.op = Op::kSleep;
    if (opcode_ == kBpt) out_.op = Op::kTrap;
    if (opcode_ == kExit) out_.op = Op::kExit;
    if (opcode_ == kRet) out_.op = Op::kReturn;
    if (opcode_ == kBra) out_.op = Op::kBranch;
    if (Is({kBrx, kBrxUniform, kJmp, kJmx, kJmxUniform})) out_.op = Op::kIndirectBranch;
    if (Is({kCallAbsolute, kCallRelative})) {
      out_.op = Bits(9, 3) == 1 || Bit(91) ? Op::kIndirectCall : Op::kCall;
    }
    if (out_.op == Op::kIndirectCall || Is({kBrx, kBrxUniform})) {
      out_.a = RegOperand(24, Bit(91));
    }
    if (Is({kBra, kCallRelative})) {
      int64_t words = Signed(34, 48);
      if (sm_ >= 90) words = (words * 256) + static_cast<int64_t>(Bits(16, 8));
      out_.target = static_cast<int64_t>(offset_ + kInstructionSize) + (4 * words);
    }
    if (!Is({kBra, kBrx, kExit, kRet, kCallAbsolute, kCallRelative})) return;
    ReadPredicate(1, 87, false);
    if (Bits(87, 4) != 7) out_.conditional = true;
    if (opcode_ != kBra) return;
    // BRA.DIV and BRA.CONV depend on whether the warp has diverged.
    if (Bit(33)) out_.conditional = out_.by_divergence = true;
    if (Bits(9, 3) == 2) {
      ReadPredicate(2, 24, true);
      out_.conditional = true;
    }
  }

  bool Memory() {
    if (Is({kLdc, kLdcu, kUldc})) {
      out_.op = Op::kLoadConstant;
      out_.result = Reg(16, opcode_ != kLdc);
      if (opcode_ != kUldc) out_.a = RegOperand(24, opcode_ == kLdcu);
      out_.b = ConstantOperand(opcode_ == kLdcu ? Signed(37, 17) : Signed(38, 16));
      if (opcode_ == kLdcu) ReadPredicate(0, 12, true);
      SizeOfLoadOrStore();
      return true;
    }
    if (Is({kLd, kLdg, kLdl, kLds, kMultimemLoad})) {
      out_.op = Op::kLoad;
      out_.result = Reg(16, false);
    } else if (Is({kSt, kStg, kStl, kSts})) {
      out_.op = Op::kStore;
    } else if (Is({kAtom, kAtomCas, kAtomFloat, kAtomg, kAtomgCas, kAtomgFloat, kRed, kRedFloat})) {
      out_.op = Op::kAtomic;
    } else {
      return opcode_ == kLdgsts;
    }
    if (Is({kLdl, kStl})) out_.space = Space::kLocal;
    if (Is({kLds, kSts})) out_.space = Space::kShared;
    if (out_.op != Op::kLoad) out_.b = RegOperand(32, false);
    if (out_.op == Op::kAtomic) {
      Atomic();
    } else {
      SizeOfLoadOrStore();
    }
    AddressAndScope();
    return true;
  }

  void SizeOfLoadOrStore() {
    constexpr std::array<uint8_t, 8> kSizes = {1, 1, 2, 2, 4, 8, 16, 16};
    out_.size = kSizes[Bits(73, 3)];
    out_.is_signed = out_.size < 4 && Bit(73);
    out_.result_words = std::max(1, out_.size / 4);
  }

  void Atomic() {
    if (!Is({kRed, kRedFloat})) out_.result = Reg(16, false);
    const uint64_t type = Bits(73, 3);
    const bool is_float = Is({kAtomFloat, kAtomgFloat, kRedFloat});
    out_.size = !is_float && (type == 2 || type == 5 || type == 6) ? 8 : 4;
    out_.result_words = out_.size / 4;
    const uint64_t operation = Bits(87, Is({kRed, kRedFloat}) ? 3 : 4);
    // Add, increment and decrement.
    if (operation == 0 || operation == 3 || operation == 4) out_.atomic = AtomicKind::kCount;
    if (operation == 8) out_.atomic = AtomicKind::kExchange;
    if (Is({kAtomCas, kAtomgCas})) out_.atomic = AtomicKind::kCompareAndSwap;
  }

  void AddressAndScope() {
    out_.a = RegOperand(24, false);
    // Without a uniform register, the generic forms have a 32-bit offset and keep data in bit 64.
    const bool long_offset = Is({kLd, kSt}) && !Bit(91);
    const bool new_atomic = sm_ >= 100 && out_.op == Op::kAtomic;
    out_.offset =
        static_cast<int32_t>(long_offset ? Signed(32, 32) : Signed(40, new_atomic ? 23 : 24));
    if (long_offset && opcode_ == kSt) out_.b = RegOperand(64, false);
    // From sm_80 the uniform register is most often a cache descriptor, and no part of the address.
    const bool descriptor = new_atomic || (sm_ >= 80 && Bit(out_.op == Op::kAtomic ? 71 : 76));
    if (Bit(91) && !descriptor) out_.c = RegOperand(out_.op == Op::kLoad ? 32 : 64, true);
    if (out_.space != Space::kGlobal) return;
    // These values mean STRONG.GPU, STRONG.SYS and MMIO. They were renumbered in sm_80.
    const uint64_t scope = Bits(77, 4);
    out_.strong = sm_ >= 80 ? scope == 7 || scope == 8 || scope == 10 || scope == 12
                            : scope == 10 || scope == 11 || scope == 14 || scope == 15;
  }

  std::array<uint64_t, 2> words_{};
  uint64_t offset_;
  int sm_;
  uint64_t opcode_ = 0;
  bool uniform_ = false;
  Instruction out_;
};

}  // namespace

Instruction Decode(std::string_view text, uint64_t offset, int sm) {
  return Decoder(text, offset, sm).Run();
}

void FixGuard(std::span<char> instruction, bool holds) {
  const unsigned guard = holds ? kGuardAlways : kGuardNever;
  instruction[1] =
      static_cast<char>((static_cast<uint8_t>(instruction[1]) & 0x0fU) | (guard << 4U));
}

bool StartsDependentLaunch(std::string_view text) {
  constexpr uint16_t kPreExit = 0x82d;
  constexpr uint16_t kOpcodeAndForm = 0xfff;
  for (size_t at = 0; at + kInstructionSize <= text.size(); at += kInstructionSize) {
    uint16_t first = 0;
    std::memcpy(&first, &text[at], sizeof first);
    if ((first & kOpcodeAndForm) == kPreExit) return true;
  }
  return false;
}

}  // namespace replaycheck::code
