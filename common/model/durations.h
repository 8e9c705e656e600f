// How long the launches of one kernel take, in bounded memory and unmoved by a few wild times.
//
// One kernel can do very different amounts of work, as a matrix product does in each layer of a
// model. A single median would ignore all but the commonest. So launches are sorted into classes
// that should take alike. Each class counts with the mean of its times that are near its median.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "common/types/ids.h"

namespace replaycheck::model {

struct Times {
  // Multiplied by the number of launches, this gives their total.
  double typical = 0;
  Time median = 0;
  Time longest = 0;
  // Those that were timed.
  uint64_t launches = 0;
};

class Durations {
 public:
  void Add(uint64_t launch_class, Time length);
  bool empty() const { return classes_.empty(); }
  Times Summarise() const;

 private:
  struct Sample {
    uint32_t ticket = 0;
    Time length = 0;
  };
  struct Class {
    uint64_t launches = 0;
    // The launches whose tickets are at most `highest_ticket`. They are spread over the run.
    std::vector<Sample> samples;
    uint32_t highest_ticket = UINT32_MAX;
  };

  absl::btree_map<uint64_t, Class> classes_;
  Time longest_ = 0;
};

}  // namespace replaycheck::model
