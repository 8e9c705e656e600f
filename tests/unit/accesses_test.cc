#include "common/model/accesses.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <random>

namespace replaycheck::model {
namespace {

// The race detector, over streams with the ids from one up.
struct Detector {
  explicit Detector(uint32_t streams) {
    for (uint32_t id = 1; id <= streams; ++id) order.On(StreamSeen{.id = StreamId{id}});
  }

  // Returns whether the work made a pair with any earlier one.
  bool Add(const WorkPtr& work) {
    const uint64_t before = pairs.added();
    accesses.Add(work);
    issued.push_back(work);
    return pairs.added() != before;
  }

  Order order;
  Memory memory;
  Pairs pairs;
  Accesses accesses{order, memory, pairs};
  std::vector<WorkPtr> issued;
};

// Random kernels, events and syncs. With many streams and one kernel, the index drops repeats.
TEST_CASE("A launch gets a conflict exactly when it is unordered with one on the same word") {
  const unsigned seed = GENERATE(range(0U, 200U));
  const uint32_t streams = seed % 2 == 0 ? 4 : 80;
  const uint32_t words = seed % 4 == 1 ? 1 : 6;
  CAPTURE(seed);
  std::mt19937 random(seed);
  Detector detector(streams);
  Order& order = detector.order;
  const auto any_stream = [&] { return static_cast<StreamId>(1 + (random() % streams)); };

  StreamId stream = any_stream();
  for (uint32_t step = 1; step <= 250; ++step) {
    if (random() % 3 == 0) {
      const StreamId next = any_stream();
      order.On(EventRecorded{.event = EventId{1}, .stream = stream});
      if (random() % 4 != 0) order.On(EventAwaited{.event = EventId{1}, .stream = next});
      stream = next;
    }
    if (random() % 20 == 0) {
      order.On(SyncBegan{.stream = any_stream()});
      order.On(SyncEnded{});
    }
    const MemoryAccess access{.address = 4096 * (1 + (random() % words)),
                              .size = 4,
                              .uses = random() % 2 == 0 ? kReads : kWrites};
    const WorkPtr work = MakeLocal<Work>(Work{.id = WorkId{step},
                                              .position = order.Issue(stream),
                                              .kind = WorkKind::kKernel,
                                              .kernel = KernelId{seed % 4 == 1 ? 1 : step},
                                              .accesses = {access}});
    const bool conflicts = std::ranges::any_of(detector.issued, [&](const WorkPtr& earlier) {
      const MemoryAccess& other = earlier->accesses[0];
      return other.address == access.address && (other.Has(kWrites) || access.Has(kWrites)) &&
             !order.Precedes(earlier->position, stream);
    });
    CAPTURE(step);
    REQUIRE(detector.Add(work) == conflicts);
  }
}

TEST_CASE("An access stands for an earlier, shorter one only if it has all its bytes") {
  constexpr uint32_t kStreams = 40;
  const unsigned seed = GENERATE(range(0U, 50U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  Detector detector(kStreams);
  Order& order = detector.order;
  for (uint32_t step = 1; step <= 300; ++step) {
    const StreamId stream{1 + (step % kStreams)};
    if (random() % 4 != 0) order.On(EventAwaited{.event = EventId{1}, .stream = stream});
    const MemoryAccess access{.address = 4096 + (64 * (random() % 3)),
                              .size = 16 * (1 + (random() % 7)),
                              .uses = random() % 2 == 0 ? kReads : kWrites};
    const WorkPtr work = MakeLocal<Work>(Work{.id = WorkId{step},
                                              .position = order.Issue(stream),
                                              .kind = WorkKind::kKernel,
                                              .accesses = {access}});
    const bool conflicts = std::ranges::any_of(detector.issued, [&](const WorkPtr& earlier) {
      return Conflict(earlier->accesses[0], access) && !order.Precedes(earlier->position, stream);
    });
    CAPTURE(step);
    REQUIRE(detector.Add(work) == conflicts);
    order.On(EventRecorded{.event = EventId{1}, .stream = stream});
  }
}

TEST_CASE("A free names the first launch at the lowest address, or else the first transfer") {
  Order order;
  const Memory memory;
  Pairs pairs;
  Accesses accesses(order, memory, pairs);
  const Allocated allocation{.address = 0x1000, .size = 0x1000};
  constexpr StreamId kFreer{100};
  order.On(StreamSeen{.id = kFreer});
  uint32_t issued = 0;
  // Issues work on a stream of its own, and returns the id of the user that a free would name.
  const auto named_after = [&](WorkKind kind, const MemoryAccess& access) {
    const StreamId stream{++issued};
    order.On(StreamSeen{.id = stream});
    accesses.Add(MakeLocal<Work>(Work{.id = WorkId{issued},
                                      .position = order.Issue(stream),
                                      .kind = kind,
                                      .accesses = {access}}));
    order.Issue(kFreer);
    return Number(accesses.UnorderedUser(allocation, kFreer)->id);
  };
  CHECK(named_after(WorkKind::kMemset, {.address = 0x1100, .size = 4, .uses = kWrites}) == 1);
  CHECK(named_after(WorkKind::kCopy, {.address = 0x1000, .size = 4, .uses = kReads}) == 1);
  CHECK(named_after(WorkKind::kKernel, {.address = 0x1800, .size = 4, .uses = kWrites}) == 3);
  CHECK(named_after(WorkKind::kKernel, {.address = 0x1400, .size = 512, .uses = kReads}) == 4);
  CHECK(named_after(WorkKind::kKernel, {.address = 0x1400, .size = 4, .uses = kWrites}) == 4);
}

}  // namespace
}  // namespace replaycheck::model
