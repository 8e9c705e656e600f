#include "common/model/model.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace replaycheck::model {

void Model::Apply(const Event& event, std::optional<bool> profiled) {
  profiles_this_ = profiled;
  ++totals_.events;
  std::visit([this](const auto& alternative) { On(alternative); }, event);
}

void Model::On(const EvidenceLost& event) {
  // Bounds memory and the report. One reason is enough to keep the verdict from being `safe`.
  constexpr size_t kMaxReasons = 32;
  if (run_.lost.size() < kMaxReasons && std::ranges::count(run_.lost, event.reason) == 0) {
    run_.lost.push_back(event.reason);
  }
}

void Model::On(const UnknownSeen& event) {
  // Bounds memory and the report. One is enough to keep the verdict from being `safe`.
  constexpr size_t kMaxNamed = 32;
  if (run_.unknown.size() < kMaxNamed &&
      std::ranges::count(run_.unknown, event.name, &UnknownSeen::name) == 0)
    run_.unknown.push_back(event);
}

// A process pool kills its idle workers, so their journals have no end. If the command as a whole
// then succeeds, and the worker had no work in flight, its journal counts as complete.
void Model::On(const CommandEnded& event) {
  run_.command_ended = event;
  run_.last_seen = event.time;
  if (!run_.ended && event.status == 0 && order_.AllComplete()) run_.ended = event.time;
}

void Model::On(const StreamSeen& event) {
  ++totals_.streams;
  peers_.On(event);
  order_.On(event);
}

void Model::On(const StreamRetired& event) {
  peers_.On(event);
  order_.On(event);
  if (!order_.Knows(event.id)) gates_.erase(event.id);
}

void Model::On(const ThreadRetired& event) {
  thread_order_.On(event);
  nvtx_.On(event);
  if (const WorkPtr* latest = latest_.Find(event.id)) {
    latest_of_others_.erase((*latest)->id);
    if (newest_ == *latest) newest_ = nullptr;
    latest_.Erase(event.id);
  }
}

void Model::On(const Allocated& event) {
  // An allocation is journalled a second time when it becomes shared, and is counted only once.
  if (event.share == 0 || memory_.Find(event.address) == nullptr) ++totals_.allocations;
  peers_.On(event);
  pool_reuse_.On(event);
  memory_.On(event);
}

void Model::On(const Freed& event) {
  if (const Allocated* allocation = memory_.Find(event.address);
      allocation != nullptr && event.stream != StreamId{}) {
    pool_reuse_.Freed(*allocation, event.stream);
    if (const WorkPtr user = accesses_.UnorderedUser(*allocation, event.stream)) {
      faults_.Add({.kind = FaultKind::kFreedUnordered,
                   .parties = {user->As(Role::kLaunched),
                               {.role = Role::kFreer,
                                .kind = WorkKind::kFree,
                                .stream = event.stream,
                                .site = event.site}},
                   .memory = memory_.PlaceOf(event.address, 0)});
    }
  }
  memory_.On(event);
}

void Model::NoteUseAfterFree(const Work& work) {
  if (!memory_.AnyFreed()) return;
  for (const MemoryAccess& access : work.accesses) {
    const Allocated* freed = access.Has(kGuessed) ? nullptr : memory_.FindFreed(access.address);
    if (freed == nullptr) continue;
    return faults_.Add(
        {.kind = FaultKind::kUsedAfterFree,
         .parties = {work.As(Role::kLaunched)},
         .memory = Place{.address = access.address, .size = access.size, .allocation = *freed}});
  }
}

std::optional<Time> Run::WatchdogLimit() const {
  std::optional<Time> shortest;
  for (const ContextSeen& context : contexts) {
    const Time limit = context.watchdog_limit != 0 ? context.watchdog_limit : kDefaultWatchdog;
    if (context.watchdog) shortest = std::min(limit, shortest.value_or(limit));
  }
  return shortest;
}

bool Model::NoteDeviceFault(uint32_t error) {
  // CUDA_ERROR_ILLEGAL_ADDRESS (700) and the other CUresult codes after which a context is
  // unusable.
  constexpr auto kFatal =
      std::to_array<uint32_t>({700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721});
  // Any launch in flight may have caused the fault. The report names only the first few.
  constexpr size_t kMaxSuspects = 4;
  if (std::ranges::count(kFatal, error) == 0) return false;
  run_.fatal_error = run_.fatal_error.value_or(error);
  if (std::exchange(faulted_, true)) return true;
  Fault fault{.kind = FaultKind::kDeviceFault, .error = error};
  for (const WorkPtr& work : progress_.InFlight()) {
    if (fault.parties.size() < kMaxSuspects) fault.parties.push_back(work->As(Role::kLaunched));
  }
  faults_.Add(std::move(fault));
  return true;
}

bool Model::CanWait(const Action& action) const {
  if (action.kind != WorkKind::kKernel) return CanBlockStream(action.kind);
  const Kernel* kernel = kernels_.Find(action.kernel);
  return kernel != nullptr && kernel->seen.waits;
}

WaitLimit Model::LimitOf(const Action& action) const {
  const Kernel* kernel = kernels_.Find(action.kernel);
  return kernel != nullptr ? kernel->seen.limit : WaitLimit::kUnknown;
}

bool Model::NeedsTimes(const Work& work) const {
  const bool uses_memory = !work.accesses.empty() || (work.flags & kHiddenWrites) != 0;
  // The start of any work behind a gate shows when that gate had opened.
  return work.waits || work.nodes || uses_memory || !gates_.empty();
}

// A Work is large, so it is filled in where it will stay.
WorkPtr Model::NewWork(const WorkIssued& event) {
  const Action& action = event.action;
  WorkPtr work = MakeLocal<Work>();
  work->id = event.id;
  work->call = event.call;
  work->kind = action.kind;
  work->kernel = action.kernel;
  work->flags = action.flags;
  work->accesses.assign(action.accesses.begin(), action.accesses.end());
  work->waits = CanWait(action);
  if (work->waits) work->limit = LimitOf(action);
  work->risks =
      code::Classify(work->kind, work->waits, work->flags, work->accesses,
                     [&](const MemoryAccess& access) { return memory_.FactsFor(access); });
  work->thread = event.thread;
  work->site = event.site;
  work->head = head_;
  work->called = work->issued = event.time;
  work->nvtx = nvtx_.Call(event.thread, event.time);
  work->beside_pinned_memory = memory_.AnyPinned();
  work->last_drain = last_drain_;
  return work;
}

void Model::On(const WorkIssued& event) {
  const Action& action = event.action;
  run_.last_seen = event.time;
  if (head_ == WorkId{} && !IsMarker(action.kind)) head_ = event.id;
  const WorkPtr work = NewWork(event);
  const WorkPtr previous = MakeLatest(work);
  markers_.Add(*work);
  if (IsMarker(action.kind)) return;

  const uint64_t pairs = pairs_.added();
  work->position = order_.Issue(event.stream);
  work->context = order_.ContextOf(event.stream);
  work->on_per_thread_stream = order_.PerThread(event.stream);
  NoteProfiled(*work);
  if (action.kind == WorkKind::kKernel) {
    ++totals_.launches;
    Kernel& kernel = kernels_[action.kernel];
    kernel.profiled += work->profiled ? 1 : 0;
    usage_.Profiled(work->profiled ? 1 : 0, memory_.device_bytes());
    if (++kernel.launches <= Neighbours::kLaunchesOfKernel) neighbours_.Add(work, previous.get());
  }
  if (action.kind == WorkKind::kCopy || action.kind == WorkKind::kMemset) ++totals_.transfers;
  if (action.kind == WorkKind::kGraph) LaunchGraph(event, work);
  if (work->waits) NoteWaiter(work);
  if (const auto gate = gates_.find(event.stream); gate != gates_.end()) {
    work->gated = !order_.Complete(gate->second);
    if (!work->gated) gates_.erase(gate);
  }
  const bool timed = timing_ || !IsLaunch(action.kind);
  if (timed && NeedsTimes(*work)) untimed_.Add(event.call, 0, *work);
  later_writers_.Add(work);
  accesses_.Add(work);
  thread_order_.Add(work);
  if (run_.start.inside_ncu) stuck_calls_.Add(work);
  NoteUseAfterFree(*work);
  peers_.Add(*work);
  if (IsLaunch(action.kind)) {
    progress_.Launched(work);
    usage_.Launched(event, timing_, work->profiled);
  }
  if (pairs_.added() != pairs) times_needed_at_ = totals_.launches;
}

void Model::NoteProfiled(Work& work) {
  work.profiled_before = totals_.profiled;
  work.behind_profiled = !order_.Complete(last_profiled_);
  work.profiled = IsLaunch(work.kind) && profiles_this_.value_or(!markers_.stopped());
  if (IsLaunch(work.kind) && !work.profiled) ++totals_.unprofiled;
  if (!work.profiled) return;
  ++totals_.profiled;
  last_profiled_ = work.position;
  last_profiled_id_ = work.id;
}

void Model::NoteWaiter(const WorkPtr& work) {
  // Bounds memory. These dependencies are only listed in the verdict, and decide nothing.
  constexpr size_t kMaxDependencies = 10'000;
  if (work->risks.wait <= code::WaitRisk::kOwnLock) return;
  const std::vector<WorkPtr> writers = accesses_.WritersForNewest(*work);
  for (const WorkPtr& writer : writers) {
    (writer->kind == WorkKind::kMemset ? work->memset_before : work->written_before) = true;
    if (order_.Precedes(writer->position, work->position.stream) ||
        harmless_waits_.size() > kMaxDependencies)
      continue;
    ++harmless_waits_[{.kind = DependencyKind::kMemory,
                       .from = writer->position.stream,
                       .to = work->position.stream,
                       .from_kernel = writer->kernel,
                       .to_kernel = work->kernel}];
  }
  // ncu can change the order of the two threads only by delaying one in a profiled launch. It
  // cannot if both threads are known to come after the last such launch.
  if (const WorkPtr writer = thread_order_.UnorderedWriter(*work, writers);
      writer && (!thread_order_.Follows(work->thread, last_profiled_id_) ||
                 !thread_order_.Follows(writer->thread, last_profiled_id_)))
    work->written_by_other_thread = std::make_shared<Party>(writer->As(Role::kWriter));
  times_needed_at_ = totals_.launches;
  if (CanBlockStream(work->kind) ||
      std::ranges::any_of(work->AllAccesses(), &MemoryAccess::PollsOthers))
    gates_[work->position.stream] = work->position;
}

void Model::LaunchGraph(const WorkIssued& event, const WorkPtr& work) {
  ++totals_.graph_launches;
  // A graph's allocation nodes take the same addresses at every launch, which would look like a use
  // after free.
  memory_.ForgetFreed();
  Graph& graph = graphs_[event.graph];
  work->has_new_nodes = !graph.summarised();
  const Graph::Summary& summary = graph.Summarise(memory_);
  work->nodes = graph.nodes();
  work->accesses_of_nodes = summary.accesses;
  work->waits = summary.waits;
  work->limit = summary.limit;
  work->flags = summary.flags;
  work->risks = summary.risks;
  work->graph_gap = summary.gap;
  if (!graph.seen().hidden.empty())
    work->graph_gap_in_words = std::make_shared<std::string>(graph.seen().hidden);
  for (const auto& [kernel, launches] : summary.launches) {
    kernels_[kernel].launches += launches;
    kernels_[kernel].profiled += work->profiled ? launches : 0;
    if (RunsWhole(graph)) kernels_[kernel].in_opaque_graphs += launches;
    totals_.launches += launches;
    usage_.Profiled(work->profiled ? launches : 0, memory_.device_bytes());
  }
  if (summary.branch_edges != 0) graph_edges_[event.stream] += summary.branch_edges;
  PairSiblings(event, work, graph, summary);
}

// ncu profiles the nodes of a graph with a conditional node only from driver 590, which came with
// CUDA 13.1. With an older driver it warns, and runs the graph whole.
bool Model::RunsWhole(const Graph& graph) const {
  constexpr uint32_t kProfilesConditionalGraphs = 13010;
  return graph.seen().has_conditional_node && run_.versions.driver < kProfilesConditionalGraphs;
}

void Model::PairSiblings(const WorkIssued& event, const WorkPtr& work, const Graph& graph,
                         const Graph::Summary& summary) {
  const bool graph_runs_whole = RunsWhole(graph);
  absl::flat_hash_map<uint32_t, WorkPtr> launched;
  const auto launch = [&](uint32_t index) {
    WorkPtr& node = launched[index];
    if (node) return node;
    node = MakeLocal<Work>(work->Node((*work->nodes)[index]));
    node->launch = work;
    if (graph.TraceId(index) != 0) untimed_.Add(event.call, graph.TraceId(index), *node);
    return node;
  };
  const auto add = [&](Pair pair) {
    pair.siblings = true;
    pair.graph_runs_whole = graph_runs_whole;
    pairs_.Add(std::move(pair));
  };
  for (const Graph::Siblings& wait : summary.waits_for_siblings) {
    const MemoryAccess& poll = wait.first_access;
    launch(wait.first)->written_before = wait.written_before;
    add({.kind = PairKind::kSiblingWait,
         .first = launch(wait.first),
         .second = launch(wait.second),
         .first_access = poll,
         .aliasing = wait.aliasing,
         .place = memory_.PlaceOf(poll.address, poll.Exact() ? poll.size : 0)});
  }
  for (const Graph::Siblings& race : summary.races)
    add(Pair::Racing(launch(race.first), race.first_access, launch(race.second), race.second_access,
                     memory_));
}

void Model::On(const WorkRan& event) {
  // CUPTI reports zero or reversed times for work that it could not time.
  if (event.start == 0 || event.end < event.start) return;
  usage_.Ran(event);
  const auto note = [&](uint32_t node) {
    Work* work = untimed_.Find(event.call, node);
    if (work == nullptr) return;
    // A graph launch or a large copy comes in several records.
    const TimeSpan old = work->ran.value_or(TimeSpan{.start = event.start, .end = event.end});
    work->ran = {.start = std::min(old.start, event.start), .end = std::max(old.end, event.end)};
    if (!work->nodes && !work->in_graph) progress_.SeenToFinish(*work);
  };
  note(0);
  if (event.node != 0) note(event.node);
}

void Model::On(const WorkRefused& event) {
  ++totals_.refused;
  const WorkPtr work = Latest(event.id);
  if (!work) return;
  work->refused = true;
  progress_.Refused(*work);
  if (!NoteDeviceFault(event.error) && IsLaunch(work->kind))
    faults_.Add({.kind = FaultKind::kLaunchRefused,
                 .parties = {work->As(Role::kLaunched)},
                 .error = event.error});
  ForEachPart(*work, [&](const Work& part) {
    if (part.kind != WorkKind::kKernel) return;
    --totals_.launches;
    --kernels_[part.kernel].launches;
    kernels_[part.kernel].profiled -= work->profiled ? 1 : 0;
  });
}

void Model::On(const SyncBegan& event) {
  nvtx_.Call(event.thread, event.time);
  order_.On(event);
  thread_order_.On(event);
}

void Model::On(const SyncEnded& event) {
  order_.On(event);
  thread_order_.On(event);
  if (order_.AllComplete()) {
    head_ = {};
    gates_.clear();
  }
  // CUDA's errors of execution are numbered 700 to 721. After one that is not in NoteDeviceFault's
  // list, it is still not known whether the work ran.
  constexpr uint32_t kFirstLaunchError = 700;
  constexpr uint32_t kLastLaunchError = 721;
  const bool is_launch_error = event.error >= kFirstLaunchError && event.error <= kLastLaunchError;
  if (!NoteDeviceFault(event.error) && is_launch_error)
    run_.fatal_error = run_.fatal_error.value_or(event.error);
}

WorkPtr Model::MakeLatest(const WorkPtr& work) {
  WorkPtr previous = std::exchange(latest_[work->thread], work);
  if (previous != newest_) {
    if (previous) latest_of_others_.erase(previous->id);
    if (newest_) latest_of_others_[newest_->id] = newest_;
  }
  newest_ = work;
  return previous;
}

WorkPtr Model::Latest(WorkId id) const {
  if (newest_ && newest_->id == id) return newest_;
  const auto found = latest_of_others_.find(id);
  return found == latest_of_others_.end() ? nullptr : found->second;
}

void Model::On(const Held& event) {
  totals_.hold_time += event.end - std::min(event.start, event.end);
  const WorkPtr work = Latest(event.work);
  if (event.phase == HoldPhase::kWatching) last_drain_ = {.start = event.start, .end = event.end};
  if (!work || event.phase == HoldPhase::kWatching) return;
  if (event.phase == HoldPhase::kAfter && IsLaunch(work->kind)) {
    const bool kept_waiting =
        event.result == HoldResult::kExpired && work->risks.wait > code::WaitRisk::kOwnLock;
    usage_.Held(work->call, kept_waiting ? event.end : 0);
  }
  if (event.phase == HoldPhase::kAfter) {
    work->probed.shortest_limit = event.shortest_limit;
    work->probed.limit_is_whole = event.limit_is_whole;
    if (event.result != HoldResult::kFinished) return;
    work->probed.finished_after = event.end - std::min(work->issued, event.end);
    progress_.SeenToFinish(*work);
  } else {
    work->last_drain = last_drain_ = {.start = event.start, .end = event.end};
    work->issued = event.end;
    if (!IsLaunch(work->kind)) return;
    ++totals_.held;
    ForEachPart(*work, [&](const Work& part) {
      if (part.kind == WorkKind::kKernel) ++kernels_[part.kernel].held;
    });
  }
}

void Model::On(const Stalled& event) {
  times_needed_at_ = totals_.launches;
  if (const WorkPtr waiter = Latest(event.waiter)) waiter->probed.stalled = true;
}

void Model::On(const WordsRead& event) {
  if (const WorkPtr work = Latest(event.work)) work->probed.readiness = ReadinessOf(event.words);
}

void Model::On(const HostWordsWatched& event) {
  if (const WorkPtr work = Latest(event.work)) {
    work->probed.host_word_changed = std::ranges::any_of(event.words, [](const WordHistory& word) {
      return (word.uses & kPolls) != 0 && word.values.size() > 1;
    });
  }
}

}  // namespace replaycheck::model
