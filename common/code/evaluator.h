// Evaluates a formula with the arguments of one launch, for the first thread of its grid.
//
// A formula has only the lower 32 bits of an address. The upper bits come from the term that is the
// pointer, called the base. Evaluated::Pointer puts the two together.
#pragma once

#include <algorithm>
#include <optional>

#include "common/code/binding.h"
#include "common/code/bytes.h"

namespace replaycheck::code {

// A value below this is not taken for a pointer: it is an integer, or null with an offset.
inline constexpr Address kLowestPointer = 0x10000;
// Nor is one from this up, as a virtual address has at most 57 bits.
inline constexpr Address kHighestPointer = Address{1} << 57U;

struct Evaluated {
  // The pointer that the sum starts from; zero if it has none.
  Address base = 0;
  // The lower half of the whole sum.
  uint32_t low = 0;
  bool exact = true;
  // A term that could have been the pointer is unknown.
  bool hidden = false;
  // The pointer was loaded from the first entry of a table, and other threads may load other
  // entries.
  bool one_of_many = false;

  Address Pointer() const { return base + static_cast<int32_t>(low - static_cast<uint32_t>(base)); }

  // Adds a term, whose value is unset if it is unknown.
  void Add(std::optional<uint64_t> value, int32_t scale, bool may_be_pointer) {
    if (!value) [[unlikely]] {
      exact = false;
      hidden = hidden || may_be_pointer;
      return;
    }
    low += static_cast<uint32_t>(*value) * static_cast<uint32_t>(scale);
    if (may_be_pointer && *value >= kLowestPointer && *value < kHighestPointer)
      base = std::max(base, *value);
  }
};

// Unset unless one parameter has all these bytes of the arguments.
inline std::optional<ArgumentPlace> PlaceOf(const KernelCode& code, uint32_t offset, size_t size) {
  const auto after = std::ranges::upper_bound(code.parameters, offset, {}, &Parameter::offset);
  if (after == code.parameters.begin()) return std::nullopt;
  const auto index = static_cast<uint32_t>(after - 1 - code.parameters.begin());
  const Parameter& parameter = code.parameters[index];
  if (offset + size > parameter.offset + parameter.size) return std::nullopt;
  return ArgumentPlace{.parameter = index,
                       .offset_in_parameter = offset - parameter.offset,
                       .offset_in_all = offset};
}

// Unset if the launch has no argument there.
template <class Word>
[[gnu::always_inline]] inline std::optional<uint64_t> ReadArgument(const Binding& binding,
                                                                   const ArgumentPlace& place) {
  const char* bytes = nullptr;
  if (binding.arguments != nullptr) {
    if (binding.arguments[place.parameter] == nullptr) return std::nullopt;
    bytes =
        static_cast<const char*>(binding.arguments[place.parameter]) + place.offset_in_parameter;
  } else {
    if (place.offset_in_all + sizeof(Word) > binding.packed.size()) return std::nullopt;
    bytes = &binding.packed[place.offset_in_all];
  }
  return At<Word>({bytes, sizeof(Word)}, 0);
}

class Evaluator {
 public:
  // Which of the formula's loads from memory are made.
  enum class Reads : uint8_t { kNone, kPointers, kAll };

  Evaluator(const KernelCode& code, const Binding& binding, Reads reads)
      : code_(code), binding_(binding), reads_(binding.read ? reads : Reads::kNone) {}

  [[gnu::hot]] Evaluated Evaluate(const Formula& formula) const {
    Evaluated sum{.low = static_cast<uint32_t>(formula.constant), .exact = formula.exact};
    for (const Term& term : formula.terms) {
      const std::optional<uint64_t> value = ValueOf(term, sum);
      const bool may_be_pointer =
          term.scale == 1 &&
          (term.wide || term.kind == Term::Kind::kGlobal || term.kind == Term::Kind::kLoad);
      sum.Add(value, term.scale, may_be_pointer);
    }
    return sum;
  }

  // The lower 32 bits of the value; unset unless every term is known.
  std::optional<uint32_t> Number(const Formula& formula) const {
    const Evaluated sum = Evaluate(formula);
    return sum.exact ? std::optional(sum.low) : std::nullopt;
  }

  // The sum in 64 bits, for a formula whose Number is known.
  uint64_t WholeNumber(const Formula& formula) const {
    uint64_t whole = static_cast<uint32_t>(formula.constant);
    Evaluated ignored;
    for (const Term& term : formula.terms) whole += ValueOf(term, ignored).value_or(0) * term.scale;
    return whole;
  }

  // Four or eight bytes at that offset in the arguments; unset if the launch has none there.
  std::optional<uint64_t> Argument(uint32_t offset, size_t size) const {
    // Packed arguments can be read even where the kernel's parameters are not known.
    const std::optional<ArgumentPlace> place = binding_.arguments == nullptr
                                                   ? ArgumentPlace{.offset_in_all = offset}
                                                   : PlaceOf(code_, offset, size);
    if (!place) return std::nullopt;
    return size == sizeof(uint64_t) ? ReadArgument<uint64_t>(binding_, *place)
                                    : ReadArgument<uint32_t>(binding_, *place);
  }

 private:
  [[gnu::hot]] std::optional<uint64_t> ValueOf(const Term& term, Evaluated& sum) const {
    if (term.kind == Term::Kind::kArgument) return Argument(term.index, term.wide ? 8 : 4);
    if (term.kind == Term::Kind::kGlobal) {
      const bool known = term.index < binding_.globals.size() && binding_.globals[term.index] != 0;
      return known ? std::optional(binding_.globals[term.index]) : std::nullopt;
    }
    if (term.kind == Term::Kind::kLoad || term.kind == Term::Kind::kWord) return Load(term, sum);
    const std::optional<uint32_t> left = Number(term.operands[0]);
    const std::optional<uint32_t> right = Number(term.operands[1]);
    if (!left || !right) return std::nullopt;
    if (term.kind == Term::Kind::kProduct) return *left * *right;
    return term.kind == Term::Kind::kXor ? *left ^ *right : *left & *right;
  }

  std::optional<uint64_t> Load(const Term& term, Evaluated& sum) const {
    const bool pointer = term.kind == Term::Kind::kLoad;
    if (reads_ < (pointer ? Reads::kPointers : Reads::kAll)) return std::nullopt;
    const Evaluated from = Evaluate(term.operands[0]);
    const bool from_table = !from.exact || term.operands[0].strides.Any() || from.one_of_many;
    if (from.base == 0 || (from_table && !pointer)) return std::nullopt;
    sum.exact = sum.exact && !from_table;
    sum.one_of_many = sum.one_of_many || from_table;
    return (*binding_.read)(from.Pointer(), pointer ? sizeof(Address) : sizeof(uint32_t));
  }

  const KernelCode& code_;
  const Binding& binding_;
  Reads reads_;
};

}  // namespace replaycheck::code
