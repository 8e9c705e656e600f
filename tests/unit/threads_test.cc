#include <array>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <latch>
#include <semaphore>
#include <thread>
#include <tuple>

#include "common/platform/process.h"
#include "common/platform/watchpoint.h"

#ifndef _WIN32
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

namespace replaycheck::platform {
namespace {

TEST_CASE("The count of threads stays right after its descriptor has gone to another folder") {
  namespace fs = std::filesystem;
  std::latch counted(1);
  const auto count_with_one_more = [&](std::jthread& thread) {
    thread = std::jthread([&] { counted.wait(); });
    return ThreadCount();
  };
  const uint32_t before = ThreadCount();
  std::jthread first;
  std::jthread second;
  CHECK(count_with_one_more(first) == before + 1);
  int replaced = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    if (fs::read_symlink(entry).filename() != "task") continue;
    const int other = open("/", O_RDONLY | O_CLOEXEC);
    replaced += dup2(other, std::stoi(entry.path().filename())) >= 0 ? 1 : 0;
    close(other);
  }
  CHECK(replaced == 1);
  CHECK(count_with_one_more(second) == before + 2);
  counted.count_down();
}

TEST_CASE("Of two threads with the driver's name, one is the program's, and may wake by itself") {
  if (!std::filesystem::exists("/proc/self/syscall")) SKIP("The waits of threads are hidden");
  std::binary_semaphore first_ends(0);
  std::binary_semaphore second_ends(0);
  const auto start = [](std::binary_semaphore& ends) {
    std::jthread thread([&] { std::ignore = ends.try_acquire_for(std::chrono::minutes(1)); });
    pthread_setname_np(thread.native_handle(), "cuda-EvtHandlr");
    return thread;
  };
  const auto come_to_rest = [] {
    for (int look = 0; look < 500; ++look, Pause(std::chrono::milliseconds(1))) {
      if (OthersAreParked({})) return true;
    }
    return false;
  };
  const std::jthread first = start(first_ends);
  CHECK(come_to_rest());
  const std::jthread second = start(second_ends);
  CHECK_FALSE(come_to_rest());
  first_ends.release();
  second_ends.release();
}

TEST_CASE("A watchpoint leaves alone a file that has taken its number") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const std::string sent = "the program's own";
  REQUIRE(write(ends[1], sent.data(), sent.size()) == std::ssize(sent));
  CHECK_FALSE(Watchpoint(ends[0], /*id=*/1).Count());
  std::string received(sent.size(), ' ');
  CHECK(read(ends[0], received.data(), received.size()) == std::ssize(sent));
  CHECK(received == sent);
  for (const int end : ends) close(end);
}

}  // namespace
}  // namespace replaycheck::platform
#endif
