// What the program itself does wrong, counted with its like.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "common/types/findings.h"

namespace replaycheck::model {

class Faults {
 public:
  // Its rule and outcomes are for the rules to set.
  void Add(Finding fault) {
    const Key key{fault.cause, fault.parties.empty() ? KernelId{} : fault.parties[0].kernel,
                  fault.subject, fault.amount};
    if (const auto known = faults_.find(key); known != faults_.end()) {
      ++known->second.count;
    } else if (kinds_[fault.cause]++ < kMaxOfCause) {
      faults_.emplace(key, std::move(fault));
    }
  }

  std::vector<Finding> Of(Cause cause) const {
    std::vector<Finding> found;
    for (const auto& [key, fault] : faults_) {
      if (fault.cause == cause) found.push_back(fault);
    }
    return found;
  }

 private:
  using Key = std::tuple<Cause, KernelId, std::string, uint64_t>;
  static constexpr uint64_t kMaxOfCause = 16;

  std::map<Key, Finding> faults_;
  std::map<Cause, uint64_t> kinds_;
};

}  // namespace replaycheck::model
