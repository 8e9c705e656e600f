// Finds the answers of a kernel that waits: the writes of others that let it finish. They are among
// the bytes that changed while it ran. With them in place from the start, it never waits.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/capsule/manifest.h"

namespace replaycheck::capsule {

// Runs the kernel with those bytes as they were afterwards, and says whether it finished by itself.
using Trial = absl::FunctionRef<absl::StatusOr<bool>(const Spans&)>;

inline constexpr int kMaxTrials = 32;

// Those of `changes` that are in memory which the host or a peer can write.
Spans WritableFromOutside(Spans changes, const Manifest& manifest);

// The parts of `changes` that the kernel polls. `own_too` includes words that it may write itself.
Spans PolledAmong(const Spans& changes, const Manifest& manifest, bool own_too);

inline absl::Status NoFixedAnswer() {
  return absl::AbortedError("it waits, and no fixed answer frees it");
}

// Tries the words that the kernel polls first, so that their number does not matter. Where those
// are not known, it gives what other work wrote, or what the host or a peer can have written, or
// else all changes. It then takes away as many as kMaxTrials allow. `finishes_if_fed` is a trial
// that gives the bytes only once the kernel is waiting.
absl::StatusOr<Spans> FindAnswers(const Manifest& manifest, const Spans& changes, Trial finishes,
                                  Trial finishes_if_fed);

}  // namespace replaycheck::capsule
