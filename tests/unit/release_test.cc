#include "common/model/release.h"

#include <catch2/catch_test_macros.hpp>

namespace replaycheck::model {
namespace {

// A kernel that outlasted its hold, and ran until one second.
Releaser ReleaserOf(const Allocated& memory, std::optional<Time> change_seen) {
  Wait wait{.waiter = std::make_shared<Work>(Work{
                .kind = WorkKind::kKernel, .waits = true, .ran = Span{.start = 1, .end = kSecond}}),
            .stall = {.time = 50 * kMillisecond, .watched = true},
            .polled = {{.address = memory.address, .size = 4, .allocation = memory}},
            .ended = 2 * kSecond};
  if (change_seen)
    wait.change = {.address = memory.address, .memory = memory.kind, .time = *change_seen};
  return ExplainRelease(wait).releaser;
}

TEST_CASE("A change from outside that is seen late never clears a stall") {
  const Allocated pinned{.address = 64, .size = 64, .kind = MemoryKind::kPinned};
  const Allocated exported{.address = 64, .size = 64, .kind = MemoryKind::kDevice, .share = 2};
  CHECK(ReleaserOf(pinned, kSecond) == Releaser::kLauncher);
  for (const Allocated& memory : {pinned, exported}) {
    CHECK(ReleaserOf(memory, kSecond + (20 * kMillisecond)) == Releaser::kUnclear);
    CHECK(ReleaserOf(memory, std::nullopt) == Releaser::kNothing);
  }
}

}  // namespace
}  // namespace replaycheck::model
