#include "inject/capture/capturer.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "inject/capture/dependent_launches.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// For a kernel with no wait loop, and for the work before a graph. Either can still be stuck behind
// a kernel that waits for this thread, which is then delayed by this much.
constexpr seconds kPatienceForWork{5};
// For the work before a kernel. Most jobs are less far ahead of the GPU, and so need no stop.
constexpr seconds kPatienceForStream{1};
// For a peer to arrive at a collective.
constexpr milliseconds kPatienceForWaiter{50};
// This many later calls wait for a kernel that has outlasted its launch call.
constexpr int kLaterWaits = 4;

// This thread has left a capsule open, as its kernel may need a dependent launch that is to come.
thread_local bool has_left_capsule_open = false;

Clock::duration PatienceFor(const KernelCode& code) {
  if (!code.waits) return kPatienceForWork;
  // It could give up while its releaser is kept back.
  const bool times_out = std::ranges::count(code.loops, WaitLimit::kClock, &WaitLoop::limit) != 0;
  return times_out ? milliseconds(0) : kPatienceForWaiter;
}

// The kernels that a launch of a graph runs.
struct KernelNodes {
  explicit KernelNodes(const GraphContents& graph) {
    for (const GraphNode& node : graph.nodes) {
      if (CanBlockStream(node.event.action.kind))
        patience = std::min<Clock::duration>(patience, kPatienceForWaiter);
      if (node.kernel == nullptr || node.disabled) continue;
      nodes.push_back(&node);
      symbols.emplace_back(node.kernel->symbol);
      patience = std::min(patience, PatienceFor(node.kernel->code));
    }
  }

  std::vector<const GraphNode*> nodes;
  std::vector<std::string_view> symbols;
  // Any node may wait for what the thread does next.
  Clock::duration patience = kPatienceForWork;
};

}  // namespace

void Capturer::Instantiating(CUcontext context, CUgraph source, bool launched_from_device) {
  const GraphContents graph = graphs_.Read(context, source);
  const KernelNodes kernels(graph);
  const std::set<uint32_t> inseparable = InseparableNodes(graph, allocations_);
  const InContext inside(driver_, context);
  const MutexLock lock(mutex_);
  std::vector<uint32_t> indices;
  for (const size_t place : selection_.PossibleAmong(kernels.symbols)) {
    const uint32_t index = kernels.nodes[place]->event.index;
    if (!inseparable.contains(index)) indices.push_back(index);
  }
  stops_.Instantiating(source, graph, indices, launched_from_device);
}

void Capturer::Instantiated(CUgraph source, CUgraphExec made) {
  const MutexLock lock(mutex_);
  stops_.Instantiated(source, made);
}

void Capturer::Updating(CUcontext context, CUgraphExec updated, CUgraph source) {
  const MutexLock lock(mutex_);
  if (stops_.HasStops(updated)) stops_.Updating(updated, source, graphs_.Read(context, source));
}

void Capturer::Updated(CUgraph source) {
  const MutexLock lock(mutex_);
  stops_.Updated(source);
}

std::vector<size_t> Capturer::Select(std::span<const std::string_view> symbols, WorkId work,
                                     const Action& call, const Context& context) {
  const MutexLock lock(mutex_);
  if (!of_contexts_.contains(&context)) {
    const InContext inside(driver_, context.handle);
    of_contexts_.try_emplace(&context, driver_, allocations_, blocks_read_);
  }
  return selection_.Among(symbols, work, call);
}

OpenCapsule Capturer::Begin(WorkId work, const Kernel& kernel, Stream& stream,
                            std::string_view node) const {
  return {.ends_with = work,
          .symbol = kernel.symbol,
          .path = OpenCapsule::PathFor(request_.folder, kernel.symbol, work, node),
          .patience = PatienceFor(kernel.code),
          .context = stream.context,
          .stream = stream.handle,
          .stream_id = stream.id,
          .stream_object = &stream};
}

CUevent Capturer::Mark(CUstream stream) const {
  CUevent event = nullptr;
  const bool marked = driver_.event_create(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
                      driver_.event_record(event, stream) == CUDA_SUCCESS;
  return marked ? event : nullptr;
}

absl::Status Capturer::AwaitIdle(const Stream& stream, Clock::duration patience) const {
  const CUresult idle = AwaitResult([&] { return driver_.stream_query(stream.handle); }, patience);
  if (idle == CUDA_ERROR_NOT_READY)
    return absl::DeadlineExceededError("earlier work of its stream did not end in time");
  return idle == CUDA_SUCCESS ? absl::OkStatus() : absl::AbortedError("earlier work has failed");
}

bool Capturer::OtherStreamsMayRun(const Stream& own) const {
  return std::ranges::any_of(streams_.BusyIn(own.context), [&](Stream* stream) {
    return stream != &own &&
           (!Streams::CanQueryHere(*stream) || streams_.QueryHere(*stream) != StreamState::kIdle);
  });
}

absl::Status Capturer::SaveBefore(const LaunchToSave& launch, std::vector<Allocated> live,
                                  OpenCapsule& open) {
  open.snapshot = std::make_unique<Snapshot>(driver_, of_contexts_.at(open.context).copier,
                                             open.path + capsule::kCapsuleEnding, workspace_,
                                             request_.max_bytes);
  return open.snapshot->SaveBefore(launch, open.context->device, std::move(live));
}

void Capturer::BeforeCall() {
  std::vector<std::string> paused;
  {
    const MutexLock lock(mutex_);
    CloseWhereIdle();
    for (OpenCapsule& open : open_) {
      if (!open.has_stop_after || open.context->destroyed) continue;
      if (++open.later_calls > kLaterWaits) open.patience = {};
      paused.push_back(open.path);
    }
  }
  for (const std::string& path : paused) AwaitKernel(path);
}

void Capturer::AfterSync() {
  // A thread that only polls, such as a proxy, must not wait for another's saving.
  if (!has_left_capsule_open) return;
  const MutexLock lock(mutex_);
  CloseWhereIdle();
}

void Capturer::CloseWhereIdle() {
  open_.remove_if([&](OpenCapsule& open) {
    mutex_.AssertHeld();
    if (!open.IsLeftOpenBy(ThisThread()) || open.context->destroyed) return false;
    const InContext inside(driver_, open.context->handle);
    {
      Stream& stream = *open.stream_object;
      const StreamKeepAlive alive(stream);
      if (stream.id != open.stream_id || streams_.QueryHere(stream) != StreamState::kIdle)
        return false;
      MarkEndOfIdleStream(open);
    }
    open.ends_with = WorkId{};
    return EndHere(open);
  });
  has_left_capsule_open = std::ranges::any_of(
      open_, [](const OpenCapsule& open) { return open.IsLeftOpenBy(ThisThread()); });
}

void Capturer::Issuing(const WorkIssued& work) {
  const MutexLock lock(mutex_);
  open_.remove_if([&](OpenCapsule& open) {
    mutex_.AssertHeld();
    if (work.stream == open.stream_id) {
      // Later work in the same stream runs only after the changes have been read.
      if (open.ends_with) return false;
      open.ends_with = work.id;
      open.may_need_next = false;
      if ((work.action.flags & kOverlapsPrevious) == 0) return EndHere(open);
    }
    open.beside_others = true;
    if (open.snapshot) open.snapshot->NoteOtherWork(work.action.accesses);
    return false;
  });
}

Stop::Errand Capturer::ErrandFor(const std::string& path, bool last, Step step) {
  return [this, path, last, step = std::move(step)](const std::atomic<bool>& overtaken) {
    const MutexLock lock(mutex_);
    const auto open = std::ranges::find(open_, path, &OpenCapsule::path);
    if (open == open_.end()) return;
    if (!open->Try(driver_, [&] { return step(*open, overtaken); }) || last) open_.erase(open);
  };
}

Stop::Errand Capturer::ErrandBefore(const OpenCapsule& open, const LaunchToSave& launch,
                                    std::vector<MemoryAccess> of_others) {
  // It keeps copies, as the program may change the arguments or the graph, or free memory, once its
  // call returns.
  const auto save =
      [this, kernel = &launch.kernel, action = launch.action, live = allocations_.All(),
       arguments = code::PackArguments(launch.kernel.code, launch.binding),
       attributes = std::vector(launch.attributes.begin(), launch.attributes.end()),
       of_others = std::move(of_others)](OpenCapsule& own, const std::atomic<bool>& overtaken) {
        mutex_.AssertHeld();
        absl::Status status = SaveBefore({.kernel = *kernel,
                                          .action = action,
                                          .binding = {.packed = arguments},
                                          .attributes = attributes},
                                         live, own);
        own.snapshot->NoteOtherWork(of_others);
        if (!overtaken) return status;
        return absl::AbortedError(absl::StrCat("its memory could not be read while its ",
                                               own.in_graph ? "graph" : "stream", " paused"));
      };
  return ErrandFor(open.path, /*last=*/false, save);
}

Stop::Errand Capturer::ErrandAfter(const OpenCapsule& open) {
  return ErrandFor(open.path, /*last=*/true,
                   [this](OpenCapsule& own, const std::atomic<bool>& overtaken) {
                     return own.SaveAfter(driver_, overtaken);
                   });
}

absl::Status Capturer::AddStop(const OpenCapsule& open, Stop::Errand errand) {
  if (of_contexts_.at(open.context).stops.Add(open.stream, std::move(errand)))
    return absl::OkStatus();
  return absl::UnavailableError("its stream was still busy, and could not be paused");
}

bool Capturer::NoteDependent(WorkId work, const LaunchToSave& launch) {
  const MutexLock lock(mutex_);
  bool any = false;
  for (OpenCapsule& open : open_) {
    if (open.ends_with != work || open.end != nullptr) continue;
    // The kernel may be waiting for any launch of a chain of such launches.
    open.may_need_next = true;
    if (++open.later_calls > kLaterWaits) open.patience = {};
    open.patience = std::min(open.patience, PatienceFor(launch.kernel.code));
    any = true;
  }
  return any;
}

void Capturer::BeforeKernel(WorkId work, const LaunchToSave& launch, Stream& stream) {
  const bool follows_waiter = NoteDependent(work, launch);
  const std::string_view symbol = launch.kernel.symbol;
  if (Select({&symbol, 1}, work, launch.action, *stream.context).empty()) return;
  const InContext inside(driver_, stream.context->handle);
  OpenCapsule open = Begin(work, launch.kernel, stream);
  if (follows_waiter && !AwaitIdle(stream, {}).ok()) return open.Refuse(kDependentOfWaiter);
  open.may_need_next = MayNeedNext(launch.kernel, launch.action, allocations_);
  // The kernel before a dependent launch may be waiting for it, so no stop may come between them.
  const bool may_pause = (launch.action.flags & kOverlapsPrevious) == 0;
  absl::Status status =
      AwaitIdle(stream, may_pause ? kPatienceForStream : Clock::duration(kPatienceForWork));
  open.beside_others = OtherStreamsMayRun(stream);
  const MutexLock lock(mutex_);
  if (status.ok()) {
    status = SaveBefore(launch, allocations_.All(), open);
  } else if (absl::IsDeadlineExceeded(status) && may_pause) {
    open.patience = {};
    status = AddStop(open, ErrandBefore(open, launch));
  }
  if (!status.ok()) return open.Refuse(std::string(status.message()));
  open.start = Mark(stream.handle);
  open_.push_back(std::move(open));
}

void Capturer::GiveErrands(const GraphNode& node, const GraphContents& graph,
                           const OpenCapsule& open, NodeStops& stops) {
  std::vector<MemoryAccess> of_others;
  for (const GraphNode& other : graph.nodes) {
    if (&other != &node && node.kernel->code.waits)
      std::ranges::copy(other.event.action.accesses, std::back_inserter(of_others));
  }
  stops.before.Give(ErrandBefore(open,
                                 {.kernel = *node.kernel,
                                  .action = node.event.action,
                                  .binding = {.packed = node.arguments},
                                  .attributes = stops.attributes},
                                 std::move(of_others)));
  stops.after.Give(ErrandAfter(open));
}

void Capturer::BeforeGraph(WorkId work, CUgraphExec handle, const GraphContents& graph,
                           Stream& stream) {
  const KernelNodes kernels(graph);
  const std::vector<size_t> places =
      Select(kernels.symbols, work, {.kind = WorkKind::kGraph}, *stream.context);
  if (places.empty()) return;
  const InContext inside(driver_, stream.context->handle);
  // An earlier launch of this graph must not take the errands.
  const absl::Status idle = AwaitIdle(stream, kPatienceForWork);
  const bool others_may_run = OtherStreamsMayRun(stream);
  const std::vector<bool> ordered = OrderedWithAllOthers(graph);
  const std::set<uint32_t> inseparable = InseparableNodes(graph, allocations_);
  const MutexLock lock(mutex_);
  for (const size_t place : places) {
    const GraphNode& node = *kernels.nodes.at(place);
    OpenCapsule open = Begin(work, *node.kernel, stream, absl::StrCat("-node", node.event.index));
    absl::StatusOr<NodeStops*> stops = idle.ok() ? stops_.Find(handle, node.event.index) : idle;
    if (!stops.ok() && inseparable.contains(node.event.index))
      stops = absl::UnimplementedError(kOverlapInGraph);
    if (!stops.ok()) {
      open.Refuse(std::string(stops.status().message()));
      continue;
    }
    open.in_graph = true;
    open.start = (*stops)->start;
    open.end = (*stops)->end;
    open.patience = kernels.patience;
    open.beside_others = others_may_run || !ordered[node.event.index];
    GiveErrands(node, graph, open_.emplace_back(std::move(open)), **stops);
  }
}

// The time that it spends at its stops does not count.
void Capturer::AwaitGraph(CUcontext context, CUstream stream, Clock::duration patience) const {
  const InContext inside(driver_, context);
  uint64_t seen = blocks_read_;
  while (AwaitResult([&] { return driver_.stream_query(stream); }, patience) ==
         CUDA_ERROR_NOT_READY) {
    const uint64_t now = blocks_read_;
    if (std::exchange(seen, now) == now) break;
  }
}

void Capturer::MarkEndOfIdleStream(OpenCapsule& open) const {
  open.end = Mark(open.stream);
  AwaitResult([&] { return driver_.event_query(open.end); }, kPatienceForWaiter);
}

bool Capturer::EndHere(OpenCapsule& open) {
  const InContext inside(driver_, open.context->handle);
  if (open.end == nullptr) open.end = Mark(open.stream);
  if (open.Close(driver_)) return true;
  if (std::exchange(open.has_stop_after, true)) return false;
  open.patience = std::min<Clock::duration>(open.patience, kPatienceForWaiter);
  const absl::Status status = AddStop(open, ErrandAfter(open));
  if (!status.ok()) open.Refuse(std::string(status.message()));
  return !status.ok();
}

void Capturer::AwaitKernel(const std::string& path) {
  MutexLock lock(mutex_);
  auto open = std::ranges::find(open_, path, &OpenCapsule::path);
  if (open == open_.end()) return;
  const InContext inside(driver_, open->context->handle);
  // The event would keep a dependent launch from starting early.
  if (open->end == nullptr && !open->may_need_next) open->end = Mark(open->stream);
  CUevent end = open->end;
  CUstream stream = open->stream;
  const Clock::duration patience = open->patience;
  // Another thread may be about to release the kernel.
  lock.Unlock();
  const CUresult result = AwaitResult(
      [&] { return end != nullptr ? driver_.event_query(end) : driver_.stream_query(stream); },
      patience);
  lock.Lock();
  open = std::ranges::find(open_, path, &OpenCapsule::path);
  if (open == open_.end()) return;
  if (end == nullptr && open->may_need_next && result == CUDA_ERROR_NOT_READY) {
    open->ends_with.reset();
    open->left_open_by = ThisThread();
    has_left_capsule_open = true;
    return;
  }
  if (open->end == nullptr) MarkEndOfIdleStream(*open);
  if (EndHere(*open)) open_.erase(open);
}

void Capturer::After(WorkId work, bool accepted) {
  std::vector<std::string> kernels;
  std::function<void()> await_graph;
  MutexLock lock(mutex_);
  open_.remove_if([&](OpenCapsule& open) {
    if (open.ends_with != work || (!open.in_graph && open.end != nullptr)) return false;
    if (!accepted || open.start == nullptr) {
      open.Refuse("the driver refused its launch");
      return true;
    }
    if (open.in_graph) {
      await_graph = std::bind_front(&Capturer::AwaitGraph, this, open.context->handle, open.stream,
                                    open.patience);
    } else {
      kernels.push_back(open.path);
    }
    return false;
  });
  lock.Unlock();
  if (await_graph) await_graph();
  for (const std::string& path : kernels) AwaitKernel(path);
}

void Capturer::End() {
  if (!mutex_.TryLockFor(kPatienceForWork)) return;
  const MutexLock lock(mutex_, std::adopt_lock);
  CloseWhereIdle();
  for (OpenCapsule& open : open_) {
    // A graph's events may still be those of its previous launch.
    if (open.in_graph || open.end == nullptr || !open.Close(driver_))
      open.Refuse("the program ended before it was seen to end");
  }
  open_.clear();
}

}  // namespace replaycheck::inject
