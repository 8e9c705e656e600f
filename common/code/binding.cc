#include "common/code/binding.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "common/code/evaluator.h"

namespace replaycheck::code {
namespace {

using Reads = Evaluator::Reads;

// Where the program's pages are not known, only an argument above 4 GiB is taken for a pointer. A
// smaller one is more likely an integer.
constexpr Address kLowestGuess = Address{1} << 32U;
// Turns a limit in cycles into the shortest time that it can mean. No GPU's clock is faster than
// this.
constexpr uint64_t kMostCyclesInNanosecond = 3;

// The distance in bytes from the element of the grid's first thread to that of its last.
uint64_t SpanOf(const Strides& strides, const Action& action) {
  const uint64_t threads = action.block[0];
  const uint64_t last_block = action.grid[0] - 1;
  return (strides.thread * (threads - 1)) + (strides.block * last_block) +
         (strides.block_start * last_block * threads);
}

[[gnu::always_inline]] inline MemoryAccess ToAccess(const Strides& strides, uint64_t size,
                                                    AccessFlags uses, const Evaluated& address,
                                                    const Action& action) {
  const bool has_grid = action.grid[0] != 0 && action.block[0] != 0;
  const uint64_t span = has_grid ? SpanOf(strides, action) : 0;
  const bool exact = address.exact && (has_grid || !strides.Any());
  // An unknown index may make up for a negative offset, so the known part of the sum can lie before
  // the buffer. The buffer's own start is used then.
  MemoryAccess access{
      .address = exact ? address.Pointer() : std::max(address.base, address.Pointer()),
      .uses = uses & ~kDense};
  if (span != 0) {
    access.size = span + size;
    access.uses = uses | kIndexed | (exact ? 0 : kOpenEnded);
  } else if (exact) {
    access.size = size;
  }
  return access;
}

// Cuts an indexed access down to the pattern's span, if it has one.
[[gnu::hot, gnu::noinline]] void KeepWithinSpan(const AccessPattern& pattern,
                                                const Evaluator& evaluator, MemoryAccess& access) {
  if (!pattern.span || !access.Has(kIndexed)) return;
  const std::optional<uint32_t> span = evaluator.Number(*pattern.span);
  // The count has 32 bits, so it says nothing of a longer array.
  if (!span || *span == 0 || access.size > UINT32_MAX) {
    access.uses &= ~kDense;
  } else {
    access.size = std::min<uint64_t>(access.size, *span);
  }
}

[[gnu::hot, gnu::noinline]] Evaluated EvaluateAddress(const KernelCode& code,
                                                      const Binding& binding,
                                                      const AccessPattern& pattern) {
  const bool worth_reading = (pattern.uses & (kPolls | kWrites)) != 0;
  return Evaluator(code, binding, worth_reading ? Reads::kAll : Reads::kNone)
      .Evaluate(pattern.address);
}

// Whether two accesses of one launch can overlap. An unknown index is taken to move an access only
// upwards, and to keep it in its buffer.
bool MayOverlap(const MemoryAccess& one, const MemoryAccess& other, bool same_base) {
  if (one.Bounded() && other.Bounded()) return one.Overlaps(other);
  const auto can_reach = [](const MemoryAccess& from, const MemoryAccess& to) {
    return !to.Bounded() || from.address < to.address + to.size;
  };
  return same_base && can_reach(one, other) && can_reach(other, one);
}

// Marks each poll of memory that the launch may write itself, as it would a lock or a barrier.
[[gnu::hot, gnu::noinline]] void MarkSelfWritten(MemoryAccesses& accesses,
                                                 std::span<const Address> bases,
                                                 bool hidden_signals) {
  for (size_t poll = 0; poll < accesses.size(); ++poll) {
    if (!accesses[poll].Has(kPolls)) continue;
    // Split-K kernels poll one counter of many, and set it through a pointer that they compute.
    if (hidden_signals && !accesses[poll].Bounded()) accesses[poll].uses |= kSelfWritten;
    for (size_t write = 0; write < accesses.size(); ++write) {
      if (accesses[write].Has(kWrites) &&
          MayOverlap(accesses[poll], accesses[write], bases[poll] == bases[write]))
        accesses[poll].uses |= kSelfWritten;
    }
  }
}

void NoteHidden(AccessFlags uses, Action& action) {
  if ((uses & kPolls) != 0) action.flags |= kHiddenPolls;
  if ((uses & kWrites) == 0) return;
  action.flags |= kHiddenWrites | ((uses & (kStrong | kFenced)) != 0 ? kHiddenSignals : 0);
}

// A guess in host-visible memory may displace another access.
bool HasRoomForGuess(const Action& action, bool host_visible) {
  return host_visible || action.accesses.size() < kMaxAccesses;
}

// Calls `visit` with each word of the arguments whose value could be a pointer. Some kernels have
// thousands of bytes of them, and most are small numbers.
template <class Visit>
void ForEachLargeWord(const KernelCode& code, const Binding& binding, const Visit& visit) {
  const Address lowest = binding.pages == nullptr
                             ? kLowestGuess
                             : std::max(kLowestPointer, binding.pages->allocated.lowest());
  for (size_t index = 0; index < code.parameters.size(); ++index) {
    const auto [offset, size] = code.parameters[index];
    if (offset % sizeof(Address) != 0) continue;
    const std::string_view bytes =
        binding.arguments == nullptr
            ? binding.packed.substr(std::min<size_t>(offset, binding.packed.size()), size)
            : std::string_view(static_cast<const char*>(binding.arguments[index]),
                               binding.arguments[index] == nullptr ? 0 : size);
    for (size_t at = 0; at + sizeof(Address) <= bytes.size(); at += sizeof(Address)) {
      Address word = 0;
      std::memcpy(&word, &bytes[at], sizeof word);
      if (word >= lowest && word < kHighestPointer) visit(word);
    }
  }
}

// As ForEachPointer, but it skips a word that is not `wanted`, before it looks up its page.
template <class Wanted, class Visit>
void ForEachWantedPointer(const KernelCode& code, const Binding& binding, const Wanted& wanted,
                          const Visit& visit) {
  ForEachLargeWord(code, binding, [&](Address word) {
    if (wanted(word) && (binding.pages == nullptr || binding.pages->allocated.MayHave(word)))
      visit(word);
  });
  for (const Address global : binding.globals) {
    if (global != 0 && wanted(global)) visit(global);
  }
}

[[gnu::hot, gnu::noinline]] void AddGuesses(const KernelCode& code, const Binding& binding,
                                            Action& action) {
  const auto is_host_visible = [pages = binding.pages](Address address) {
    return pages != nullptr && pages->host_visible.MayHave(address);
  };
  const auto has_room = [&](Address pointer) {
    return HasRoomForGuess(action, is_host_visible(pointer));
  };
  const auto add = [&](Address pointer) { AddGuess(pointer, is_host_visible(pointer), action); };
  ForEachWantedPointer(code, binding, has_room, add);
}

BoundPoll BindPoll(const PolledWord& word, const Evaluator& addresses, const Evaluator& values,
                   const Action& action) {
  const Evaluated address = addresses.Evaluate(word.address);
  if (address.base == 0 || address.one_of_many) return {};
  const Strides& strides = word.address.strides;
  BoundPoll poll{.access = ToAccess(strides, word.size, kPolls, address, action),
                 .word_size = word.size,
                 .spacing = std::gcd(std::gcd(strides.thread, strides.block), strides.block_start)};
  const std::optional<uint32_t> low = values.Number(word.low);
  const std::optional<uint32_t> high = values.Number(word.high);
  if (!low || !high) return poll;
  poll.until = word.until;
  poll.until.value = (uint64_t{*high} << 32U) | *low;
  return poll;
}

}  // namespace

Binder::Binder(const KernelCode& code) : code_(&code), waits_(code.waits) {
  if (code.hidden_polls) flags_ |= kHiddenPolls;
  if (code.hidden_writes) flags_ |= kHiddenWrites;
  if (code.hidden_signals) flags_ |= kHiddenSignals;
  if (code.launches_graphs) flags_ |= kLaunchesGraphs;
  for (const AccessPattern& access : code.accesses) {
    const Formula& address = access.address;
    Pattern& pattern = patterns_.emplace_back(Pattern{.constant = address.constant,
                                                      .strides = address.strides,
                                                      .size = access.size,
                                                      .uses = access.uses,
                                                      .exact = address.exact,
                                                      .has_span = access.span.has_value()});
    if (address.terms.size() != 1) continue;
    const Term& term = address.terms[0];
    if (term.kind != Term::Kind::kArgument || !term.wide || term.scale != 1) continue;
    pattern.pointer = PlaceOf(code, term.index, sizeof(Address));
  }
}

[[gnu::hot]] void Binder::Bind(const Binding& binding, Action& action) const {
  action.accesses.clear();
  action.flags = (action.flags & ~kHiddenAccesses) | flags_;
  // For each access in the action, the pointer that its address starts from.
  std::array<Address, kMaxAccesses> bases;
  for (size_t index = 0; index < patterns_.size(); ++index) {
    const Pattern& pattern = patterns_[index];
    Evaluated address{.low = static_cast<uint32_t>(pattern.constant), .exact = pattern.exact};
    if (pattern.pointer) [[likely]] {
      address.Add(ReadArgument<Address>(binding, *pattern.pointer), /*scale=*/1,
                  /*may_be_pointer=*/true);
    } else {
      address = EvaluateAddress(*code_, binding, code_->accesses[index]);
    }
    if (address.one_of_many || (address.base == 0 && address.hidden)) [[unlikely]]
      NoteHidden(pattern.uses, action);
    if (address.base == 0) continue;
    bases[action.accesses.size()] = address.base;
    MemoryAccess& access = action.accesses.emplace_back(
        ToAccess(pattern.strides, pattern.size, pattern.uses, address, action));
    if (pattern.has_span)
      KeepWithinSpan(code_->accesses[index], Evaluator(*code_, binding, Reads::kNone), access);
  }
  if (waits_) MarkSelfWritten(action.accesses, bases, (flags_ & kHiddenSignals) != 0);
  if ((flags_ & (kHiddenPolls | kHiddenWrites)) != 0) AddGuesses(*code_, binding, action);
}

[[gnu::hot]] void AddGuess(Address pointer, bool host_visible, Action& action) {
  MemoryAccess guess{.address = pointer, .uses = kGuessed};
  if ((action.flags & kHiddenPolls) != 0) guess.uses |= kPolls;
  if ((action.flags & kHiddenWrites) != 0) guess.uses |= kWrites;
  if (!HasRoomForGuess(action, host_visible) ||
      std::ranges::find(action.accesses, guess) != action.accesses.end())
    return;
  if (action.accesses.size() < kMaxAccesses) return action.accesses.push_back(guess);
  // Drop the last access that can be spared. The guess goes before all others of that kind, so it
  // is the last of them to be dropped in turn.
  const auto spare = [](const MemoryAccess& access) {
    return access.Has(kGuessed) || !access.Has(kPolls | kWrites);
  };
  const auto last = std::find_if(action.accesses.rbegin(), action.accesses.rend(), spare);
  if (last == action.accesses.rend()) return;
  action.accesses.erase(std::next(last).base());
  action.accesses.insert(std::ranges::find_if(action.accesses, spare), guess);
}

void ForEachPointer(const KernelCode& code, const Binding& binding,
                    absl::FunctionRef<void(Address)> visit) {
  ForEachWantedPointer(code, binding, [](Address /*pointer*/) { return true; }, visit);
}

bool LoadsPointers(const KernelCode& code) {
  return std::ranges::any_of(code.accesses, [](const AccessPattern& pattern) {
    return (pattern.uses & (kPolls | kWrites)) != 0 &&
           std::ranges::count(pattern.address.terms, Term::Kind::kLoad, &Term::kind) != 0;
  });
}

std::vector<KnownStore> KnownStores(const KernelCode& code, const Binding& binding,
                                    const Action& action) {
  const Evaluator addresses(code, binding, Reads::kAll);
  // Memory that a value or a guard comes from may change before the kernel reads it.
  const Evaluator values(code, binding, Reads::kNone);
  std::vector<KnownStore> stores;
  for (const AccessPattern& pattern : code.accesses) {
    if (!pattern.value) continue;
    const Evaluated address = addresses.Evaluate(pattern.address);
    const std::optional<uint32_t> value = values.Number(*pattern.value);
    if (address.base == 0 || !address.exact || !value) continue;
    KnownStore& store = stores.emplace_back(KnownStore{
        .access = ToAccess(pattern.address.strides, pattern.size, pattern.uses, address, action),
        .size = pattern.size,
        .value = *value,
        .certain = pattern.guards.has_value()});
    KeepWithinSpan(pattern, values, store.access);
    if (pattern.size < sizeof store.value) store.value &= (1U << (8 * pattern.size)) - 1;
    for (const Guard& guard : pattern.guards.value_or(std::vector<Guard>())) {
      const std::optional<uint32_t> left = values.Number(guard.left);
      const std::optional<uint32_t> right = values.Number(guard.right);
      const WaitCondition test{
          .comparison = guard.comparison, .is_signed = guard.is_signed, .value = right.value_or(0)};
      if (left && right && test.HoldsFor(*left)) continue;
      store.certain = false;
      // The guard fails for the first thread. It fails for all if no thread index is part of it.
      const bool same_in_all_threads = !guard.left.strides.Any() && !guard.right.strides.Any();
      if (left && right && same_in_all_threads) store.impossible = true;
    }
  }
  return stores;
}

std::vector<BoundLoop> BindLoops(const KernelCode& code, const Binding& binding,
                                 const Action& action) {
  // A word that the kernel writes may hold something else by the time that its loop runs.
  const auto read_unwritten = [&](Address address, size_t size) -> std::optional<uint64_t> {
    const bool written = std::ranges::any_of(action.accesses, [&](const MemoryAccess& access) {
      return access.Has(kWrites) && !access.Has(kGuessed) && access.Covers(address);
    });
    return written || !binding.read ? std::nullopt : (*binding.read)(address, size);
  };
  Binding settled = binding;
  settled.read.emplace(read_unwritten);
  const Evaluator addresses(code, binding, Reads::kAll);
  const Evaluator values(code, settled, Reads::kAll);
  std::vector<BoundLoop> loops;
  for (const WaitLoop& loop : code.loops) {
    BoundLoop& bound = loops.emplace_back();
    for (const PolledWord& word : loop.polls)
      bound.polls.push_back(BindPoll(word, addresses, values, action));
    if (!loop.ticks) continue;
    const std::optional<uint32_t> ticks = values.Number(*loop.ticks);
    bound.limit_is_hidden = !ticks;
    if (!ticks) continue;
    bound.limit = std::max<Time>(*ticks / (loop.nanoseconds ? 1 : kMostCyclesInNanosecond), 1);
    bound.limit_is_whole = values.WholeNumber(*loop.ticks) == *ticks;
  }
  // Code that could not be followed may have any loop.
  if (!code.opaque.empty()) loops.push_back({.polls = {{}}});
  return loops;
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
