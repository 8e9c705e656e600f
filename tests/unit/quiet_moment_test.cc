#include "inject/cupti/quiet_moment.h"

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <latch>
#include <thread>

namespace replaycheck::inject {
namespace {

// Each call is made on a new thread, as a thread keeps the counter of the first object that it
// uses.

TEST_CASE("A task does not run while a thread is inside a call") {
  QuietMoment quiet;
  std::latch inside(1);
  std::latch may_leave(1);
  std::thread caller([&] {
    quiet.Enter();
    inside.count_down();
    may_leave.wait();
    QuietMoment::Leave();
  });
  inside.wait();
  int runs = 0;
  CHECK_FALSE(quiet.Run([&] { ++runs; }));
  CHECK(runs == 0);
  may_leave.count_down();
  caller.join();
  CHECK(quiet.Run([&] { ++runs; }));
  CHECK(runs == 1);
}

TEST_CASE("A call whose exit was not seen ends with the thread's next call") {
  QuietMoment quiet;
  std::thread([&] {
    QuietMoment::Leave();
    quiet.Enter();
    quiet.Enter();
    QuietMoment::Leave();
  }).join();
  CHECK(quiet.Run([] {}));
}

TEST_CASE("A task that waits for a caller does not keep it back for ever") {
  QuietMoment quiet;
  std::atomic<bool> entered = false;
  quiet.Run([&] {
    std::thread([&] {
      quiet.Enter();
      entered = true;
      QuietMoment::Leave();
    }).join();
  });
  CHECK(entered);
}

}  // namespace
}  // namespace replaycheck::inject
