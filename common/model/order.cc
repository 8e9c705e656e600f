#include "common/model/order.h"

#include <algorithm>
#include <utility>

namespace replaycheck::model {
namespace {

// Bounds memory in a program that makes a stream for each task. The counts of edges are only
// reported, and decide nothing.
constexpr size_t kMaxEdgeGroups = 10'000;

}  // namespace

void Order::On(const StreamSeen& event) {
  Stream& stream = streams_[event.id];
  stream.context = event.context;
  stream.kind = event.kind;
  if (event.kind == StreamKind::kLegacy) contexts_[event.context].legacy = event.id;
}

void Order::On(const StreamRetired& event) {
  Stream* stream = streams_.Find(event.id);
  if (stream == nullptr) return;
  stream->retired = true;
  if (stream->complete == stream->issued) streams_.Erase(event.id);
}

bool Order::Complete(StreamPosition position) const {
  const Stream* stream = streams_.Find(position.stream);
  return stream == nullptr || position.index <= stream->complete;
}

bool Order::Precedes(StreamPosition earlier, StreamId stream) const {
  const Stream* later = streams_.Find(stream);
  if (later == nullptr) return false;
  if (earlier.stream == stream) return earlier.index < later->issued;
  return later->after.Includes(earlier) || Complete(earlier);
}

bool Order::AllPrecede(const Clock& earlier, StreamId stream) const {
  const Stream* later = streams_.Find(stream);
  return later != nullptr &&
         earlier.AllBefore({.clock = later->after,
                            .is_complete = [&](StreamPosition at) { return Complete(at); },
                            .follows = [&](StreamPosition at) { return Precedes(at, stream); }});
}

void Order::Merge(StreamPosition position, Clock& into) const {
  if (!Complete(position)) into.Merge(position);
}

void Order::MergeStream(StreamId id, Clock& into) const {
  const Stream* stream = streams_.Find(id);
  if (stream == nullptr) return;
  into.Merge(stream->after);
  if (stream->issued > stream->complete) into.Merge({.stream = id, .index = stream->issued});
}

void Order::Count(DependencyKind kind, StreamId from, StreamId to) {
  const Edge edge{.newer = std::max(from, to), .from = from, .to = to, .kind = kind};
  uint64_t* count = edges_.size() < kMaxEdgeGroups ? &edges_[edge] : edges_.Find(edge);
  ++(count != nullptr ? *count : other_edges_[kind]);
}

std::map<Dependency, uint64_t> Order::Edges() const {
  std::map<Dependency, uint64_t> all;
  for (const auto& [edge, count] : edges_)
    all[{.kind = edge.kind, .from = edge.from, .to = edge.to}] = count;
  for (const auto& [kind, count] : other_edges_) all[{.kind = kind}] += count;
  return all;
}

void Order::FollowDefaultStream(StreamId id, Stream& stream, Context& context) {
  const auto follow = [&](StreamId other) {
    if (Precedes({.stream = other, .index = streams_[other].issued}, id)) return;
    MergeStream(other, stream.after);
    stream.witness = {.stream = id, .index = stream.issued};
    Count(DependencyKind::kDefaultStream, other, id);
  };
  if (stream.kind == StreamKind::kLegacy) {
    std::ranges::for_each(context.blocking, follow);
    context.blocking.clear();
  } else if (stream.kind != StreamKind::kNonBlocking) {
    context.blocking.insert(id);
    if (context.legacy != StreamId{}) follow(context.legacy);
  }
}

StreamPosition Order::Issue(StreamId id) {
  Stream& stream = streams_[id];
  // The streams of a pool take turns in the order of their ids.
  streams_.PrefetchNext(id);
  Context& context = contexts_[stream.context];
  if (stream.issued++ == stream.complete) context.busy.insert(id);
  if (!context.after.empty()) {
    stream.after.Merge(context.after);
    stream.witness = {.stream = id, .index = stream.issued};
  }
  FollowDefaultStream(id, stream, context);
  return {.stream = id, .index = stream.issued};
}

void Order::On(const EventRecorded& event) {
  Recorded recorded{.stream = event.stream};
  if (event.adds_stream) recorded.clock = events_[event.event].clock;
  if (event.stream == StreamId{}) {
    for (const StreamId id : contexts_[event.context].busy) MergeStream(id, recorded.clock);
  } else if (event.before_latest_ends) {
    const Stream& stream = streams_[event.stream];
    recorded.clock.Merge(stream.after);
    if (stream.issued != 0)
      Merge({.stream = event.stream, .index = stream.issued - 1}, recorded.clock);
  } else {
    const StreamPosition entry = Issue(event.stream);
    if (!event.adds_stream) recorded.witness = entry;
    MergeStream(event.stream, recorded.clock);
  }
  events_[event.event] = std::move(recorded);
}

void Order::Await(const Recorded& recorded, StreamId id) {
  if (recorded.witness && Precedes(*recorded.witness, id)) return;
  Stream& stream = streams_[id];
  const StreamPosition newest{.stream = id, .index = stream.issued};
  if (stream.after.empty() || recorded.clock.Includes(stream.witness)) {
    stream.after = recorded.clock;
    stream.witness = recorded.witness.value_or(newest);
  } else {
    stream.after.Merge(recorded.clock);
    stream.witness = newest;
  }
}

void Order::On(const EventAwaited& event) {
  if (event.stream != StreamId{}) Issue(event.stream);
  const auto found = events_.find(event.event);
  if (found == events_.end()) return;
  if (event.stream == StreamId{}) {
    contexts_[event.context].after.Merge(found->second.clock);
  } else {
    Await(found->second, event.stream);
  }
  if (found->second.stream != event.stream) {
    Count(DependencyKind::kEvent, found->second.stream, event.stream);
  }
}

void Order::AddStream(StreamId id, Sync& sync) const {
  const Stream* stream = streams_.Find(id);
  if (stream == nullptr) return;
  sync.last_entries.push_back({.stream = id, .index = stream->issued});
  if (!stream->after.empty()) sync.clocks.push_back(stream->after);
}

void Order::On(const SyncBegan& event) {
  Sync& sync = syncs_[event.thread];
  sync = {.event = event.event};
  if (event.event != EventId{}) {
    if (const auto found = events_.find(event.event); found != events_.end())
      sync.clocks.push_back(found->second.clock);
  } else if (event.stream == StreamId{}) {
    const auto& busy = contexts_[event.context].busy;
    sync.clocks.reserve(busy.size());
    for (const StreamId id : busy) AddStream(id, sync);
  } else {
    AddStream(event.stream, sync);
    const Stream& stream = streams_[event.stream];
    if (stream.kind != StreamKind::kLegacy) return;
    for (const StreamId id : contexts_[stream.context].blocking) AddStream(id, sync);
  }
}

void Order::MarkComplete(StreamPosition position) {
  Stream* stream = streams_.Find(position.stream);
  if (stream == nullptr || stream->complete >= position.index) return;
  ++completions_;
  stream->complete = position.index;
  if (stream->complete != stream->issued) return;
  stream->after = {};
  Context& context = contexts_[stream->context];
  context.busy.erase(position.stream);
  context.blocking.erase(position.stream);
  if (stream->retired) streams_.Erase(position.stream);
}

void Order::On(const SyncEnded& event) {
  const auto sync = syncs_.extract(event.thread);
  if (!sync || event.error != 0) return;
  for (const StreamPosition position : sync.mapped().last_entries) MarkComplete(position);
  for (Clock& clock : sync.mapped().clocks) {
    // It is let go of at once, while its nodes are in the cache.
    std::exchange(clock, {}).AllComplete([&](StreamPosition position) {
      MarkComplete(position);
      return true;
    });
  }
  // A program may keep an event for each task, and each clock would keep its nodes alive.
  const auto awaited = events_.find(sync.mapped().event);
  if (awaited != events_.end() && Reached(awaited->first)) awaited->second.clock = {};
}

}  // namespace replaycheck::model
