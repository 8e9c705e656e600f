// How long each kernel ran, and how it was launched. No verdict needs this.
#pragma once

#include <array>
#include <map>
#include <variant>

#include "common/types/events.h"

namespace replaycheck::model {

class Usage {
 public:
  struct Kernel {
    Time time = 0;
    uint64_t timed_launches = 0;
    // That of its first launch.
    std::array<uint32_t, 3> grid{};
    bool grid_varies = false;
    bool in_graph = false;
  };

  void Apply(const Event& event) {
    std::visit([this](const auto& alternative) { On(alternative); }, event);
  }
  const std::map<KernelId, Kernel>& kernels() const { return kernels_; }

 private:
  // Far more than CUPTI's buffers hold back.
  static constexpr size_t kMaxCalls = 100'000;

  void On(const auto& /*other*/) {}

  void On(const GraphNodeSeen& event) {
    if (event.action.kind != WorkKind::kKernel) return;
    Note(event.action).in_graph = true;
    nodes_[{event.graph, event.trace_id}] = event.action.kernel;
  }

  void On(const WorkIssued& event) {
    if (!IsLaunch(event.action.kind)) return;
    if (event.action.kind == WorkKind::kKernel) Note(event.action);
    if (calls_.size() == kMaxCalls) calls_.erase(calls_.begin());
    calls_[event.call] = {event.action.kernel, event.graph};
  }

  void On(const WorkRan& event) {
    const auto call = calls_.find(event.call);
    if (call == calls_.end() || event.start == 0 || event.end < event.start) return;
    const auto node = nodes_.find({call->second.second, event.node});
    const KernelId id = node != nodes_.end() ? node->second : call->second.first;
    if (id == KernelId{}) return;
    kernels_[id].time += event.end - event.start;
    ++kernels_[id].timed_launches;
  }

  Kernel& Note(const Action& action) {
    Kernel& kernel = kernels_.try_emplace(action.kernel, Kernel{.grid = action.grid}).first->second;
    kernel.grid_varies = kernel.grid_varies || kernel.grid != action.grid;
    return kernel;
  }

  std::map<KernelId, Kernel> kernels_;
  std::map<CallId, std::pair<KernelId, GraphId>> calls_;
  std::map<std::pair<GraphId, uint32_t>, KernelId> nodes_;
};

}  // namespace replaycheck::model
