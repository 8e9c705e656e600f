// Writes the journal of a made-up program in which one thing is many, for measuring with no GPU how
// the analysis grows.
// generate_shape JOURNAL SHAPE COUNT
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/journal/writer.h"

namespace replaycheck {
namespace {

constexpr ContextId kContext{1};
constexpr StreamId kLegacy{1};
constexpr StreamId kMain{2};
constexpr ThreadId kMainThread{1};
constexpr KernelId kCopy{1};
constexpr GraphId kGraph{1};
constexpr Address kBase = Address{1} << 46U;
// How often a pool of streams or a graph is gone through.
constexpr uint32_t kRounds = 20;

class Program {
 public:
  explicit Program(journal::Writer& journal) : journal_(journal) {
    Add(RunStarted{.command = {"./app"},
                   .pid = 1,
                   .time = now_,
                   .probe = true,
                   .observations = Observations::kWords});
    Add(Versions{.driver = 13000});
    Add(ContextSeen{.id = kContext});
    Add(Allocated{.address = kBase, .size = uint64_t{1} << 34U, .kind = MemoryKind::kDevice});
    NewStream(StreamKind::kLegacy);
    NewStream();
    NewKernel();
  }

  void Add(const auto& event) {
    journal_.Append(event);
    now_ += kMicrosecond;
  }

  StreamId NewStream(StreamKind kind = StreamKind::kNonBlocking) {
    const StreamId id{++streams_};
    Add(StreamSeen{.id = id, .context = kContext, .kind = kind});
    return id;
  }
  KernelId NewKernel(bool waits = false) {
    const KernelId id{++kernels_};
    Add(KernelSeen{.id = id, .symbol = absl::StrCat("kernel_", kernels_), .waits = waits});
    return id;
  }
  void NewThread() { thread_ = ThreadId{Number(thread_) + 1}; }
  ThreadId thread() const { return thread_; }

  static Action Copy(uint64_t from, uint64_t to, KernelId kernel = kCopy) {
    constexpr uint64_t kBuffer = 256;
    return {.kind = WorkKind::kKernel,
            .kernel = kernel,
            .accesses = {{.address = kBase + (from * kBuffer), .size = kBuffer, .uses = kReads},
                         {.address = kBase + (to * kBuffer), .size = kBuffer, .uses = kWrites}}};
  }
  // It runs `delay` after its call.
  void Launch(StreamId stream, const Action& action, Time delay = 0) {
    const CallId call{++calls_};
    const bool is_graph = action.kind == WorkKind::kGraph;
    Add(WorkIssued{.id = WorkId{calls_},
                   .call = call,
                   .thread = thread_,
                   .stream = stream,
                   .time = now_,
                   .graph = is_graph ? kGraph : GraphId{},
                   .action = action});
    if (!is_graph) Add(WorkRan{.call = call, .start = now_ + delay, .end = now_ + delay + 500});
  }
  // Two branches, which take turns.
  void SetNode(uint32_t index, uint64_t to) {
    Add(GraphNodeSeen{.graph = kGraph,
                      .index = index,
                      .trace_id = index + 1,
                      .after = index < 2 ? std::vector<uint32_t>() : std::vector{index - 2},
                      .action = Copy(0, to)});
  }

  void Record(uint64_t event, StreamId stream) {
    Add(EventRecorded{.event = EventId{event}, .stream = stream, .thread = thread_});
  }
  void Await(uint64_t event, StreamId stream) {
    Add(EventAwaited{.event = EventId{event}, .stream = stream, .thread = thread_});
  }
  // With no stream, of the whole context.
  void Sync(StreamId stream = {}) {
    Add(SyncBegan{.thread = thread_, .time = now_, .stream = stream, .context = kContext});
    Add(SyncEnded{.thread = thread_, .time = now_});
  }
  // On the main thread, as that of a task may have ended.
  void SyncEvent(uint64_t event) {
    Add(SyncBegan{
        .thread = kMainThread, .time = now_, .event = EventId{event}, .context = kContext});
    Add(SyncEnded{.thread = kMainThread, .time = now_});
  }
  void End() {
    Sync();
    Add(RunEnded{.time = now_});
    journal_.Close();
  }

 private:
  journal::Writer& journal_;
  Time now_ = 1'800'000'000 * kSecond;
  ThreadId thread_ = kMainThread;
  uint32_t streams_ = 0;
  uint32_t kernels_ = 0;
  uint32_t calls_ = 0;
};

Action CopyToOwnBuffer(size_t place) { return Program::Copy(0, place + 1); }

// Each of the streams starts after the main one, and that then waits for them all.
void ForkAndJoin(Program& program, const std::vector<StreamId>& streams,
                 const std::function<Action(size_t place)>& action_of = CopyToOwnBuffer) {
  program.Record(1, kMain);
  for (size_t i = 0; i < streams.size(); ++i) {
    program.Await(1, streams[i]);
    program.Launch(streams[i], action_of(i));
    program.Record(2, streams[i]);
    program.Await(2, kMain);
  }
}

void Pool(Program& program, uint32_t count) {
  std::vector<StreamId> streams(count);
  for (StreamId& stream : streams) stream = program.NewStream();
  for (uint32_t round = 0; round < kRounds; ++round) ForkAndJoin(program, streams);
}

// In each round, every stream reads all that the pool wrote in the round before.
void Exchange(Program& program, uint32_t count) {
  constexpr uint32_t kExchanges = 8;
  std::vector<StreamId> streams(count);
  for (StreamId& stream : streams) stream = program.NewStream();
  for (uint32_t round = 0; round < kExchanges; ++round) {
    const uint64_t from = round % 2 == 0 ? 0 : count;
    ForkAndJoin(program, streams, [&](size_t place) {
      Action action = Program::Copy(from, count - from + place);
      action.accesses[0].size *= count;
      return action;
    });
  }
}

// Runs `task` on a new thread and stream, after the task before it. The host waits for none.
void NextTask(Program& program, const std::function<void(StreamId)>& task) {
  program.NewThread();
  const StreamId stream = program.NewStream();
  program.Await(1, stream);
  task(stream);
  program.Record(1, stream);
  program.Add(ThreadRetired{program.thread()});
  program.Add(StreamRetired{stream});
}

// They use one buffer in turn, beside a stream that nothing waits for.
void TasksInTurn(Program& program, uint32_t count) {
  program.Launch(kMain, Program::Copy(2, 3));
  for (uint32_t turn = 0; turn < count; ++turn) {
    NextTask(program, [&](StreamId stream) {
      program.Launch(stream, Program::Copy(0, 1));
      program.Launch(stream, Program::Copy(1, 0));
    });
  }
}

// Each sets the same flag, and then waits for it. The host waits for the task that is `lag` behind.
void TasksWithFlag(Program& program, uint32_t count, uint32_t lag) {
  constexpr uint64_t kFirstEvent = 2;
  const auto on_flag = [](KernelId kernel, AccessFlags uses) {
    return Action{.kind = WorkKind::kKernel,
                  .kernel = kernel,
                  .accesses = {{.address = kBase, .size = 4, .uses = uses | kStrong}}};
  };
  const KernelId waiter = program.NewKernel(/*waits=*/true);
  for (uint32_t turn = 0; turn < count; ++turn) {
    NextTask(program, [&](StreamId stream) {
      program.Launch(stream, on_flag(kCopy, kWrites));
      program.Launch(stream, on_flag(waiter, kReads | kPolls));
      if (lag < count) program.Record(kFirstEvent + turn, stream);
    });
    if (turn >= lag) program.SyncEvent(kFirstEvent + turn - lag);
  }
}

// cudaMallocAsync gives each task one of a few blocks, for a size of its own.
void UseScratch(Program& program, StreamId stream, uint32_t turn, uint32_t blocks) {
  const Address scratch = (2 * kBase) + (Address{turn % blocks} << 24U);
  Action action = Program::Copy(0, 0);
  action.accesses[1] = {.address = scratch, .size = (1U << 20U) + turn, .uses = kWrites};
  program.Add(Allocated{.address = scratch,
                        .size = action.accesses[1].size,
                        .kind = MemoryKind::kPool,
                        .stream = stream});
  program.Launch(stream, action);
  program.Add(Freed{.address = scratch, .stream = stream});
}

void TaskWithScratch(Program& program, uint32_t turn) {
  const StreamId stream = program.NewStream();
  UseScratch(program, stream, turn, /*blocks=*/1);
  program.Add(StreamRetired{stream});
}

// The streams of a pool follow each other, beside one that nothing waits for.
void PoolWithScratch(Program& program, uint32_t count) {
  program.Launch(kMain, Program::Copy(2, 3));
  std::vector<StreamId> streams(count);
  for (StreamId& stream : streams) stream = program.NewStream();
  for (uint32_t turn = 0; turn < kRounds * count; ++turn) {
    const StreamId stream = streams[turn % count];
    program.Await(1, stream);
    UseScratch(program, stream, turn, /*blocks=*/5);
    program.Record(1, stream);
  }
}

void LaunchUpdatedGraph(Program& program, uint32_t nodes, uint32_t updates) {
  program.Add(GraphSeen{.id = kGraph});
  for (uint32_t index = 0; index < nodes; ++index) program.SetNode(index, index + 1);
  for (uint32_t update = 0; update < updates; ++update) {
    program.SetNode(0, nodes + 1 + (update % 8));
    program.Launch(kMain, {.kind = WorkKind::kGraph});
  }
}

using Shape = std::function<void(Program&, uint32_t count)>;

Shape Repeated(const std::function<void(Program&, uint32_t turn)>& step) {
  return [step](Program& program, uint32_t count) {
    for (uint32_t turn = 1; turn <= count; ++turn) step(program, turn);
  };
}

std::map<std::string, Shape> Shapes() {
  return {
      {"stream_per_task", Repeated([](Program& program, uint32_t turn) {
         program.Launch(program.NewStream(), Program::Copy(0, turn));
       })},
      {"fork_join", Repeated([](Program& program, uint32_t) {
         ForkAndJoin(program, {program.NewStream(), program.NewStream()});
       })},
      {"blocking_streams", Repeated([](Program& program, uint32_t) {
         program.Launch(program.NewStream(StreamKind::kBlocking), Program::Copy(0, 1));
         program.Launch(kLegacy, Program::Copy(1, 0));
       })},
      {"pool", Pool},
      {"pool_exchange", Exchange},
      {"pool_with_scratch", PoolWithScratch},
      {"tasks_in_turn", TasksInTurn},
      {"tasks_with_flag",
       [](Program& program, uint32_t count) { TasksWithFlag(program, count, /*lag=*/count); }},
      {"lagging_syncs",
       [](Program& program, uint32_t count) { TasksWithFlag(program, count, /*lag=*/count / 8); }},
      {"tasks_with_scratch", Repeated(TaskWithScratch)},
      {"threads", Repeated([](Program& program, uint32_t) {
         program.NewThread();
         const StreamId stream = program.NewStream(StreamKind::kPerThread);
         program.Launch(stream, Program::Copy(0, 1));
         program.Sync(stream);
         program.Add(ThreadRetired{program.thread()});
         program.Add(StreamRetired{stream});
       })},
      {"finished_tasks", Repeated([](Program& program, uint32_t) {
         const StreamId stream = program.NewStream();
         program.Launch(stream, Program::Copy(0, 1));
         program.Sync(stream);
         program.Add(StreamRetired{stream});
       })},
      {"events", Repeated([](Program& program, uint32_t turn) {
         program.Launch(kMain, Program::Copy(0, 1));
         program.Record(turn, kMain);
         program.Await(turn, kLegacy);
       })},
      {"kernels", Repeated([](Program& program, uint32_t) {
         program.Launch(kMain, Program::Copy(0, 1, program.NewKernel()));
       })},
      {"open_waits", Repeated([](Program& program, uint32_t) {
         program.Launch(kMain, {.kind = WorkKind::kKernel,
                                .kernel = program.NewKernel(/*waits=*/true),
                                .flags = kHiddenPolls});
         program.Sync();
       })},
      {"graph_nodes",
       [](Program& program, uint32_t count) { LaunchUpdatedGraph(program, count, kRounds); }},
      {"graph_updates",
       [](Program& program, uint32_t count) { LaunchUpdatedGraph(program, 1000, count); }},
      {"nvtx_depth", Repeated([](Program& program, uint32_t turn) {
         program.Add(RangeOpened{.thread = program.thread(), .name = absl::StrCat("step ", turn)});
         program.Launch(kMain, Program::Copy(0, 1));
       })},
      {"findings", Repeated([](Program& program, uint32_t) {
         program.Launch(kMain, Program::Copy(0, 1, program.NewKernel()), kMillisecond);
         program.Launch(kLegacy, Program::Copy(1, 2, program.NewKernel()));
         program.Sync();
       })},
  };
}

}  // namespace
}  // namespace replaycheck

// NOLINTNEXTLINE(bugprone-exception-escape): the benchmark fails on the crash.
int main(int argc, char** argv) {
  const auto shapes = replaycheck::Shapes();
  if (argc != 4 || !shapes.contains(argv[2])) return 2;
  const auto journal = replaycheck::journal::Writer::Create(argv[1], uint64_t{1} << 32U);
  if (!journal.ok()) {
    std::cerr << journal.status() << '\n';
    return 1;
  }
  replaycheck::Program program(**journal);
  shapes.at(argv[2])(program, static_cast<uint32_t>(std::strtoul(argv[3], nullptr, 10)));
  program.End();
  return 0;
}
