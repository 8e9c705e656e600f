// The program's profiler ranges, and what it does inside them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/model/work.h"

namespace replaycheck::model {

class Markers {
 public:
  struct Seen {
    Party party;
    uint64_t count = 0;
  };

  // Gives the work its range.
  void Add(Work& work) {
    if (work.kind == WorkKind::kProfilerStart && current_ == 0) current_ = ++started_;
    work.range = current_;
    if (current_ == 0) return;
    if (IsLaunch(work.kind)) last_with_launch_ = current_;
    if (work.kind == WorkKind::kHostFunction && host_functions_.count++ == 0) {
      host_functions_.party = work.As(Role::kCaller);
    }
    if (work.kind != WorkKind::kProfilerStop) return;
    if (last_with_launch_ == current_) ++with_launches_;
    current_ = 0;
  }

  void On(const CallInRange& event) {
    Seen& seen = calls_[event.name];
    if (seen.count++ == 0) seen.party = {.role = Role::kCaller, .site = event.site};
  }

  uint32_t started() const { return started_; }
  bool left_open() const { return current_ != 0; }
  // Ranges that were closed and held a launch.
  uint32_t with_launches() const { return with_launches_; }
  const std::map<std::string, Seen>& calls() const { return calls_; }
  const Seen& host_functions() const { return host_functions_; }

 private:
  uint32_t started_ = 0;
  uint32_t current_ = 0;
  uint32_t last_with_launch_ = 0;
  uint32_t with_launches_ = 0;
  std::map<std::string, Seen> calls_;
  Seen host_functions_;
};

}  // namespace replaycheck::model
