#include "common/model/clock.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>
#include <vector>

namespace replaycheck::model {
namespace {

using PlainClock = std::map<StreamId, uint64_t>;

// They lie at the edges of the tree's levels, from the lowest to the highest.
constexpr std::array kClockStreams =
    std::to_array<uint32_t>({1, 2, 7, 8, 9, 63, 64, 65, 512, 513, 4096, 70'000, 0xffffffff});

TEST_CASE("Clocks that share their nodes agree with plain ones") {
  const unsigned seed = GENERATE(range(0U, 100U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::vector<std::pair<Clock, PlainClock>> clocks(6);
  PlainClock complete;
  for (uint64_t step = 1; step <= 200; ++step) {
    auto& [clock, plain] = clocks[random() % clocks.size()];
    const auto other = clocks[random() % clocks.size()];
    const uint32_t choice = random() % 20;
    if (choice < 10) {
      const StreamPosition position{
          .stream = StreamId{kClockStreams[random() % kClockStreams.size()]},
          .index = 1 + (random() % step)};
      clock.Merge(position);
      plain[position.stream] = std::max(plain[position.stream], position.index);
    } else if (choice < 19) {
      clock.Merge(other.first);
      for (const auto& [stream, index] : other.second)
        plain[stream] = std::max(plain[stream], index);
    } else {
      clock.AllComplete([&](StreamPosition at) {
        REQUIRE(at.index <= plain[at.stream]);
        complete[at.stream] = std::max(complete[at.stream], at.index);
        return true;
      });
      for (const auto& [stream, index] : plain) REQUIRE(complete[stream] >= index);
    }
    const auto is_complete = [&](StreamPosition at) { return at.index <= complete[at.stream]; };
    const auto follows = [&](StreamPosition at) { return is_complete(at) || clock.Includes(at); };
    for (const auto& [earlier, entries] : clocks) {
      const bool follows_each = std::ranges::all_of(entries, [&](const auto& entry) {
        return follows({.stream = entry.first, .index = entry.second});
      });
      REQUIRE(earlier.AllBefore({.clock = clock, .is_complete = is_complete, .follows = follows}) ==
              follows_each);
    }
    for (const uint32_t id : kClockStreams) {
      const StreamId stream{id};
      const uint64_t last = plain[stream];
      REQUIRE((last <= complete[stream] || clock.Includes({.stream = stream, .index = last})));
      REQUIRE(!clock.Includes({.stream = stream, .index = last + 1}));
    }
  }
}

}  // namespace
}  // namespace replaycheck::model
