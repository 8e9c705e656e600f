// What a held launch is about to do, worked out from its code, its arguments and the memory that
// they point to. For a graph it is all of its nodes together.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/code/binding.h"
#include "common/code/risks.h"
#include "inject/objects/allocations.h"
#include "inject/probe/gpu_reader.h"

namespace replaycheck::inject {

struct LaunchFootprint {
  std::vector<MemoryAccess> accesses;
  WorkFlags flags = 0;
  code::Risks risks;
  std::vector<code::KnownStore> stores;
  std::vector<code::BoundLoop> loops;
  WaitLimit limit = WaitLimit::kNone;
  // It has a wait loop, or a node that can block.
  bool waits = false;
  bool runs_host_functions = false;
  // It is one kernel, and does nothing but keep its stream back (code::OnlyDelays).
  bool only_delays = false;

  // The loop that can give up soonest by its clock. Null if none can, or a limit is hidden.
  const code::BoundLoop* ShortestLimit() const;
  // Whether it may itself write what it polls there.
  bool Writes(const MemoryAccess& poll) const;
};

// Makes a footprint, while no other work runs.
class FootprintReader {
 public:
  FootprintReader(const Context& context, const Allocations& allocations, GpuReader& gpu)
      : context_(context), allocations_(allocations), gpu_(gpu) {}

  // Both bind the action again, with the pointers that the kernel will load. The first is for the
  // launch of a kernel, and the second for a node of a graph, which may not run if `conditional`.
  void AddKernel(const code::Binder& binder, const code::Binding& binding, Action& action);
  void AddNode(const code::Binder& binder, code::Binding binding, bool conditional, Action& action);
  // For any other node.
  void AddOther(const Action& action);

  // The words that its loops poll, as they are now.
  std::vector<PolledValue> ReadPolledWords();

  const LaunchFootprint& footprint() const { return footprint_; }

 private:
  const std::string* Read(Address address, size_t size);
  std::optional<uint64_t> ReadNumber(Address address, size_t size);
  void GuessReachableMemory(const KernelCode& code, const code::Binding& binding, Action& action);
  PolledValue ReadPoll(const code::BoundPoll& poll);
  void Add(const Action& action, bool waits);

  const Context& context_;
  const Allocations& allocations_;
  GpuReader& gpu_;
  LaunchFootprint footprint_;
  // What has been read so far, by address and size.
  absl::flat_hash_map<std::pair<Address, size_t>, std::optional<std::string>> read_;
};

}  // namespace replaycheck::inject
