#include "inject/capture/dependent_launches.h"

#include "common/code/instruction.h"

namespace replaycheck::inject {
namespace {

bool WaitsForOthers(const Kernel& kernel, const Action& action, const Allocations& allocations) {
  return allocations.RisksOf(action, kernel.code.waits).wait > code::WaitRisk::kOwnLock;
}

bool StartsNextKernel(const Kernel& kernel) {
  const std::shared_ptr<const Module> module = kernel.cubin.lock();
  const code::Symbol* symbol = module ? module->cubin.FindKernel(kernel.symbol) : nullptr;
  return symbol != nullptr && code::StartsDependentLaunch(module->cubin.Contents(symbol->section));
}

}  // namespace

bool MayNeedNext(const Kernel& kernel, const Action& action, const Allocations& allocations) {
  return WaitsForOthers(kernel, action, allocations) && StartsNextKernel(kernel);
}

std::set<uint32_t> InseparableNodes(const GraphContents& graph, const Allocations& allocations) {
  std::set<uint32_t> inseparable;
  for (const GraphNode& node : graph.nodes) {
    for (const uint32_t index : node.event.after_start_only) {
      const GraphNode& earlier = graph.nodes[index];
      if (earlier.kernel != nullptr &&
          WaitsForOthers(*earlier.kernel, earlier.event.action, allocations))
        inseparable.insert({index, node.event.index});
    }
  }
  return inseparable;
}

}  // namespace replaycheck::inject
