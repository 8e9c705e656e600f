#include "common/model/memory.h"

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <thread>

namespace replaycheck::model {
namespace {

TEST_CASE("Threads find their own allocations in one region") {
  Memory memory;
  memory.On(Allocated{.address = 0x1000, .size = 64});
  memory.On(Allocated{.address = 0x2000, .size = 64});
  std::atomic<int> wrong = 0;
  const auto look_up = [&](Address address) {
    for (int i = 0; i < 200'000; ++i) {
      const Allocated* found = memory.Find(address);
      if (found == nullptr || found->address != address) ++wrong;
    }
  };
  std::thread other(look_up, 0x1000);
  look_up(0x2000);
  other.join();
  CHECK(wrong == 0);
}

TEST_CASE("An allocation that was found is not found again once it is freed") {
  Memory memory;
  memory.On(Allocated{.address = 0x1000, .size = 64});
  REQUIRE(memory.Find(0x1010) != nullptr);
  CHECK(memory.Find(0x1040) == nullptr);
  memory.On(Freed{.address = 0x1000});
  CHECK(memory.Find(0x1010) == nullptr);
}

}  // namespace
}  // namespace replaycheck::model
