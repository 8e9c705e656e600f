#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <latch>
#include <thread>

#include "common/platform/process.h"

#ifndef _WIN32
#include <fcntl.h>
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

}  // namespace
}  // namespace replaycheck::platform
#endif
