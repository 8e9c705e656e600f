#include "inject/capture/stop.h"

#include <future>
#include <memory>
#include <utility>

#include "inject/support/log.h"
#include "inject/support/own_thread.h"

namespace replaycheck::inject {
namespace {

// Longer than any block of memory takes to be read and written.
constexpr std::chrono::seconds kPatienceForErrand{5};

}  // namespace

void Stop::Give(Errand errand) {
  const MutexLock lock(mutex_);
  errand_ = std::move(errand);
}

void Stop::RunErrand() {
  Errand errand;
  {
    const MutexLock lock(mutex_);
    errand = std::exchange(errand_, nullptr);
  }
  if (!errand) return;
  const auto overtaken = std::make_shared<std::atomic<bool>>(false);
  const std::future<void> done = RunOnOwnThread([errand, overtaken] { errand(*overtaken); });
  uint64_t seen = progress_;
  while (done.wait_for(kPatienceForErrand) != std::future_status::ready) {
    const uint64_t now = progress_;
    if (std::exchange(seen, now) == now) break;
  }
  *overtaken = true;
}

void Stop::Reached() {
  try {
    RunErrand();
  } catch (const std::exception& failure) {
    Log(failure.what());
  }
}

}  // namespace replaycheck::inject
