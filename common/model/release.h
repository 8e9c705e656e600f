// Decides what ended a stall. A slow kernel is not a blocked one, so an answer other than "nothing"
// needs a change in the polled memory, or an end that closely follows its cause.
#pragma once

#include <cstdint>
#include <optional>

#include "common/model/waits.h"
#include "common/types/findings.h"

namespace replaycheck::model {

enum class Releaser : uint8_t {
  // It finished by itself, or with the help of earlier work.
  kNothing,
  kLaterWork,
  kLauncher,
  // The launching thread was inside a CUDA call at the time.
  kOtherThread,
  // The host, on a thread that cannot be told.
  kSomeThread,
  // It was still waiting when the journal ends.
  kNever,
  kUnclear,
};

struct Release {
  Releaser releaser = Releaser::kUnclear;
  Confidence confidence = Confidence::kPossible;
  // For a graph launch, these are the nodes concerned.
  Work waiter;
  std::optional<Work> writer;
  std::optional<Place> place;
  // When the program made the call or the store that ended the wait.
  Time time = 0;
};

Release ExplainRelease(const Wait& stall);

}  // namespace replaycheck::model
