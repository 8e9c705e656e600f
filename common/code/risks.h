// Classifies a launch by what it could do that replay breaks: who could end its wait, and how a
// host thread could see its stores. It goes by the launch's accesses and the kind of memory that
// each lies in.
//
// The probe uses this to choose what to hold, and the analyser to open obligations, so the two
// cannot disagree.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "common/types/events.h"

namespace replaycheck::code {

// Who could end its wait, from the fewest parties to the most.
enum class WaitRisk : uint8_t {
  kNone,
  // It writes what it polls, in device memory: a lock, a barrier or a look-back scan.
  kOwnLock,
  // It polls device memory that only other GPU work of this process can write.
  kDevice,
  // It polls through a pointer that is not known.
  kHidden,
  // It polls memory that the host can write.
  kHost,
  // It polls memory that another process can write.
  kPeer,
};

// How a host thread could see its stores, from the least to the most direct.
enum class StoreRisk : uint8_t {
  kNone,
  // It writes through a pointer that is not known.
  kHidden,
  // It writes an array in memory that the host can read.
  kHostData,
  // It makes a volatile, atomic or fenced store there, or stores no more than a few words.
  kSignal,
};

struct Risks {
  WaitRisk wait = WaitRisk::kNone;
  StoreRisk store = StoreRisk::kNone;

  void Add(Risks other) {
    wait = std::max(wait, other.wait);
    store = std::max(store, other.store);
  }
  bool operator==(const Risks&) const = default;
};

struct MemoryFacts {
  MemoryKind kind = MemoryKind::kUnknown;
  // Another process can use it.
  bool shared = false;
};

WaitRisk WaitRiskOf(const MemoryAccess& access, MemoryFacts memory);
StoreRisk StoreRiskOf(const MemoryAccess& access, WorkFlags flags, MemoryKind memory);

// For a kernel, or a node of a graph. `waits`: it has a wait loop, or can block.
//
// `look_up` gives the MemoryFacts of an access. For a plain access that is no poll, only
// host-visible memory matters, so it may answer kDevice for all other addresses without a search.
template <class LookUp>
[[gnu::always_inline]] inline Risks Classify(WorkKind kind, bool waits, WorkFlags flags,
                                             std::span<const MemoryAccess> accesses,
                                             const LookUp& look_up) {
  const bool kernel = kind == WorkKind::kKernel;
  Risks risks;
  if (waits) risks.wait = WaitRisk::kOwnLock;
  if (waits && !kernel && accesses.empty()) risks.wait = WaitRisk::kHost;
  if ((flags & kHiddenPolls) != 0) risks.wait = std::max(risks.wait, WaitRisk::kHidden);
  // ncu repeats only kernels.
  if (kernel && (flags & kHiddenWrites) != 0) risks.store = StoreRisk::kHidden;
  for (const MemoryAccess& access : accesses) {
    if (!access.Has(kernel ? kPolls | kWrites : kPolls)) continue;
    const MemoryFacts memory = look_up(access);
    // Most accesses are plain stores to device memory, which have no risk.
    if (memory.kind == MemoryKind::kDevice && !access.Has(kPolls)) continue;
    risks.Add({.wait = WaitRiskOf(access, memory),
               .store = kernel ? StoreRiskOf(access, flags, memory.kind) : StoreRisk::kNone});
  }
  return risks;
}

// Whether a launch does nothing but poll one word, and at most store to that word that it timed
// out. Benchmarks and autotuners hold their stream back with such a kernel.
bool OnlyDelays(WorkFlags flags, std::span<const MemoryAccess> accesses);

}  // namespace replaycheck::code
