#include "common/code/risks.h"

namespace replaycheck::code {
namespace {

// An address below this is taken for null with an offset, as a library passes null for a workspace
// that it does not use. Linux maps no program below it.
constexpr Address kLargestOffsetFromNull = 0x400000;
// A plain store of up to a cache line can be a doorbell or a small descriptor. More is data.
constexpr uint64_t kLargestMessage = 64;

}  // namespace

[[gnu::hot]] WaitRisk WaitRiskOf(const MemoryAccess& access, MemoryFacts memory) {
  if (!access.Has(kPolls)) return WaitRisk::kNone;
  const bool guessed = access.Has(kGuessed);
  // A guess in memory that this process exported does not count. A caching allocator exports whole
  // blocks, so unrelated arguments lie in them too.
  if (memory.shared && (!guessed || memory.kind == MemoryKind::kIpc)) return WaitRisk::kPeer;
  if (HostCanWrite(memory.kind)) return WaitRisk::kHost;
  if (guessed) return WaitRisk::kHidden;
  if (memory.kind == MemoryKind::kUnknown)
    return access.address < kLargestOffsetFromNull ? WaitRisk::kOwnLock : WaitRisk::kHidden;
  return access.Has(kSelfWritten) ? WaitRisk::kOwnLock : WaitRisk::kDevice;
}

[[gnu::hot]] StoreRisk StoreRiskOf(const MemoryAccess& access, WorkFlags flags, MemoryKind memory) {
  if (!access.Has(kWrites)) return StoreRisk::kNone;
  if (memory == MemoryKind::kUnknown) {
    // A GPU with HMM or ATS can store to the process's ordinary memory.
    return access.Has(kStrong) && access.address >= kLargestOffsetFromNull ? StoreRisk::kHidden
                                                                           : StoreRisk::kNone;
  }
  if (!HostCanWrite(memory)) return StoreRisk::kNone;
  bool signals = false;
  if (access.Has(kGuessed)) {
    signals = OnHost(memory) && (flags & kHiddenSignals) != 0;
  } else if (OnHost(memory)) {
    signals = access.Has(kStrong | kFenced) || (access.Bounded() && access.size <= kLargestMessage);
  } else {
    // Counters and histograms in managed memory are everywhere, and are no message.
    signals = access.Has(kStrong) && !access.Has(kAtomic) && access.Bounded() &&
              access.size <= kLargestMessage;
  }
  return signals ? StoreRisk::kSignal : StoreRisk::kHostData;
}

bool OnlyDelays(WorkFlags flags, std::span<const MemoryAccess> accesses) {
  const auto poll =
      std::ranges::find_if(accesses, [](const MemoryAccess& access) { return access.Has(kPolls); });
  return (flags & kHiddenAccesses) == 0 && poll != accesses.end() && poll->Exact() &&
         std::ranges::all_of(accesses, [&](const MemoryAccess& access) {
           return !access.Has(kPolls | kWrites) ||
                  (access.Exact() && access.address == poll->address && !access.Has(kAtomic));
         });
}

}  // namespace replaycheck::code
