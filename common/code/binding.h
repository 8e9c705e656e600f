// Puts the arguments of one launch into its kernel's formulas, which gives the addresses that the
// launch uses. Binder::Bind runs at every launch.
//
// For example, the formula `argument 0 + 4 * threadIdx.x`, with the argument 0x7000 and one block
// of 32 threads, becomes an access of 128 bytes at 0x7000.
//
// If the kernel has a hidden pointer, each argument that looks like a pointer is added as a guess
// (kGuessed), since the hidden one may have come from it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "common/code/page_set.h"
#include "common/types/code.h"
#include "common/types/events.h"

namespace replaycheck::code {

// Reads four or eight bytes of the program's memory.
using MemoryReader = absl::FunctionRef<std::optional<uint64_t>(Address, size_t)>;

// The pages in which the program has memory. They tell an argument that is a pointer from one that
// is two integers.
struct KnownPages {
  PageSet allocated;
  PageSet host_visible;
};

// Where some bytes of a kernel's arguments lie, in each of the two forms of a Binding.
struct ArgumentPlace {
  uint32_t parameter = 0;
  uint32_t offset_in_parameter = 0;
  uint32_t offset_in_all = 0;
};

// What is known of one launch.
struct Binding {
  // The arguments, in one of two forms: a pointer to each, as cuLaunchKernel takes them, or else
  // all their bytes in `packed`.
  const void* const* arguments = nullptr;
  std::string_view packed;
  // The address of each of KernelCode::globals; zero where unknown.
  std::span<const Address> globals;
  // Without it, what lies behind a pointer in memory stays hidden.
  std::optional<MemoryReader> read;
  // Without it, every large argument may be a pointer.
  const KnownPages* pages = nullptr;
};

// The value that a store writes, where the code and the arguments tell.
struct KnownStore {
  MemoryAccess access;
  // Of each element. `value` is that of its first four bytes.
  uint32_t size = 0;
  uint32_t value = 0;
  // With these arguments, the store to its first element is always made (`certain`), or never
  // (`impossible`).
  bool certain = false;
  bool impossible = false;
};

// A PolledWord, for one launch.
struct BoundPoll {
  // Its address is zero if it is hidden.
  MemoryAccess access;
  // For an array: how long each word is, and how far apart two are.
  uint32_t word_size = 0;
  uint32_t spacing = 0;
  WaitCondition until;
};

// A WaitLoop, for one launch.
struct BoundLoop {
  std::vector<BoundPoll> polls;
  // It cannot time out sooner than this; zero if it has no known limit.
  Time limit = 0;
  // All 64 bits of the limit are known, and not only the lower 32.
  bool limit_is_whole = false;
  // It has a time limit whose value could not be read.
  bool limit_is_hidden = false;
};

// Binds the launches of one kernel. Between two of them, a program runs enough code to empty the
// caches. So what a usual launch needs of the KernelCode is copied here, into a few cache lines.
class Binder {
 public:
  // `code` must outlive it, and stay unchanged.
  explicit Binder(const KernelCode& code);

  // Sets the action's accesses, and its flags for hidden pointers. The action must have its grid
  // and block sizes. It allocates nothing.
  void Bind(const Binding& binding, Action& action) const;

  const KernelCode& code() const { return *code_; }
  bool waits() const { return waits_; }

 private:
  // For an AccessPattern. Nearly every address is one pointer among the arguments, plus a constant
  // and an index. One without a `pointer` needs its formula.
  struct Pattern {
    std::optional<ArgumentPlace> pointer;
    int32_t constant = 0;
    Strides strides;
    uint32_t size = 0;
    AccessFlags uses = 0;
    bool exact = true;
    bool has_span = false;
  };

  const KernelCode* code_;
  // Those that every launch has.
  WorkFlags flags_ = 0;
  bool waits_;
  absl::InlinedVector<Pattern, kMaxAccesses> patterns_;
};

// Adds a guessed access for a pointer that the action's hidden polls or writes may go through. If
// the action has no room, a pointer to host-visible memory displaces a read or another guess.
void AddGuess(Address pointer, bool host_visible, Action& action);

// Calls `visit` with each argument and global that may be a pointer.
void ForEachPointer(const KernelCode& code, const Binding& binding,
                    absl::FunctionRef<void(Address)> visit);

// Whether Binding::read can make a difference to what the kernel polls or writes.
bool LoadsPointers(const KernelCode& code);

// Both take the action that Bind has completed.
std::vector<KnownStore> KnownStores(const KernelCode& code, const Binding& binding,
                                    const Action& action);
std::vector<BoundLoop> BindLoops(const KernelCode& code, const Binding& binding,
                                 const Action& action);

// A copy of the arguments, laid out for Binding::packed.
std::string PackArguments(const KernelCode& code, const Binding& binding);

}  // namespace replaycheck::code
