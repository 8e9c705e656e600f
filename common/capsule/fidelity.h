// Compares what a replay left in memory with what the real launch left, in words of four bytes.
#pragma once

#include <cstdint>

#include "common/capsule/manifest.h"

namespace replaycheck::capsule {

// A capsule's memory around the real launch.
struct Original {
  State before;
  State after;
};

Spans Differences(const State& one, const State& other);
// The words that changed during the real launch, and that a replay has left as they were.
Spans Unwritten(const Original& original, const State& replayed);
// Those of them that a further replay, which had them all in place, has left as they were. The rest
// is the kernel's own output, which it writes only once it has its input.
Spans LeftAlone(const Original& original, const State& replayed, const State& with_unwritten);
uint64_t BytesIn(const Spans& spans);

// From the best to the worst.
enum class Fidelity : uint8_t {
  kIdentical,
  kAsTwoReplays,
  kOthersWrote,
  // The kernel has set flags that the host or a peer would have taken back.
  kFlagsLeft,
  // The host or a peer has reused a buffer while the kernel ran, so only the last of the data that
  // passed through it is known.
  kOtherInput,
  kUnfaithful,
};

struct Likeness {
  Fidelity fidelity = Fidelity::kIdentical;
  uint64_t differing_bytes = 0;
  // The first of them in a region with that fidelity, as the program had it.
  Address example = 0;
};

// `first` and `second` are what two replays with those answers left.
Likeness Compare(const Manifest& manifest, const Original& original, const Answers& answers,
                 const State& first, const State& second);

}  // namespace replaycheck::capsule
