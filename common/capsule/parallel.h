// Compressing and unpacking are what a large capsule takes its time for, and a program waits while
// one is saved. So the blocks are shared out among a few threads.
#pragma once

#include <algorithm>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/platform/process.h"

namespace replaycheck::capsule {

// With more, the one thread that reads the GPU sets the pace.
inline constexpr size_t kBlocksAtOnce = 8;

// Calls `work` with each number below `count`. Numbers that leave the same remainder by
// kBlocksAtOnce go to one thread, which stops at its first failure.
inline absl::Status ForEachInParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> work) {
  const size_t shares = std::min(count, kBlocksAtOnce);
  const auto do_share = [&](size_t share) {
    absl::Status status;
    for (size_t index = share; index < count && status.ok(); index += shares) status = work(index);
    return status;
  };
  std::vector<std::future<absl::Status>> results;
  std::vector<std::thread> threads;
  threads.reserve(shares);
  const absl::Cleanup join = [&] { std::ranges::for_each(threads, &std::thread::join); };
  for (size_t share = 1; share < shares; ++share) {
    const auto task = std::make_shared<std::packaged_task<absl::Status(size_t)>>(do_share);
    results.push_back(task->get_future());
    threads.push_back(platform::StartQuietThread([task, share] { (*task)(share); }));
  }
  absl::Status status = do_share(0);
  for (std::future<absl::Status>& result : results) status.Update(result.get());
  return status;
}

}  // namespace replaycheck::capsule
