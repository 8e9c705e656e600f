#include "common/code/binding.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace replaycheck::code {
namespace {

// Two small integers side by side can look like a pointer, but like a smaller one than any real
// one.
constexpr Address kLowestPointer = 0x10000;
constexpr Address kLowestGuess = Address{1} << 32U;
constexpr Address kHighestPointer = Address{1} << 57U;

struct Result {
  // The pointer that the sum starts from; zero if it has none.
  Address base = 0;
  // The lower half of the whole sum.
  uint32_t low = 0;
  bool exact = true;
  // A term that could have been the pointer is unknown.
  bool hidden = false;

  Address Pointer() const { return base + static_cast<int32_t>(low - static_cast<uint32_t>(base)); }
};

class Evaluator {
 public:
  Evaluator(const KernelCode& code, const Binding& binding, bool reads = true)
      : code_(code), binding_(binding), reads_(reads) {}

  Result Evaluate(const Formula& formula) const {
    Result result{.low = static_cast<uint32_t>(formula.constant), .exact = formula.exact};
    for (const Term& term : formula.terms) {
      const std::optional<uint64_t> value = ValueOf(term, result.exact);
      if (!value) {
        result.exact = false;
        result.hidden = true;
        continue;
      }
      result.low += static_cast<uint32_t>(*value) * static_cast<uint32_t>(term.scale);
      const bool wide =
          term.wide || term.kind == Term::Kind::kGlobal || term.kind == Term::Kind::kLoad;
      if (wide && term.scale == 1 && *value >= kLowestPointer && *value < kHighestPointer) {
        result.base = std::max(result.base, *value);
      }
    }
    return result;
  }

  std::optional<uint64_t> Argument(uint32_t offset, size_t size) const {
    uint64_t value = 0;
    if (binding_.arguments == nullptr) {
      if (offset + size > binding_.packed.size()) return std::nullopt;
      std::memcpy(&value, &binding_.packed[offset], size);
      return value;
    }
    const auto after = std::ranges::upper_bound(code_.parameters, offset, {}, &Parameter::offset);
    if (after == code_.parameters.begin()) return std::nullopt;
    const size_t index = after - 1 - code_.parameters.begin();
    const Parameter& parameter = code_.parameters[index];
    const char* bytes = static_cast<const char*>(binding_.arguments[index]);
    if (bytes == nullptr || offset + size > parameter.offset + parameter.size) return std::nullopt;
    std::memcpy(&value, bytes + (offset - parameter.offset), size);
    return value;
  }

 private:
  std::optional<uint64_t> ValueOf(const Term& term, bool& exact) const {
    if (term.kind == Term::Kind::kArgument) return Argument(term.index, term.wide ? 8 : 4);
    if (term.kind == Term::Kind::kGlobal) {
      const bool known = term.index < binding_.globals.size() && binding_.globals[term.index] != 0;
      return known ? std::optional(binding_.globals[term.index]) : std::nullopt;
    }
    if (term.kind == Term::Kind::kLoad) {
      if (!reads_ || !binding_.read) return std::nullopt;
      const Result from = Evaluate(term.operands[0]);
      exact = exact && from.exact;
      return from.base == 0 ? std::nullopt : (*binding_.read)(from.Pointer());
    }
    const Result left = Evaluate(term.operands[0]);
    const Result right = Evaluate(term.operands[1]);
    if (!left.exact || !right.exact) return std::nullopt;
    if (term.kind == Term::Kind::kProduct) return left.low * right.low;
    return term.kind == Term::Kind::kXor ? left.low ^ right.low : left.low & right.low;
  }

  const KernelCode& code_;
  const Binding& binding_;
  bool reads_;
};

Touch ToTouch(const Access& access, const Result& address) {
  // With an unknown index, what is known of the sum may lie before the buffer.
  return {.address = address.exact ? address.Pointer() : std::max(address.base, address.Pointer()),
          .size = address.exact ? access.size : 0,
          .uses = access.uses};
}

void MarkSelfWritten(Touches& touches, std::span<const Address> bases, bool hidden_writes) {
  for (size_t poll = 0; poll < touches.size(); ++poll) {
    if (!touches[poll].Has(kPolls)) continue;
    // Split-K kernels poll one counter of many, and set it through a pointer that they compute.
    if (hidden_writes && !touches[poll].Exact() && !touches[poll].Has(kGuessed))
      touches[poll].uses |= kSelfWritten;
    for (size_t write = 0; write < touches.size(); ++write) {
      const bool exact = touches[poll].Exact() && touches[write].Exact();
      if (touches[write].Has(kWrites) &&
          (exact ? touches[poll].Overlaps(touches[write]) : bases[poll] == bases[write])) {
        touches[poll].uses |= kSelfWritten;
      }
    }
  }
}

}  // namespace

void Bind(const KernelCode& code, const Binding& binding, Action& action) {
  const Evaluator evaluator(code, binding);
  const Evaluator without_reads(code, binding, false);
  action.touches.clear();
  action.flags &= ~(kHiddenPolls | kHiddenWrites);
  if (code.hidden_polls) action.flags |= kHiddenPolls;
  if (code.hidden_writes) action.flags |= kHiddenWrites;
  std::array<Address, kMaxTouches> bases{};
  for (const Access& access : code.accesses) {
    const bool worth_reading = (access.uses & (kPolls | kWrites)) != 0;
    const Result address = (worth_reading ? evaluator : without_reads).Evaluate(access.address);
    if (address.base >= ((access.uses & kGuessed) != 0 ? kLowestGuess : kLowestPointer)) {
      bases[action.touches.size()] = address.base;
      action.touches.push_back(ToTouch(access, address));
    } else if (address.hidden) {
      if ((access.uses & kPolls) != 0) action.flags |= kHiddenPolls;
      if ((access.uses & kWrites) != 0) action.flags |= kHiddenWrites;
    }
  }
  if (code.waits) MarkSelfWritten(action.touches, bases, code.hidden_writes);
}

bool LoadsPointers(const KernelCode& code) {
  return std::ranges::any_of(code.accesses, [](const Access& access) {
    return (access.uses & (kPolls | kWrites)) != 0 &&
           std::ranges::count(access.address.terms, Term::Kind::kLoad, &Term::kind) != 0;
  });
}

std::vector<KnownStore> KnownStores(const KernelCode& code, const Binding& binding) {
  const Evaluator evaluator(code, binding);
  std::vector<KnownStore> stores;
  for (const Access& access : code.accesses) {
    if (!access.value) continue;
    const Result address = evaluator.Evaluate(access.address);
    const Result value = evaluator.Evaluate(*access.value);
    if (address.base == 0 || !address.exact || !value.exact) continue;
    stores.push_back(
        {.touch = ToTouch(access, address), .value = value.low, .certain = access.certain});
  }
  return stores;
}

std::string PackArguments(const KernelCode& code, const Binding& binding) {
  if (binding.arguments == nullptr) return std::string(binding.packed);
  std::string packed;
  for (size_t index = 0; index < code.parameters.size(); ++index) {
    const Parameter& parameter = code.parameters[index];
    if (binding.arguments[index] == nullptr) continue;
    packed.resize(std::max<size_t>(packed.size(), parameter.offset + parameter.size));
    std::memcpy(&packed[parameter.offset], binding.arguments[index], parameter.size);
  }
  return packed;
}

}  // namespace replaycheck::code
