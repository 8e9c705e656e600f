#include "common/model/shared_list.h"

#include <catch2/catch_test_macros.hpp>

namespace replaycheck::model {
namespace {

TEST_CASE("A change to a shared list leaves its copies as they were") {
  constexpr size_t kItems = 200;
  SharedList<size_t> list;
  for (size_t index = 0; index < kItems; ++index) list.Set(index, index);
  const SharedList<size_t> copy = list;
  list.Set(64, 0);
  list.Set(kItems, 1);

  REQUIRE(copy.size() == kItems);
  for (size_t index = 0; index < kItems; ++index) REQUIRE(copy[index] == index);
  REQUIRE(list.size() == kItems + 1);
  CHECK((list[64] == 0 && list[65] == 65 && list[kItems] == 1));
  CHECK(&list[0] == &copy[0]);
}

}  // namespace
}  // namespace replaycheck::model
