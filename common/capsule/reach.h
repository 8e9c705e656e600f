// The memory that a kernel can reach. Any aligned word that points into a live allocation, or to
// its end, counts as a pointer, which also finds those inside a tensor map or a communicator.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "common/types/events.h"

namespace replaycheck::capsule {

class Reach {
 public:
  // They do not overlap, and are sorted by address.
  explicit Reach(std::vector<Allocated> live) : live_(std::move(live)), reached_(live_.size()) {}

  // `bytes` start at a multiple of eight.
  void Scan(std::string_view bytes);
  // An allocation that has been reached, and not yet returned. Its contents are to be scanned.
  std::optional<Allocated> Next();

 private:
  void Follow(Address pointer);

  std::vector<Allocated> live_;
  std::vector<bool> reached_;
  std::deque<size_t> new_;
};

}  // namespace replaycheck::capsule
