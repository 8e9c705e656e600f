#include "common/model/crowds.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <random>
#include <ranges>
#include <set>

#include "common/model/accesses.h"

namespace replaycheck::model {
namespace {

// Tasks on hundreds of streams. Most follow the one before, so that most searches can be cut short.
class Tasks {
 public:
  static constexpr Address kBuffer = 4096;
  static constexpr uint64_t kWords = 48;

  explicit Tasks(unsigned seed) : random_(seed), streams_(seed % 2 == 0 ? 70 : 600) {
    for (uint32_t id = 1; id <= streams_; ++id) order.On(StreamSeen{.id = StreamId{id}});
  }

  bool OneIn(uint32_t count) { return random_() % count == 0; }

  // One word of the buffer, or all from there on.
  MemoryAccess AnyAccess(AccessFlags uses) {
    const uint64_t word = OneIn(2) ? 0 : random_() % kWords;
    return {
        .address = kBuffer + (4 * word), .size = OneIn(2) ? 4 : 4 * (kWords - word), .uses = uses};
  }

  // Each has a kernel of its own, so that none stands for another.
  WorkPtr Next(const MemoryAccess& access) {
    const uint32_t step = issued.size() + 1;
    if (OneIn(150)) {
      order.On(SyncBegan{.event = EventId{1 + (random_() % step)}});
      order.On(SyncEnded{});
    }
    const StreamId stream{1 + ((OneIn(8) ? step * 7 : step) % streams_)};
    if (!OneIn(60)) order.On(EventAwaited{.event = EventId{step - 1}, .stream = stream});
    if (OneIn(10)) order.On(EventAwaited{.event = EventId{random_() % step}, .stream = stream});
    // It joins all earlier branches.
    if (OneIn(12)) {
      for (const WorkPtr& work : issued)
        order.On(EventAwaited{.event = EventId{Number(work->id)}, .stream = stream});
    }
    return MakeLocal<Work>(Work{.id = WorkId{step},
                                .position = order.Issue(stream),
                                .kind = OneIn(40) ? WorkKind::kMemset : WorkKind::kKernel,
                                .kernel = KernelId{step},
                                .accesses = {access}});
  }

  void Add(const WorkPtr& work) {
    accesses.Add(work);
    issued.push_back(work);
    order.On(EventRecorded{.event = EventId{Number(work->id)}, .stream = work->position.stream});
  }

  // As the index keeps them: of each stream and access, the latest.
  std::vector<WorkPtr> Overlapping(const MemoryAccess& access) const {
    std::vector<WorkPtr> found;
    std::set<std::tuple<StreamId, Address, uint64_t, AccessFlags>> seen;
    for (const WorkPtr& work : std::views::reverse(issued)) {
      const MemoryAccess& other = work->accesses[0];
      if (other.Overlaps(access) &&
          seen.emplace(work->position.stream, other.address, other.size, other.uses).second)
        found.push_back(work);
    }
    return found;
  }

  Order order;
  Memory memory;
  Pairs pairs;
  Accesses accesses{order, memory, pairs};
  std::vector<WorkPtr> issued;

 private:
  std::mt19937 random_;
  uint32_t streams_;
};

TEST_CASE("Among crowds, a launch is paired with each unordered one that it conflicts with") {
  const unsigned seed = GENERATE(range(0U, 6U));
  Tasks tasks(seed);
  for (int step = 0; step < 400; ++step) {
    CAPTURE(seed, step);
    const MemoryAccess access = tasks.AnyAccess(tasks.OneIn(2) ? kReads : kWrites);
    const WorkPtr work = tasks.Next(access);
    work->kind = WorkKind::kKernel;
    const uint64_t expected =
        std::ranges::count_if(tasks.Overlapping(access), [&](const WorkPtr& earlier) {
          return Conflict(earlier->accesses[0], access) &&
                 !tasks.order.Precedes(earlier->position, work->position.stream);
        });
    const uint64_t before = tasks.pairs.added();
    tasks.Add(work);
    REQUIRE(tasks.pairs.added() - before == expected);
  }
}

TEST_CASE("Among crowds, a waiter gets each unordered writer, and one of each kind") {
  const unsigned seed = GENERATE(range(0U, 6U));
  Tasks tasks(seed);
  size_t left_out = 0;
  for (int step = 0; step < 400; ++step) {
    CAPTURE(seed, step);
    const bool polls = tasks.OneIn(3);
    const WorkPtr work = tasks.Next(tasks.AnyAccess(kStrong | (polls ? kPolls : kWrites)));
    const auto essence = [&](const std::vector<WorkPtr>& writers) {
      std::set<WorkId> unordered;
      std::set<WorkKind> kinds;
      for (const WorkPtr& writer : writers) {
        kinds.insert(writer->kind);
        if (!tasks.order.Precedes(writer->position, work->position.stream))
          unordered.insert(writer->id);
      }
      return std::pair(unordered, kinds);
    };
    const std::vector<WorkPtr> some = tasks.accesses.WritersForNewest(*work);
    const std::vector<WorkPtr> all = tasks.accesses.WritersFor(*work, work->id);
    REQUIRE(essence(some) == essence(all));
    left_out += all.size() - some.size();
    tasks.Add(work);
  }
  CHECK(left_out > 0);
}

TEST_CASE("A crowd that grows takes in the very next byte, and stops before the next crowd") {
  constexpr StreamId kAsker{9};
  Order order;
  AccessIndex<WorkPtr> index;
  Crowds crowds(index, order);
  order.On(StreamSeen{.id = kAsker});
  const auto write_to = [](Address address) {
    return MemoryAccess{.address = address, .size = 1, .uses = kWrites};
  };
  const size_t band = AccessIndex<WorkPtr>::BandNumber(write_to(0));
  const auto passed = [&](Address first, Address last) {
    return crowds.PrecedingUpTo({.band = band, .first = first, .last = last}, kAsker);
  };
  for (const uint32_t stream : {1, 2}) {
    index.At(StreamId{stream}, write_to(Address{100} * stream)) =
        MakeLocal<Work>(Work{.position = order.Issue(StreamId{stream})});
  }
  CHECK(passed(10, 99) == 99);
  CHECK(passed(10, 100) == std::nullopt);
  CHECK(passed(200, 300) == std::nullopt);
  CHECK(passed(101, 300) == 199);
}

TEST_CASE("A search among ordered tasks looks at few entries, however many there are") {
  constexpr uint32_t kTasks = 2000;
  constexpr MemoryAccess kWrite{.address = 4096, .size = 4, .uses = kWrites};
  Order order;
  AccessIndex<WorkPtr> index;
  Crowds crowds(index, order);
  for (uint32_t task = 1; task <= kTasks; ++task) {
    const StreamId stream{task};
    order.On(StreamSeen{.id = stream});
    order.On(EventAwaited{.event = EventId{1}, .stream = stream});
    const WorkPtr work = MakeLocal<Work>(Work{.position = order.Issue(stream)});
    size_t looks = 0;
    index.ForEachOverlap(
        kWrite, [](const MemoryAccess& /*other*/) { return true; },
        [&](const WorkPtr& /*user*/, const MemoryAccess& /*other*/) { ++looks; },
        [&](const EntryRun& run) { return crowds.PrecedingUpTo(run, stream); });
    REQUIRE(looks < 4);
    index.At(stream, kWrite) = work;
    crowds.Indexed(kWrite, *work);
    order.On(EventRecorded{.event = EventId{1}, .stream = stream});
  }
}

}  // namespace
}  // namespace replaycheck::model
