// A programmatic dependent launch starts while the kernel before it still runs, so that kernel can
// be waiting for it. An event or a pause between the two would then block both.
#pragma once

#include <set>

#include "inject/kernels/graph_reader.h"
#include "inject/objects/allocations.h"

namespace replaycheck::inject {

inline constexpr const char* kDependentOfWaiter =
    "it starts while the kernel before it runs, and that one may be waiting for it";
inline constexpr const char* kOverlapInGraph =
    "it overlaps with another node, and one of the two may be waiting for the other";

// Whether the kernel waits for others, and lets the next one of its stream start early.
bool MayNeedNext(const Kernel& kernel, const Action& action, const Allocations& allocations);

// The nodes at either end of an edge along which a kernel may wait for its dependant.
std::set<uint32_t> InseparableNodes(const GraphContents& graph, const Allocations& allocations);

}  // namespace replaycheck::inject
