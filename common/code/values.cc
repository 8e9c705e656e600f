#include "common/code/values.h"

#include <algorithm>

namespace replaycheck::code {
namespace {

constexpr size_t kMaxTerms = 4;
constexpr int kMaxDepth = 3;

}  // namespace

Values::Values() {
  Intern({.exact = false, .data = true});
  Intern({.exact = false});
  Intern({});
}

ValueId Values::Intern(const Value& value) {
  const auto [found, added] =
      value_ids_.try_emplace(std::tuple(value.constant, value.exact, value.data, value.terms),
                             static_cast<ValueId>(values_.size()));
  if (added) values_.push_back(value);
  return found->second;
}

std::optional<uint32_t> Values::AsConstant(ValueId id) const {
  const Value& value = (*this)[id];
  return value.exact && value.terms.empty() ? std::optional(value.constant) : std::nullopt;
}

bool Values::Contains(ValueId id, Atom::Kind kind) const {
  return std::ranges::any_of((*this)[id].terms,
                             [&](const auto& term) { return atoms_[term.first].kind == kind; });
}

Value::Terms Values::Pointers(ValueId id) const {
  Value::Terms pointers;
  std::ranges::copy_if((*this)[id].terms, std::back_inserter(pointers), [&](const auto& term) {
    const Atom& atom = atoms_[term.first];
    return term.second == 1 &&
           (atom.kind == Atom::Kind::kGlobal || atom.kind == Atom::Kind::kLoad ||
            (atom.kind == Atom::Kind::kArgument && atom.offset % 8 == 0));
  });
  return pointers;
}

int Values::Depth(ValueId id) const {
  int depth = 0;
  for (const auto& term : (*this)[id].terms) depth = std::max(depth, atoms_[term.first].depth);
  return depth;
}

ValueId Values::Constant(uint32_t constant) { return Intern({.constant = constant}); }

ValueId Values::Leaf(const Atom& atom) {
  if (atom.depth > kMaxDepth) return ValueId::kData;
  const auto [found, added] = atom_ids_.try_emplace(
      std::tuple(atom.kind, atom.offset, atom.symbol, atom.left, atom.right), atoms_.size());
  if (added) atoms_.push_back(atom);
  const bool data = atom.kind != Atom::Kind::kDriver && atom.kind != Atom::Kind::kStack;
  return Intern({.data = data, .terms = {{found->second, 1}}});
}

ValueId Values::Load(ValueId address) {
  if ((*this)[address].terms.empty()) return ValueId::kData;
  return Leaf({.kind = Atom::Kind::kLoad, .left = address, .depth = Depth(address) + 1});
}

ValueId Values::Unknown(ValueId left, ValueId right) const {
  return (*this)[left].data || (*this)[right].data ? ValueId::kData : ValueId::kIndex;
}

ValueId Values::Add(ValueId left, ValueId right) {
  if (left == ValueId::kZero) return right;
  if (right == ValueId::kZero) return left;
  Value sum = (*this)[left];
  const Value& other = (*this)[right];
  sum.constant += other.constant;
  sum.exact = sum.exact && other.exact;
  sum.data = sum.data || other.data;
  for (const auto& term : other.terms) {
    auto* at = std::ranges::lower_bound(sum.terms, std::pair(term.first, 0U));
    if (at == sum.terms.end() || at->first != term.first) {
      sum.terms.insert(at, term);
      continue;
    }
    at->second += term.second;
    if (at->second == 0) sum.terms.erase(at);
  }
  while (sum.terms.size() > kMaxTerms) {
    // A pointer has the factor one, so the largest factor is the safest to forget.
    sum.terms.erase(std::ranges::max_element(sum.terms, {}, [](auto term) { return term.second; }));
    sum.exact = false;
  }
  return Intern(sum);
}

ValueId Values::Multiply(ValueId left, ValueId right) {
  if (AsConstant(left)) std::swap(left, right);
  const std::optional<uint32_t> factor = AsConstant(right);
  if (!factor) return Combine(Atom::Kind::kProduct, left, right);
  if (*factor == 0) return ValueId::kZero;
  Value product = (*this)[left];
  product.constant *= *factor;
  for (auto& term : product.terms) term.second *= *factor;
  return Intern(product);
}

ValueId Values::Xor(ValueId left, ValueId right) {
  const std::optional<uint32_t> a = AsConstant(left);
  const std::optional<uint32_t> b = AsConstant(right);
  if (a && b) return Constant(*a ^ *b);
  // Debug builds swap two registers with three exclusive-ors.
  for (const auto& [outer, other] : {std::pair(left, right), std::pair(right, left)}) {
    const Value& value = (*this)[outer];
    if (value.terms.size() != 1 || value.terms[0].second != 1 || value.constant != 0) continue;
    const Atom& inner = atoms_[value.terms[0].first];
    if (inner.kind == Atom::Kind::kXor && inner.left == other) return inner.right;
    if (inner.kind == Atom::Kind::kXor && inner.right == other) return inner.left;
  }
  return Combine(Atom::Kind::kXor, left, right);
}

ValueId Values::And(ValueId left, ValueId right) {
  if (AsConstant(left)) std::swap(left, right);
  const std::optional<uint32_t> mask = AsConstant(right);
  if (const std::optional<uint32_t> both = AsConstant(left); both && mask) {
    return Constant(*both & *mask);
  }
  // Aligning a pointer keeps it in its buffer.
  if (mask && ~*mask < 256) return Add(left, ValueId::kIndex);
  return Combine(Atom::Kind::kAnd, left, right);
}

ValueId Values::Combine(Atom::Kind kind, ValueId left, ValueId right) {
  for (const ValueId operand : {left, right}) {
    if (!(*this)[operand].exact || Contains(operand, Atom::Kind::kDriver)) {
      return Unknown(left, right);
    }
  }
  return Leaf({.kind = kind,
               .left = left,
               .right = right,
               .depth = std::max(Depth(left), Depth(right)) + 1});
}

ValueId Values::Join(ValueId left, ValueId right) {
  if (left == right) return left;
  const Value& a = (*this)[left];
  const Value& b = (*this)[right];
  Value both{.constant = a.constant == b.constant ? a.constant : 0,
             .exact = false,
             .data = a.data || b.data};
  std::ranges::set_intersection(a.terms, b.terms, std::back_inserter(both.terms));
  return Intern(both);
}

}  // namespace replaycheck::code
