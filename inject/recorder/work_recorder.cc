#include "inject/recorder/work_recorder.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/code/binding.h"
#include "common/platform/process.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

// Taking a stack costs about as much as a launch. Most kernels are launched from one or two places,
// so a few are enough. A kernel that can wait is what findings are about, so it gets more.
constexpr uint32_t kSitesOfKernel = 4;
constexpr uint32_t kSitesOfWaiter = 64;

// What passes from a call's entry to its exit. It owns `hold` and `gate`, but has no destructor, as
// CUDA is called from other thread-local destructors.
struct InFlight {
  // Zero if the work was not journalled.
  WorkId work{};
  Stream* stream = nullptr;
  // For work that a stream capture takes, the site that its graph node is to get.
  SiteId captured_at{};
  bool has_site = false;
  Hold* hold = nullptr;
  WatchedGate* gate = nullptr;
};
thread_local InFlight in_flight;

std::string FirstKernel(const Graph* graph) {
  if (graph == nullptr) return "";
  const auto node = std::ranges::find_if(graph->contents.nodes, [](const GraphNode& each) {
    return each.kernel != nullptr && !each.disabled;
  });
  return node == graph->contents.nodes.end() ? "" : node->kernel->symbol;
}

}  // namespace

inline void WorkRecorder::Enter(WorkIssued& work) {
  probe_.BeforeCall();
  if (ncu_.capturer) [[unlikely]]
    ncu_.capturer->BeforeCall();
  work.time = platform::WallClock();
}

inline bool WorkRecorder::Admit(Stream& stream, uint64_t launches, bool waits) {
  if (window_.Admit(launches)) [[likely]] {
    if (launches != 0) probe_.AwaitWorkBeforeWindow(stream);
    return true;
  }
  // What stalled inside the window may be released just after it.
  if (window_.closed()) return probe_.AnyStalled();
  Probe::NoteWorkBeforeWindow(stream, waits);
  return false;
}

[[gnu::hot]] WorkId WorkRecorder::Issue(const Call& call, Stream* stream, WorkIssued& work) {
  // The last call of this thread has let go of them at its exit.
  REPLAYCHECK_ASSERT(in_flight.hold == nullptr && in_flight.gate == nullptr);
  probe_.NoteThisThread();
  work.id = WorkId{++work_count_};
  work.call = call.id;
  work.thread = ThisThread();
  if (stream != nullptr) work.stream = stream->id;
  journal_.Append(work);
  in_flight = {.work = work.id, .stream = stream, .has_site = work.site != SiteId{}};
  if (ncu_.stall_detector) [[unlikely]]
    ncu_.stall_detector->Entering(work, stream);
  if (ncu_.capturer) [[unlikely]]
    ncu_.capturer->Issuing(work);
  return work.id;
}

[[gnu::cold]] void WorkRecorder::BeforeInsertedRange(const Action& action, std::string_view symbol,
                                                     Stream& stream) {
  ncu_.inserter->Before(NameOfWork(action.kind, symbol), action, stream);
}

inline void WorkRecorder::IssueFreely(const Call& call, Stream& stream, WorkIssued& work) {
  const WorkId id = Issue(call, &stream, work);
  if (const HoldDecision decision = probe_.DecideAgain(stream); decision.WantsHold()) [[unlikely]]
    in_flight.hold = probe_.HoldIssued(stream, decision, id).release();
}

void WorkRecorder::IssueUnderHold(const Call& call, Stream& stream, WorkIssued& work,
                                  HoldDecision decision, const HeldLaunch& launch) {
  const auto issue = [&](bool held) {
    if (held && work.site == SiteId{}) work.site = sites_.CaptureFor(SiteUse::kWork);
    return Issue(call, &stream, work);
  };
  in_flight.hold = probe_.HoldLaunch(stream, decision, launch, issue).release();
}

[[gnu::cold]] void WorkRecorder::IssueKernelUnderHold(const Call& call, Stream& stream,
                                                      WorkIssued& work, HoldDecision decision,
                                                      Kernel& kernel,
                                                      const code::Binding& binding) {
  const auto add_to_footprint = [&](FootprintReader& footprint) {
    footprint.AddKernel(kernel.binder, binding, work.action);
  };
  IssueUnderHold(call, stream, work, decision,
                 {.policy = {std::shared_ptr<HoldPolicy>(), &kernel.policy},
                  .add_to_footprint = add_to_footprint});
}

[[gnu::hot]] void WorkRecorder::BeginKernel(const Call& call, const KernelLaunch& launch) {
  WorkIssued work;
  Enter(work);
  Stream& stream = streams_.Find(call.context, launch.stream, call.per_thread);
  Kernel& kernel = kernels_.Find(call.context, launch.function, call.symbol);
  const bool waits = kernel.binder.waits();
  const bool captured = streams_.Capturing(stream);
  if (!captured && !Admit(stream, 1, waits)) return;
  work.site = sites_.CaptureWithin(kernel.sites_taken, waits ? kSitesOfWaiter : kSitesOfKernel);
  if (captured) [[unlikely]] {
    in_flight = {.stream = &stream, .captured_at = work.site};
    return;
  }
  Action& action = work.action;
  action.kind = WorkKind::kKernel;
  action.kernel = kernel.id;
  action.flags = launch.flags;
  action.grid = launch.grid;
  action.block = launch.block;
  action.shared_bytes = launch.shared_bytes;
  if (ncu_.inserter) BeforeInsertedRange(action, kernel.symbol, stream);
  const code::Binding binding = kernels_.BindingOf(kernel, launch.arguments, launch.extra);
  kernel.binder.Bind(binding, action);
  const code::Risks risks = allocations_.RisksOf(action, waits);
  // Any launch of such a kernel can be the one that a finding is about.
  if (risks.wait > code::WaitRisk::kOwnLock && work.site == SiteId{}) [[unlikely]]
    work.site = sites_.CapturePython();
  const HoldDecision decision =
      probe_.Decide(stream, kernel.policy, risks, action.accesses, work.time);
  if (decision.WantsHold()) {
    IssueKernelUnderHold(call, stream, work, decision, kernel, binding);
  } else {
    IssueFreely(call, stream, work);
  }
  if (ncu_.capturer) [[unlikely]] {
    ncu_.capturer->BeforeKernel(
        work.id,
        {.kernel = kernel, .action = action, .binding = binding, .attributes = launch.attributes},
        stream);
  }
}

// The graph counts as one piece of work in its stream, so an event in its middle orders less than
// it really does.
void WorkRecorder::RecordEventNodes(const Stream& stream, const std::vector<EventNode>& nodes,
                                    bool before_launch) {
  for (const EventNode& node : nodes) {
    if (!node.records && node.covers_graph == before_launch)
      journal_.Append(
          EventAwaited{.event = node.event, .stream = stream.id, .thread = ThisThread()});
  }
  for (const EventNode& node : nodes) {
    if (!node.records || before_launch) continue;
    journal_.Append(EventRecorded{.event = node.event,
                                  .stream = stream.id,
                                  .thread = ThisThread(),
                                  .before_latest_ends = !node.covers_graph});
  }
}

void WorkRecorder::BeginGraph(const Call& call, CUgraphExec handle, CUstream stream_handle) {
  WorkIssued work{.action = {.kind = WorkKind::kGraph}};
  Enter(work);
  Stream& stream = streams_.Find(call.context, stream_handle, call.per_thread);
  if (streams_.Capturing(stream)) return;
  const std::shared_ptr<Graph> graph = graphs_.Find(handle);
  // A copy, as a hold can reset the graph's summary.
  const GraphSummary summary = graph ? graphs_.Summarise(*graph) : GraphSummary{.kernels = 1};
  if (!Admit(stream, summary.kernels, !graph || summary.risks.wait != code::WaitRisk::kNone))
    return;
  if (ncu_.inserter) BeforeInsertedRange(work.action, FirstKernel(graph.get()), stream);
  if (!graph) {
    Issue(call, &stream, work);
    return;
  }
  work.site = sites_.CaptureWithin(graph->sites_taken, kSitesOfKernel);
  graphs_.Publish(*graph);
  work.graph = graph->id;
  RecordEventNodes(stream, summary.events, /*before_launch=*/true);
  const auto add_to_footprint = [&](FootprintReader& footprint) {
    graphs_.AddToFootprint(*graph, footprint);
  };
  const HoldDecision decision =
      probe_.Decide(stream, *graph->policy, summary.risks, summary.locks, work.time);
  if (decision.WantsHold()) {
    IssueUnderHold(call, stream, work, decision,
                   {.policy = graph->policy, .add_to_footprint = add_to_footprint});
  } else {
    IssueFreely(call, stream, work);
  }
  RecordEventNodes(stream, summary.events, /*before_launch=*/false);
  if (ncu_.capturer) ncu_.capturer->BeforeGraph(work.id, handle, graph->contents, stream);
}

[[gnu::always_inline]] inline Stream* WorkRecorder::Prepare(const Call& call,
                                                            CUstream stream_handle,
                                                            WorkIssued& work) {
  Enter(work);
  const WorkKind kind = work.action.kind;
  Stream& stream = streams_.Find(call.context, stream_handle, call.per_thread);
  const bool captured = streams_.Capturing(stream);
  if (!captured && !Admit(stream, 0, CanBlockStream(kind))) return nullptr;
  if (kind != WorkKind::kOther) work.site = sites_.CaptureFor(SiteUse::kWork);
  // This may be the work that releases what has stalled, so it gets a site whatever the quota.
  if (work.site == SiteId{} && probe_.AnyStalled()) work.site = sites_.Capture();
  if (captured) [[unlikely]] {
    in_flight = {.stream = &stream, .captured_at = work.site};
    return nullptr;
  }
  if (ncu_.inserter) BeforeInsertedRange(work.action, "", stream);
  return &stream;
}

[[gnu::hot]] void WorkRecorder::BeginTransfer(const Call& call, CUstream stream_handle,
                                              WorkIssued& work) {
  if (Stream* stream = Prepare(call, stream_handle, work)) Issue(call, stream, work);
}

void WorkRecorder::Begin(const Call& call, CUstream stream_handle, const Action& action,
                         uint64_t gate, std::span<const WaitCondition> conditions) {
  WorkIssued work{.action = action};
  Stream* stream = Prepare(call, stream_handle, work);
  if (stream == nullptr) return;
  const auto issue = [&] { return Issue(call, stream, work); };
  if (CanBlockStream(action.kind)) {
    in_flight.gate =
        probe_.WatchGate(action, *stream, gate, {conditions.begin(), conditions.end()}, issue)
            .release();
  } else {
    issue();
  }
}

WorkId WorkRecorder::BeginMarker(const Call& call, WorkKind kind) {
  WorkIssued work{.action = {.kind = kind}};
  Enter(work);
  work.site = sites_.CaptureFor(SiteUse::kWork);
  Issue(call, nullptr, work);
  // It is in no stream, so nothing is left to record at its exit.
  in_flight = {};
  return work.id;
}

[[gnu::hot]] void WorkRecorder::End(const Call& call) {
  const bool is_usual = in_flight.work != WorkId{} && in_flight.hold == nullptr &&
                        in_flight.gate == nullptr && call.ok() && !ncu_.Any();
  if (!is_usual) return EndUnusual(call);
  const InFlight flight = std::exchange(in_flight, {});
  probe_.WorkSubmitted(*flight.stream, /*hold=*/nullptr, flight.has_site);
}

[[gnu::cold]] void WorkRecorder::EndUnusual(const Call& call) {
  const InFlight flight = std::exchange(in_flight, {});
  const std::unique_ptr<Hold> hold(flight.hold);
  const std::unique_ptr<WatchedGate> gate(flight.gate);
  if (ncu_.stall_detector) ncu_.stall_detector->Returned(flight.stream);
  if (ncu_.inserter) ncu_.inserter->After();
  if (ncu_.capturer) ncu_.capturer->After(flight.work, call.ok());
  if (flight.work == WorkId{}) {
    if (flight.captured_at != SiteId{} && call.ok())
      graphs_.reader().NoteCaptured(flight.stream->handle, flight.captured_at);
    return;
  }
  if (gate) probe_.GateSubmitted(*gate, call.ok());
  if (call.ok()) {
    probe_.WorkSubmitted(*flight.stream, hold.get(), flight.has_site);
  } else {
    journal_.Append(WorkRefused{
        .id = flight.work, .call = call.id, .error = static_cast<uint32_t>(call.result)});
  }
}

void WorkRecorder::AbandonCall() {
  const InFlight flight = std::exchange(in_flight, {});
  delete flight.hold;
  delete flight.gate;
}

}  // namespace replaycheck::inject
