#include "common/model/finger_map.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>

namespace replaycheck::model {
namespace {

TEST_CASE("A map with a finger agrees with a plain one, for keys near the last and far from it") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  // With the larger number, the tree has three levels.
  const uint32_t keys = seed % 2 == 0 ? 5 : 4000;
  FingerMap<uint32_t, std::array<uint64_t, 4>> fingered;
  std::map<uint32_t, std::array<uint64_t, 4>> plain;
  uint32_t key = 0;
  for (uint64_t step = 1; step <= 3000; ++step) {
    key = (random() % 10 == 0 ? random() : key + keys - 2 + (random() % 6)) % keys;
    const uint32_t choice = random() % 2000;
    if (choice < 1000) {
      REQUIRE((fingered[key][0] += step) == (plain[key][0] += step));
    } else if (choice < 1500) {
      REQUIRE((fingered.Find(key) != nullptr) == plain.contains(key));
    } else if (choice < 1990) {
      const auto found = fingered.LowerBound(key);
      const auto expected = plain.lower_bound(key);
      REQUIRE((found == fingered.end()) == (expected == plain.end()));
      if (found == fingered.end()) continue;
      REQUIRE(*found == *expected);
      if (choice % 2 == 0) continue;
      fingered.Erase(found);
      plain.erase(expected);
    } else if (choice < 1999) {
      const auto unwanted = [&](const auto& entry) { return entry.first % 4 == key % 4; };
      fingered.EraseIf(unwanted);
      std::erase_if(plain, unwanted);
    } else {
      fingered.Clear();
      plain.clear();
    }
  }
  CHECK(std::equal(fingered.begin(), fingered.end(), plain.begin(), plain.end()));
}

}  // namespace
}  // namespace replaycheck::model
