// How long each kernel ran, how it was launched, and how much memory was in use meanwhile.
//
// replaycheck itself spoils some times, and those are left out. A held launch starts on an idle
// GPU, and one that waits does so for as long as the hold lasts. A launch that is in flight while
// timing is turned on or off can be given any length.
#pragma once

#include <array>
#include <deque>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "common/model/durations.h"
#include "common/model/id_map.h"
#include "common/types/events.h"

namespace replaycheck::model {

class Usage {
 public:
  struct Kernel {
    // The durations of its launches that were timed: all of them, and those that ncu would profile.
    Times all;
    Times profiled;
    // Those of its first launch.
    std::array<uint32_t, 3> grid{};
    std::array<uint32_t, 3> block{};
    SiteId site{};
    bool shape_varies = false;
    bool in_graph = false;
  };

  // For each amount of device memory in use, how many launches ncu would profile with that much to
  // back up.
  using Footprints = std::map<uint64_t, uint64_t>;

  void On(const GraphNodeSeen& event);
  void On(const GraphDestroyed& event);
  void On(const TimingChanged& event);

  void Launched(const WorkIssued& event, bool timed, bool profiled);
  // `waited_until` is the end of a hold that kept the launch waiting, and otherwise zero.
  void Held(CallId call, Time waited_until);
  void Ran(const WorkRan& event);
  void Profiled(uint64_t launches, uint64_t device_bytes);

  Kernel Of(KernelId id) const;
  const Footprints& footprints() const { return footprints_; }

 private:
  // A launch whose times are awaited.
  struct Call {
    CallId id{};
    KernelId kernel{};
    GraphId graph{};
    bool profiled = false;
    bool held = false;
    uint64_t launch_class = 0;
    Time waited_until = 0;
  };

  struct Node {
    KernelId kernel{};
    uint64_t launch_class = 0;
  };

  // The held launches count only for a kernel that has no others.
  struct SortedDurations {
    Durations undisturbed;
    Durations held;

    Times Summarise() const;
  };

  struct Record {
    // All but its times.
    Kernel facts;
    SortedDurations all;
    SortedDurations profiled;
  };

  // Null if its times are not awaited.
  Call* Find(CallId id);
  Kernel& Note(const Action& action, SiteId site);

  IdMap<KernelId, Record> kernels_;
  // In the order of their ids.
  std::deque<Call> calls_;
  // The place in `calls_` where Find looks first.
  size_t expected_ = 0;
  absl::flat_hash_map<GraphId, absl::flat_hash_map<uint32_t, Node>> nodes_;
  std::deque<GraphId> destroyed_;
  Footprints footprints_;
  // The kernels of the last two launches, the latest first.
  std::array<KernelId, 2> preceding_{};
  // This many of the next launches are too near to the start of timing.
  size_t to_leave_out_ = 0;
};

}  // namespace replaycheck::model
