// One hold of one call. It keeps the gate closed from its making to its end.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "inject/probe/exchange.h"
#include "inject/probe/probe.h"

namespace replaycheck::inject {

class Hold {
 public:
  // Waits for earlier work: for all of it if `interest` is above none, and otherwise for what can
  // block. `stream` is null for a profiler marker.
  Hold(Probe& probe, const Context& context, Stream* stream, Interest interest);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  // Whether all earlier work has finished.
  bool drained() const { return drain_.result == HoldResult::kFinished; }
  std::optional<Address> ReadPointer(Address address);

  // Once the work is in the journal, and before the driver has it.
  void Before(WorkId work, Conduct conduct, Interest interest, std::shared_ptr<Sampler> sampler);
  // Once the driver has it.
  void After();

 private:
  void Drain();
  Clock::duration DrainPatience() const;
  bool Settle(bool include_stalled);
  bool Opens(const Pending& pending);
  void ReportStall(const PendingPtr& pending);
  void Expired();
  // Calls `done` until it is true or the patience has run out.
  bool Await(Clock::duration patience, absl::FunctionRef<bool()> done);
  uint32_t OtherThreads();
  void Skip(SkipReason reason);

  Probe& probe_;
  const Context& context_;
  Stream* stream_;
  Interest interest_;
  Gate::Key key_;
  Clock::time_point closed_;
  Held drain_;
  std::vector<PendingPtr> pending_;
  // Streams still busy after the drain, other than with work that has stalled.
  bool others_busy_ = false;
  bool own_busy_ = false;
  bool unseen_ = false;
  std::optional<uint32_t> other_threads_;
  int reads_ = 0;

  WorkId work_{};
  Conduct conduct_;
  std::shared_ptr<Sampler> sampler_;
  std::optional<Exchange> exchange_;
};

}  // namespace replaycheck::inject
