#include "common/model/untimed.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <vector>

namespace replaycheck::model {
namespace {

TEST_CASE("Untimed work is found for as long as it exists, however the tables grow") {
  const uint32_t node = GENERATE(0U, 7U);
  UntimedWork untimed;
  std::vector<WorkPtr> kept;
  for (uint32_t call = 0; call < 3000; ++call) {
    const WorkPtr work = MakeLocal<Work>();
    untimed.Add(CallId{call}, node, *work);
    kept.push_back(call % 3 == 0 ? work : nullptr);
  }
  for (uint32_t call = 0; call < kept.size(); ++call)
    REQUIRE(untimed.Find(CallId{call}, node) == kept[call].get());
}

TEST_CASE("A copy of untimed work does not take its place") {
  UntimedWork untimed;
  WorkPtr launch = MakeLocal<Work>();
  untimed.Add(CallId{1}, 0, *launch);
  const WorkPtr node = MakeLocal<Work>(launch->Node(Work()));
  CHECK(untimed.Find(CallId{1}, 0) == launch.get());
  launch = nullptr;
  CHECK(untimed.Find(CallId{1}, 0) == nullptr);
}

TEST_CASE("The later of two works of one call gets its times, and may outlast the table") {
  WorkPtr earlier = MakeLocal<Work>();
  const WorkPtr later = MakeLocal<Work>();
  {
    UntimedWork untimed;
    untimed.Add(CallId{1}, 0, *earlier);
    untimed.Add(CallId{1}, 0, *later);
    earlier = nullptr;
    CHECK(untimed.Find(CallId{1}, 0) == later.get());
  }
  CHECK_FALSE(later->untimed_entry.joined());
}

}  // namespace
}  // namespace replaycheck::model
