#include "common/model/usage.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

// The launch calls that are kept until their times arrive: far more than CUPTI's buffers hold back.
constexpr size_t kMaxCalls = 100'000;
// The destroyed graphs whose nodes are kept. It bounds memory in a program that makes a graph for
// each step.
constexpr size_t kMaxDestroyed = 64;
// The launches on the timed side of a switch that are left out. The journal has the switch just
// before CUPTI makes it, so only the nearest can have been in the driver meanwhile.
constexpr size_t kLaunchesAtEdge = 2;

// FNV-1a over whole numbers. Unlike absl::Hash, it is the same in every process.
uint64_t ClassOf(std::initializer_list<uint32_t> traits) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const uint32_t trait : traits) hash = (hash ^ trait) * 0x100000001b3;
  return hash;
}

}  // namespace

void Usage::On(const GraphNodeSeen& event) {
  if (event.action.kind != WorkKind::kKernel) return;
  Note(event.action, event.site).in_graph = true;
  nodes_[event.graph][event.trace_id] = {
      .kernel = event.action.kernel, .launch_class = ClassOf({Number(event.graph), event.index})};
}

// A graph is often destroyed before its times arrive, so its nodes are kept for a while.
void Usage::On(const GraphDestroyed& event) {
  destroyed_.push_back(event.id);
  if (destroyed_.size() <= kMaxDestroyed) return;
  nodes_.erase(destroyed_.front());
  destroyed_.pop_front();
}

void Usage::On(const TimingChanged& event) {
  to_leave_out_ = kLaunchesAtEdge;
  if (!event.on) calls_.resize(calls_.size() - std::min(calls_.size(), kLaunchesAtEdge));
}

void Usage::Launched(const WorkIssued& event, bool timed, bool profiled) {
  const Action& action = event.action;
  if (action.kind == WorkKind::kKernel) Note(action, event.site);
  if (!timed) return;
  // A library's kernel may have one grid for problems of any size. What comes before it tells which
  // step of the program it is.
  const uint64_t launch_class = ClassOf({action.grid[0], action.grid[1], action.grid[2],
                                         Number(preceding_[0]), Number(preceding_[1])});
  preceding_ = {action.kernel, preceding_[0]};
  if (to_leave_out_ != 0) {
    --to_leave_out_;
    return;
  }
  if (calls_.size() == kMaxCalls) {
    calls_.pop_front();
    if (expected_ != 0) --expected_;
  }
  const bool in_order = calls_.empty() || calls_.back().id < event.call;
  calls_.insert(
      in_order ? calls_.end() : std::ranges::lower_bound(calls_, event.call, {}, &Call::id),
      {.id = event.call,
       .kernel = action.kernel,
       .graph = event.graph,
       .profiled = profiled,
       .launch_class = launch_class});
}

void Usage::Held(CallId call, Time waited_until) {
  if (Call* found = Find(call)) {
    found->held = true;
    found->waited_until = waited_until;
  }
}

void Usage::Ran(const WorkRan& event) {
  const Call* call = Find(event.call);
  if (call == nullptr) return;
  Node part{.kernel = call->kernel, .launch_class = call->launch_class};
  if (const auto graph = nodes_.find(call->graph);
      graph != nodes_.end() && graph->second.contains(event.node))
    part = graph->second[event.node];
  if (part.kernel == KernelId{}) return;
  const bool spans_end_of_hold = event.start < call->waited_until && call->waited_until < event.end;
  const Time length = event.end - (spans_end_of_hold ? call->waited_until : event.start);
  const auto add_to = [&](SortedDurations& durations) {
    (call->held ? durations.held : durations.undisturbed).Add(part.launch_class, length);
  };
  Record& record = kernels_[part.kernel];
  add_to(record.all);
  if (call->profiled) add_to(record.profiled);
}

void Usage::Profiled(uint64_t launches, uint64_t device_bytes) {
  // Amounts are rounded down to 64 MiB, which keeps the table small.
  constexpr uint64_t kStep = uint64_t{1} << 26U;
  if (launches != 0) footprints_[device_bytes / kStep * kStep] += launches;
}

// The longest may be a held one: a watchdog must allow for it all the same.
Times Usage::SortedDurations::Summarise() const {
  const Times of_held = held.Summarise();
  Times times = undisturbed.empty() ? of_held : undisturbed.Summarise();
  times.longest = std::max(times.longest, of_held.longest);
  return times;
}

Usage::Kernel Usage::Of(KernelId id) const {
  const Record* record = kernels_.Find(id);
  if (record == nullptr) return {};
  Kernel kernel = record->facts;
  kernel.all = record->all.Summarise();
  kernel.profiled = record->profiled.Summarise();
  return kernel;
}

Usage::Call* Usage::Find(CallId id) {
  // Times mostly arrive in the order of their calls. Those of a copy come in between, and have no
  // call here.
  auto found = calls_.begin() + static_cast<ptrdiff_t>(std::min(expected_, calls_.size()));
  const bool at_expected = found != calls_.end() && found->id == id;
  if (!at_expected) {
    const bool in_between = (found == calls_.begin() || std::prev(found)->id < id) &&
                            (found == calls_.end() || id < found->id);
    if (in_between) return nullptr;
    found = std::ranges::lower_bound(calls_, id, {}, &Call::id);
  }
  if (found == calls_.end() || found->id != id) return nullptr;
  expected_ = (found - calls_.begin()) + 1;
  return &*found;
}

Usage::Kernel& Usage::Note(const Action& action, SiteId site) {
  const bool is_new = kernels_.Find(action.kernel) == nullptr;
  Kernel& kernel = kernels_[action.kernel].facts;
  if (is_new) kernel = {.grid = action.grid, .block = action.block, .site = site};
  kernel.shape_varies =
      kernel.shape_varies || kernel.grid != action.grid || kernel.block != action.block;
  return kernel;
}

}  // namespace replaycheck::model
