// Happens-before among the work of all streams, with vector clocks. The edges come from stream
// order, events, the legacy default stream, and synchronisation by the host.
//
// The entries of a stream are numbered from one, and each stream has a clock: for every other
// stream, the last entry that happens before its own next entry. Recording an event copies the
// stream's clock, and waiting for the event merges that copy into the waiting stream's.
//
//   launch on A             A:1
//   record E on A           A:2, and E's clock is {A:2}
//   make B wait for E       B:1, and B's clock is {A:2}
//   launch on B             B:2, which A:1 precedes
//
// An entry that the host has synchronised with is called complete. It precedes all that is issued
// later, so clocks can drop it, which keeps them short.
//
// A clock that has an entry also has all that happens before it. So an entry can be the witness of
// a clock: any clock that has the witness has all of that clock. Where streams follow each other,
// one look-up then takes the place of a merge.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "common/model/clock.h"
#include "common/model/finger_map.h"
#include "common/model/id_map.h"
#include "common/types/events.h"
#include "common/types/party.h"

namespace replaycheck::model {

class Order {
 public:
  void On(const StreamSeen& event);
  void On(const StreamRetired& event);
  void On(const EventRecorded& event);
  void On(const EventAwaited& event);
  void On(const EventDestroyed& event) { events_.erase(event.event); }
  void On(const SyncBegan& event);
  void On(const SyncEnded& event);

  // Appends an entry to a stream.
  StreamPosition Issue(StreamId id);

  // Whether `earlier` ends before the newest entry of `stream` starts.
  bool Precedes(StreamPosition earlier, StreamId stream) const;
  // Whether each entry of the clock does.
  bool AllPrecede(const Clock& earlier, StreamId stream) const;
  // Whether some host thread has seen it finish. Which thread does not matter: ncu keeps the order
  // in which work is issued.
  bool Complete(StreamPosition position) const;

  // Whether the host has seen the event's latest record complete. True if it has no record.
  bool Reached(EventId event) const {
    const auto found = events_.find(event);
    return found == events_.end() ||
           found->second.clock.AllComplete([&](StreamPosition at) { return Complete(at); });
  }

  bool AllComplete() const {
    return std::ranges::all_of(contexts_,
                               [](const auto& entry) { return entry.second.busy.empty(); });
  }

  // It grows whenever work becomes complete.
  uint64_t completions() const { return completions_; }

  // A retired stream is forgotten once all its work is complete. The next two then know nothing of
  // it, so work keeps its own copy of their answers.
  bool Knows(StreamId id) const { return streams_.Find(id) != nullptr; }

  ContextId ContextOf(StreamId id) const {
    const Stream* stream = streams_.Find(id);
    return stream == nullptr ? ContextId{} : stream->context;
  }

  bool PerThread(StreamId id) const {
    const Stream* stream = streams_.Find(id);
    return stream != nullptr && stream->kind == StreamKind::kPerThread;
  }

  // How often one stream was made to wait for another.
  std::map<Dependency, uint64_t> Edges() const;

 private:
  struct Stream {
    ContextId context{};
    StreamKind kind = StreamKind::kNonBlocking;
    bool retired = false;
    // The numbers of its last entry, and of its last complete entry.
    uint64_t issued = 0;
    uint64_t complete = 0;
    // The stream's clock. Its own entries need not be in it.
    Clock after;
    // The witness of `after`, to be set anew whenever that grows. It can be of another stream.
    StreamPosition witness;
  };

  struct Context {
    StreamId legacy{};
    // The streams with work that is not known to be complete.
    absl::btree_set<StreamId> busy;
    // Those of them that the legacy stream waits for, and whose last entry its clock may lack.
    absl::btree_set<StreamId> blocking;
    // What the whole context was told to wait for.
    Clock after;
  };

  // The latest record of an event.
  struct Recorded {
    StreamId stream{};
    Clock clock;
    // The witness of `clock`: the record's own entry. Unset if the record is no entry of a stream,
    // or if the event has other streams too.
    std::optional<StreamPosition> witness;
  };

  // What will be complete when a synchronising call returns. The clocks are not merged, as a whole
  // context can have thousands, and each is only read once.
  struct Sync {
    std::vector<StreamPosition> last_entries;
    std::vector<Clock> clocks;
    // Zero unless it waits for an event.
    EventId event{};
  };

  struct Edge {
    // The newer of the two. It comes first, so that a stream's fork and its join are neighbours.
    StreamId newer{};
    StreamId from{};
    StreamId to{};
    DependencyKind kind{};
    auto operator<=>(const Edge&) const = default;
  };

  // Adds all that the stream has issued so far, and all that happens before that.
  void AddStream(StreamId id, Sync& sync) const;
  void MarkComplete(StreamPosition position);
  void Merge(StreamPosition position, Clock& into) const;
  // Adds all that the stream has issued so far, and all that happens before that.
  void MergeStream(StreamId id, Clock& into) const;
  // Makes the newest entry of the stream wait for that record.
  void Await(const Recorded& recorded, StreamId id);
  // Adds CUDA's implicit edges: the legacy default stream waits for all blocking streams, and they
  // for it.
  void FollowDefaultStream(StreamId id, Stream& stream, Context& context);
  void Count(DependencyKind kind, StreamId from, StreamId to);

  IdMap<StreamId, Stream> streams_;
  std::map<ContextId, Context> contexts_;
  absl::flat_hash_map<EventId, Recorded> events_;
  // For each thread that is inside a synchronising call: what will be complete when the call
  // returns.
  absl::flat_hash_map<ThreadId, Sync> syncs_;
  uint64_t completions_ = 0;
  FingerMap<Edge, uint64_t> edges_;
  // Those for which `edges_` had no room. Counting them there would move its finger each time.
  std::map<DependencyKind, uint64_t> other_edges_;
};

}  // namespace replaycheck::model
