#include "inject/capture/capturer.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/code/instruction.h"
#include "common/platform/files.h"
#include "common/platform/process.h"
#include "common/platform/symbols.h"
#include "common/text/console.h"
#include "common/text/phrases.h"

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
constexpr size_t kLongestName = 48;
constexpr const char* kPauseWouldBreakOverlap =
    "a pause would part a kernel that waits from its dependent launch, which it may be waiting for";

std::string ShortNameOf(const std::string& symbol) {
  return text::ShortName(platform::Demangle(symbol));
}

Clock::duration PatienceFor(const KernelCode& code) {
  if (!code.waits) return kPatienceForWork;
  // It could give up while its releaser is kept back.
  const bool times_out = std::ranges::count(code.loops, WaitLimit::kClock, &WaitLoop::limit) != 0;
  return times_out ? milliseconds(0) : kPatienceForWaiter;
}

bool StartsNextKernel(const Kernel& kernel) {
  const std::shared_ptr<const Module> module = kernel.cubin.lock();
  const code::Symbol* symbol = module ? module->cubin.FindKernel(kernel.symbol) : nullptr;
  return symbol != nullptr && code::StartsDependentLaunch(module->cubin.Contents(symbol->section));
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

bool Capturer::WaitsForOthers(const Kernel& kernel, const Action& action) const {
  return allocations_.RisksOf(action, kernel.code.waits).wait > code::WaitRisk::kOwnLock;
}

std::set<uint32_t> Capturer::InseparableNodes(const GraphContents& graph) const {
  std::set<uint32_t> inseparable;
  for (const GraphNode& node : graph.nodes) {
    for (const uint32_t index : node.event.after_start_only) {
      const GraphNode& earlier = graph.nodes[index];
      if (earlier.kernel != nullptr && WaitsForOthers(*earlier.kernel, earlier.event.action))
        inseparable.insert({index, node.event.index});
    }
  }
  return inseparable;
}

void Capturer::Instantiating(CUcontext context, CUgraph source, bool launched_from_device) {
  const GraphContents graph = graphs_.Read(context, source);
  const KernelNodes kernels(graph);
  const std::set<uint32_t> inseparable = InseparableNodes(graph);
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

void Capturer::Refuse(Open& open, std::string_view why) {
  open.snapshot = nullptr;
  const std::string reason(why);
  // The disk may be full.
  if (!platform::WriteWhole(open.path + capsule::kRefusalEnding, open.symbol + '\0' + reason).ok())
    text::Complain(absl::StrCat("no capsule of ", ShortNameOf(open.symbol), ", as ", reason));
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

Capturer::Open Capturer::Begin(WorkId work, const Kernel& kernel, const Stream& stream,
                               std::string_view node) const {
  std::string name = ShortNameOf(kernel.symbol).substr(0, kLongestName);
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return {.work = work,
          .symbol = kernel.symbol,
          .path = absl::StrFormat("%s/%s-%u-%u%s", request_.folder, name, platform::ProcessId(),
                                  static_cast<uint64_t>(work), node),
          .patience = PatienceFor(kernel.code),
          .context = stream.context,
          .stream = stream.handle,
          .stream_id = stream.id};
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
                                  Open& open) {
  open.snapshot =
      std::make_unique<Snapshot>(driver_, of_contexts_.at(open.context).copier,
                                 open.path + capsule::kCapsuleEnding, written_, request_.max_bytes);
  return open.snapshot->SaveBefore(launch, open.context->device, std::move(live));
}

absl::Status Capturer::SaveAfter(Open& open, const std::atomic<bool>& overtaken) const {
  if (!open.snapshot) return absl::AbortedError("its work did not pause before it");
  float elapsed = 0;
  if (const CUresult result = driver_.event_elapsed_time(&elapsed, open.start, open.end))
    return absl::AbortedError(absl::StrCat("it could not be timed: CUDA error ", result));
  if (absl::Status status = open.snapshot->SaveChanges(); !status.ok()) return status;
  return open.snapshot->Finish(static_cast<Time>(double{elapsed} * kMillisecond),
                               open.beside_others || overtaken);
}

void Capturer::Issuing(const WorkIssued& work) {
  const MutexLock lock(mutex_);
  for (Open& open : open_) {
    // Later work in the same stream runs only after the changes have been read.
    if (work.stream == open.stream_id) continue;
    open.beside_others = true;
    if (open.snapshot) open.snapshot->NoteOtherWork(work.action.accesses);
  }
}

Stop::Errand Capturer::ErrandFor(const std::string& path, bool last, Step step) {
  return [this, path, last, step = std::move(step)](const std::atomic<bool>& overtaken) {
    const MutexLock lock(mutex_);
    const auto open = std::ranges::find(open_, path, &Open::path);
    if (open == open_.end()) return;
    absl::Status status = absl::AbortedError("its context was destroyed");
    if (!open->context->destroyed) {
      const InContext inside(driver_, open->context->handle);
      status = step(*open, overtaken);
    }
    if (!status.ok()) Refuse(*open, std::string(status.message()));
    if (!status.ok() || last) open_.erase(open);
  };
}

Stop::Errand Capturer::ErrandBefore(const Open& open, const LaunchToSave& launch,
                                    std::vector<MemoryAccess> of_others) {
  // It keeps copies, as the program may change the arguments or the graph, or free memory, once its
  // call returns.
  const auto save =
      [this, kernel = &launch.kernel, action = launch.action, live = allocations_.All(),
       arguments = code::PackArguments(launch.kernel.code, launch.binding),
       attributes = std::vector(launch.attributes.begin(), launch.attributes.end()),
       of_others = std::move(of_others)](Open& own, const std::atomic<bool>& overtaken) {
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

Stop::Errand Capturer::ErrandAfter(const Open& open) {
  return ErrandFor(open.path, /*last=*/true, std::bind_front(&Capturer::SaveAfter, this));
}

absl::Status Capturer::AddStop(const Open& open, Stop::Errand errand) {
  if (of_contexts_.at(open.context).stops.Add(open.stream, std::move(errand)))
    return absl::OkStatus();
  return absl::UnavailableError("its stream was still busy, and could not be paused");
}

void Capturer::BeforeKernel(WorkId work, const LaunchToSave& launch, const Stream& stream) {
  const std::string_view symbol = launch.kernel.symbol;
  if (Select({&symbol, 1}, work, launch.action, *stream.context).empty()) return;
  const InContext inside(driver_, stream.context->handle);
  Open open = Begin(work, launch.kernel, stream);
  open.may_need_next =
      WaitsForOthers(launch.kernel, launch.action) && StartsNextKernel(launch.kernel);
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
  if (!status.ok()) return Refuse(open, std::string(status.message()));
  open.start = Mark(stream.handle);
  open_.push_back(std::move(open));
}

void Capturer::GiveErrands(const GraphNode& node, const GraphContents& graph, const Open& open,
                           NodeStops& stops) {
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
                           const Stream& stream) {
  const KernelNodes kernels(graph);
  const std::vector<size_t> places =
      Select(kernels.symbols, work, {.kind = WorkKind::kGraph}, *stream.context);
  if (places.empty()) return;
  const InContext inside(driver_, stream.context->handle);
  // An earlier launch of this graph must not take the errands.
  const absl::Status idle = AwaitIdle(stream, kPatienceForWork);
  const bool others_may_run = OtherStreamsMayRun(stream);
  const std::vector<bool> ordered = OrderedWithAllOthers(graph);
  const std::set<uint32_t> inseparable = InseparableNodes(graph);
  const MutexLock lock(mutex_);
  for (const size_t place : places) {
    const GraphNode& node = *kernels.nodes.at(place);
    Open open = Begin(work, *node.kernel, stream, absl::StrCat("-node", node.event.index));
    absl::StatusOr<NodeStops*> stops = idle.ok() ? stops_.Find(handle, node.event.index) : idle;
    if (!stops.ok() && inseparable.contains(node.event.index))
      stops = absl::UnimplementedError(kPauseWouldBreakOverlap);
    if (!stops.ok()) {
      Refuse(open, std::string(stops.status().message()));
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
void Capturer::AwaitGraph(CUstream stream, Clock::duration patience) const {
  uint64_t seen = blocks_read_;
  while (AwaitResult([&] { return driver_.stream_query(stream); }, patience) ==
         CUDA_ERROR_NOT_READY) {
    const uint64_t now = blocks_read_;
    if (std::exchange(seen, now) == now) break;
  }
}

void Capturer::AwaitWithoutNext(WorkId work) {
  MutexLock lock(mutex_);
  auto own = std::ranges::find(open_, work, &Open::work);
  if (own == open_.end() || !own->may_need_next) return;
  const InContext inside(driver_, own->context->handle);
  CUstream stream = own->stream;
  const Clock::duration patience = std::exchange(own->patience, kPatienceForWork);
  lock.Unlock();
  if (AwaitResult([&] { return driver_.stream_query(stream); }, patience) != CUDA_ERROR_NOT_READY)
    return;
  lock.Lock();
  own = std::ranges::find(open_, work, &Open::work);
  if (own == open_.end()) return;
  Refuse(*own, kPauseWouldBreakOverlap);
  open_.erase(own);
}

void Capturer::After(WorkId work, bool accepted) {
  if (accepted) AwaitWithoutNext(work);
  MutexLock lock(mutex_);
  auto own = std::ranges::find(open_, work, &Open::work);
  if (own == open_.end()) return;
  const InContext inside(driver_, own->context->handle);
  if (accepted && !own->in_graph && own->start != nullptr) own->end = Mark(own->stream);
  if (!accepted || own->end == nullptr) {
    open_.remove_if([&](Open& open) {
      if (open.work == work) Refuse(open, "the driver refused its launch");
      return open.work == work;
    });
    return;
  }
  const bool in_graph = own->in_graph;
  CUevent end = own->end;
  CUstream stream = own->stream;
  const Clock::duration patience = own->patience;
  // Another thread may be about to release the kernel.
  lock.Unlock();
  if (in_graph) return AwaitGraph(stream, patience);
  AwaitResult([&] { return driver_.event_query(end); }, patience);
  lock.Lock();
  own = std::ranges::find(open_, work, &Open::work);
  if (own == open_.end()) return;
  if (!Close(*own)) {
    const absl::Status status = AddStop(*own, ErrandAfter(*own));
    if (status.ok()) return;
    Refuse(*own, std::string(status.message()));
  }
  open_.erase(own);
}

bool Capturer::Close(Open& open) const {
  absl::Status status = absl::AbortedError("its context was destroyed");
  if (!open.context->destroyed) {
    const InContext inside(driver_, open.context->handle);
    const CUresult result = driver_.event_query(open.end);
    if (result == CUDA_ERROR_NOT_READY) return false;
    status = result == CUDA_SUCCESS
                 ? SaveAfter(open, /*overtaken=*/false)
                 : absl::AbortedError(absl::StrCat("it ended with CUDA error ", result));
  }
  if (!status.ok()) Refuse(open, std::string(status.message()));
  return true;
}

void Capturer::End() {
  if (!mutex_.TryLockFor(kPatienceForWork)) return;
  const MutexLock lock(mutex_, std::adopt_lock);
  for (Open& open : open_) {
    // A graph's events may still be those of its previous launch.
    if (open.in_graph || open.end == nullptr || !Close(open))
      Refuse(open, "the program ended before it did");
  }
  open_.clear();
}

}  // namespace replaycheck::inject
