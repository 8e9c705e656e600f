// Lets a search of the access index pass over many entries at once, where all of them happen before
// the new work.
//
// With a stream for each task, thousands of unfinished launches can have used one buffer in turn.
// In a pool, each stream may read the parts that all the others wrote. To ask of each such entry
// would take quadratic time. So a long run of entries, a crowd, gets a clock that has them all, and
// that is compared with the new work's clock. Only the nodes that have changed take any time.
//
// It saves time and decides nothing: where the test fails, the search goes on entry by entry.
#pragma once

#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "common/model/access_index.h"
#include "common/model/clock.h"
#include "common/model/order.h"
#include "common/model/work.h"

namespace replaycheck::model {

// The kinds of work of which a search still needs an unfinished one, even if that is ordered.
struct Sought {
  bool memset = false;
  bool other = false;
};

class Crowds {
 public:
  Crowds(const AccessIndex<WorkPtr>& index, const Order& order) : index_(index), order_(order) {}

  // It must be told of each entry that the index gets.
  void Indexed(const MemoryAccess& access, const Work& work) {
    if (!crowds_.empty()) AddToCrowd(access, work);
  }

  // An address up to which all entries, from the run's first on, happen before the newest entry of
  // `stream`, and none is sought. Unset if that cannot be shown.
  std::optional<Address> PrecedingUpTo(const EntryRun& run, StreamId stream, Sought sought = {});

  // A crowd keeps what the index has dropped. That is never wrong, but it takes memory.
  void Clear() { crowds_.clear(); }
  size_t size() const { return crowds_.size(); }

 private:
  struct Crowd {
    Address last = 0;
    Clock memsets;
    Clock others;

    void Add(const Work& work) {
      (work.kind == WorkKind::kMemset ? memsets : others).Merge(work.position);
    }
  };
  // By their band and first address. Those of one band do not overlap.
  using Map = absl::btree_map<std::pair<size_t, Address>, Crowd>;

  // The end of the map if no crowd has that address.
  Map::iterator Find(size_t band, Address address);
  void AddToCrowd(const MemoryAccess& access, const Work& work);

  const AccessIndex<WorkPtr>& index_;
  const Order& order_;
  Map crowds_;
};

}  // namespace replaycheck::model
