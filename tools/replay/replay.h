// Runs a capsule's kernel alone, and compares its work with that of the real launch.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/capsule/fidelity.h"

namespace replaycheck::tools {

struct ReplayOptions {
  // The launches that are timed, and that a profiler sees.
  uint32_t repeat = 1;
  // For one launch.
  Time timeout = 0;
  // An earlier try has found no fixed answer.
  bool cut_waits = false;
  // An earlier try could not have the addresses.
  bool fence_addresses = false;
};

struct Replayed {
  capsule::Likeness likeness;
  // The median.
  Time duration = 0;
  // What others wrote, and was in place from the start.
  uint64_t answer_bytes = 0;
  bool waits_are_cut = false;
  std::string gpu;
};

// Fails with Aborted if the kernel fails or does not end, and with DeadlineExceeded if the timeout
// is too short for it. It may then still be running. For AlreadyExists, see ReplayGpu::MapMemory.
// After any failure, the process is of no use for another capsule.
absl::StatusOr<Replayed> Replay(const std::string& folder, const capsule::Manifest& manifest,
                                const ReplayOptions& options);

}  // namespace replaycheck::tools
