#include "common/model/order.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <map>
#include <random>
#include <set>

namespace replaycheck::model {
namespace {

constexpr std::array kStreams = std::to_array<StreamSeen>({
    {.id = StreamId{1}, .context = ContextId{1}, .kind = StreamKind::kLegacy},
    {.id = StreamId{2}, .context = ContextId{1}, .kind = StreamKind::kBlocking},
    {.id = StreamId{3}, .context = ContextId{1}, .kind = StreamKind::kPerThread},
    {.id = StreamId{4}, .context = ContextId{1}, .kind = StreamKind::kNonBlocking},
    {.id = StreamId{5}, .context = ContextId{1}, .kind = StreamKind::kNonBlocking},
    {.id = StreamId{6}, .context = ContextId{2}, .kind = StreamKind::kLegacy},
    {.id = StreamId{7}, .context = ContextId{2}, .kind = StreamKind::kBlocking},
    {.id = StreamId{8}, .context = ContextId{2}, .kind = StreamKind::kNonBlocking},
    {.id = StreamId{9}, .context = ContextId{2}, .kind = StreamKind::kNonBlocking},
});

// CUDA's rules, with the whole set of predecessors kept for every entry.
class Reference {
 public:
  using Set = std::set<size_t>;

  // The entries that satisfy `wanted`, with all that precede them.
  template <class Wanted>
  Set Closure(Wanted wanted) const {
    Set all;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!wanted(entries_[i].stream)) continue;
      all.insert(i);
      all.insert(entries_[i].before.begin(), entries_[i].before.end());
    }
    return all;
  }

  static bool Follows(const StreamSeen& later, const StreamSeen& earlier) {
    const bool legacy = later.kind == StreamKind::kLegacy || earlier.kind == StreamKind::kLegacy;
    const bool free =
        later.kind == StreamKind::kNonBlocking || earlier.kind == StreamKind::kNonBlocking;
    return later.id == earlier.id || (later.context == earlier.context && legacy && !free);
  }

  size_t Issue(const StreamSeen& stream, const Set& also_after = {}) {
    Set before = Closure([&](const StreamSeen& other) { return Follows(stream, other); });
    before.insert(also_after.begin(), also_after.end());
    before.merge(Set(awaited_by_contexts_[stream.context]));
    entries_.push_back({.stream = stream, .before = std::move(before)});
    return entries_.size() - 1;
  }

  // What is known to have ended once the stream's latest entry has started.
  Set BeforeLatestOf(StreamId stream) const {
    const auto latest = std::ranges::find(entries_.rbegin(), entries_.rend(), stream,
                                          [](const Entry& entry) { return entry.stream.id; });
    return latest == entries_.rend() ? Set() : latest->before;
  }

  void MakeContextWait(ContextId context, const Set& entries) {
    awaited_by_contexts_[context].insert(entries.begin(), entries.end());
  }

  Set UpTo(size_t entry) const {
    Set all = entries_[entry].before;
    all.insert(entry);
    return all;
  }

 private:
  struct Entry {
    StreamSeen stream;
    Set before;
  };
  std::vector<Entry> entries_;
  std::map<ContextId, Set> awaited_by_contexts_;
};

// Makes the same random calls to the model and to the reference.
class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed), launches_in_twenty_(seed % 2 == 0 ? 9 : 3) {
    for (const StreamSeen& stream : kStreams) order_.On(stream);
  }

  void Step() {
    const StreamSeen& stream = kStreams[random_() % kStreams.size()];
    const EventId event{1 + (random_() % 3)};
    const ThreadId thread{static_cast<uint32_t>(1 + (random_() % 2))};
    const uint64_t choice = random_() % 20;
    if (choice < launches_in_twenty_) {
      Launch(stream);
    } else if (choice < 17 && random_() % 3 == 0) {
      Record(event, stream);
    } else if (choice < 17) {
      Await(event, stream);
    } else if (syncs_.contains(thread)) {
      const bool failed = random_() % 4 == 0;
      order_.On(SyncEnded{.thread = thread, .error = failed ? 1U : 0U});
      Reference::Set finished = syncs_.extract(thread).mapped();
      if (!failed) complete_.merge(finished);
    } else {
      BeginSync(thread, stream, event);
    }
  }

 private:
  void Launch(const StreamSeen& stream) {
    const StreamPosition position = order_.Issue(stream.id);
    const size_t entry = reference_.Issue(stream);
    CheckNewest(entry, stream);
    launches_[entry] = position;
  }

  void CheckNewest(size_t entry, const StreamSeen& stream) {
    const Reference::Set before = reference_.UpTo(entry);
    for (const auto& [earlier, at] : launches_) {
      CAPTURE(earlier, entry);
      REQUIRE(order_.Complete(at) == complete_.contains(earlier));
      REQUIRE(order_.Precedes(at, stream.id) ==
              (before.contains(earlier) || complete_.contains(earlier)));
    }
  }

  void Record(EventId event, const StreamSeen& stream) {
    const uint64_t kind = random_() % 8;
    if (kind == 0) {
      order_.On(EventRecorded{.event = event, .context = stream.context});
      events_[event] = reference_.Closure(
          [&](const StreamSeen& other) { return other.context == stream.context; });
    } else if (kind == 1) {
      order_.On(EventRecorded{.event = event, .stream = stream.id, .before_latest_ends = true});
      events_[event] = reference_.BeforeLatestOf(stream.id);
    } else {
      const bool adds_stream = kind == 2;
      order_.On(EventRecorded{.event = event, .stream = stream.id, .adds_stream = adds_stream});
      if (!adds_stream) events_[event].clear();
      events_[event].merge(reference_.UpTo(reference_.Issue(stream)));
    }
  }

  void Await(EventId event, const StreamSeen& stream) {
    if (random_() % 20 == 0) {
      order_.On(EventAwaited{.event = event, .context = stream.context});
      reference_.MakeContextWait(stream.context, events_[event]);
    } else {
      order_.On(EventAwaited{.event = event, .stream = stream.id});
      CheckNewest(reference_.Issue(stream, events_[event]), stream);
    }
  }

  void BeginSync(ThreadId thread, const StreamSeen& stream, EventId event) {
    const uint64_t kind = random_() % 5;
    if (kind == 0) {
      order_.On(SyncBegan{.thread = thread, .context = stream.context});
      syncs_[thread] = reference_.Closure(
          [&](const StreamSeen& other) { return other.context == stream.context; });
    } else if (kind < 3) {
      order_.On(SyncBegan{.thread = thread, .event = event});
      syncs_[thread] = events_[event];
    } else {
      order_.On(SyncBegan{.thread = thread, .stream = stream.id});
      syncs_[thread] = reference_.Closure([&](const StreamSeen& other) {
        return stream.kind == StreamKind::kLegacy ? Reference::Follows(stream, other)
                                                  : other.id == stream.id;
      });
    }
  }

  std::mt19937 random_;
  uint64_t launches_in_twenty_;
  Order order_;
  Reference reference_;
  std::map<size_t, StreamPosition> launches_;
  std::map<EventId, Reference::Set> events_;
  std::map<ThreadId, Reference::Set> syncs_;
  Reference::Set complete_;
};

TEST_CASE("Happens-before agrees with a brute-force reference") {
  const unsigned seed = GENERATE(range(0U, 300U));
  CAPTURE(seed);
  Trial trial(seed);
  for (int step = 0; step < 120; ++step) trial.Step();
}

TEST_CASE("Every wait is counted, and past the limit those of new pairs of streams together") {
  constexpr uint32_t kListedPairs = 10'000;
  constexpr StreamId kMain{1};
  Order order;
  const auto make_wait = [&](StreamId from, StreamId to) {
    order.On(EventRecorded{.event = EventId{1}, .stream = from});
    order.On(EventAwaited{.event = EventId{1}, .stream = to});
  };
  // Each side stream makes two pairs. Those of the last three streams find no room.
  constexpr uint32_t kLastListed = 1 + (kListedPairs / 2);
  for (int round = 0; round < 2; ++round) {
    for (uint32_t side = 2; side <= kLastListed + 3; ++side) {
      make_wait(kMain, StreamId{side});
      make_wait(StreamId{side}, kMain);
    }
  }
  make_wait(StreamId{2}, kMain);

  const std::map<Dependency, uint64_t> edges = order.Edges();
  CHECK(edges.size() == kListedPairs + 1);
  CHECK(edges.at({.from = kMain, .to = StreamId{2}}) == 2);
  CHECK(edges.at({.from = StreamId{2}, .to = kMain}) == 3);
  CHECK(edges.at({.from = StreamId{kLastListed}, .to = kMain}) == 2);
  CHECK(edges.at({}) == 12);
}

}  // namespace
}  // namespace replaycheck::model
