#include "common/model/access_index.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>
#include <set>

namespace replaycheck::model {
namespace {

TEST_CASE("An index finds just the overlaps in which one writes, at its edges too") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  constexpr auto kUses =
      std::to_array<AccessFlags>({kReads, kWrites, kReads | kPolls, kReads | kWrites});
  // Some lie at the very top of the address space.
  const Address base = seed % 2 == 0 ? 0 : ~Address{0} - 127;
  const auto any_access = [&] {
    return MemoryAccess{.address = base + (random() % 97),
                        .size = 1 + (random() % 32),
                        .uses = kUses[random() % kUses.size()]};
  };
  AccessIndex<uint32_t> index;
  std::map<uint32_t, MemoryAccess> plain;
  for (uint32_t user = 1; user <= 300; ++user) {
    index.At(StreamId{user}, plain[user] = any_access()) = user;
    if (random() % 3 == 0) {
      index.EraseIf([&](uint32_t other) { return other + 1 < user; });
      plain.erase(plain.begin(), plain.lower_bound(user - 1));
    }
    const MemoryAccess asked = any_access();
    std::set<uint32_t> expected;
    for (const auto& [other, access] : plain) {
      if (access.Overlaps(asked) && (access.Has(kWrites) || asked.Has(kWrites)))
        expected.insert(other);
    }
    std::set<uint32_t> found;
    index.ForEachOverlap(
        asked, [](const MemoryAccess& /*access*/) { return true; },
        [&](uint32_t other, const MemoryAccess& /*access*/) { found.insert(other); }, PassOverNone);
    REQUIRE(found == expected);
  }
}

TEST_CASE("With a stream for each task, repeats are dropped faster than they are added") {
  constexpr MemoryAccess kInput{.address = 4096, .size = 4, .uses = kReads};
  constexpr uint32_t kBacklog = 1000;
  AccessIndex<uint32_t> index;
  for (uint32_t task = 1; task <= kBacklog; ++task) index.At(StreamId{task}, kInput) = task;
  for (uint32_t task = kBacklog + 1; task <= 2 * kBacklog; ++task) {
    index.DropRepeats(kInput, [](uint32_t /*earlier*/) { return true; });
    index.At(StreamId{task}, kInput) = task;
  }
  // The sixteen oldest streams, and the newest.
  CHECK(index.size() == 17);
}

TEST_CASE("An access lets the index drop shorter ones of its kind at its address, and no other") {
  constexpr MemoryAccess kWhole{.address = 4096, .size = 100, .uses = kWrites};
  const auto [earlier, is_dropped] = GENERATE(table<MemoryAccess, bool>({
      {{.address = 4096, .size = 99, .uses = kWrites}, true},
      {{.address = 4096, .size = 101, .uses = kWrites}, false},
      {{.address = 4095, .size = 99, .uses = kWrites}, false},
      {{.address = 4096, .size = 99, .uses = kWrites | kStrong}, false},
      {{.address = 4096, .size = 0, .uses = kWrites}, false},
  }));
  const bool can_go = GENERATE(false, true);
  AccessIndex<uint32_t> index;
  constexpr uint32_t kStreams = 20;
  for (uint32_t id = 1; id <= kStreams; ++id) index.At(StreamId{id}, earlier) = id;
  index.DropRepeats(kWhole, [&](uint32_t /*user*/) { return can_go; });
  CHECK((index.size() < kStreams) == (is_dropped && can_go));
}

}  // namespace
}  // namespace replaycheck::model
