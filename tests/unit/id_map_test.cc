#include "common/model/id_map.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>
#include <vector>

namespace replaycheck::model {
namespace {

// They lie at the edges of pages.
constexpr std::array kMappedIds = std::to_array<uint32_t>({0, 1, 15, 16, 31, 32, 4096, 0xffffffff});

TEST_CASE("A map in pages agrees with a plain one") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto any_id = [&] { return StreamId{kMappedIds[random() % kMappedIds.size()]}; };
  IdMap<StreamId, int> paged;
  std::map<StreamId, int> plain;
  for (int step = 0; step < 300; ++step) {
    const StreamId id = any_id();
    const uint32_t choice = random() % 10;
    if (choice < 5) {
      REQUIRE((paged[id] += step) == (plain[id] += step));
    } else if (choice < 9) {
      paged.Erase(id);
      plain.erase(id);
    } else {
      paged.EraseIf([&](StreamId other, int /*value*/) { return other >= id; });
      plain.erase(plain.lower_bound(id), plain.end());
    }
    const StreamId asked = any_id();
    const int* found = paged.Find(asked);
    REQUIRE((found != nullptr) == plain.contains(asked));
    if (found != nullptr) REQUIRE(*found == plain[asked]);
    REQUIRE(paged.size() == plain.size());
  }
  using Entries = std::vector<std::pair<StreamId, int>>;
  Entries visited;
  paged.ForEach([&](StreamId id, int value) { visited.emplace_back(id, value); });
  CHECK(visited == Entries(plain.begin(), plain.end()));
}

}  // namespace
}  // namespace replaycheck::model
