// Saves the launches that `replaycheck capture` asks for, each as a capsule.
//
// Before such a launch, the thread waits for its stream, and saves the memory. After it, the thread
// waits for the kernel, and saves what has changed. But the stream or the kernel may itself wait
// for what the thread does next. So both waits have a limit. After that the thread goes on, and the
// memory is saved while the stream pauses at a stop: see stream_stops.h.
//
// For a node of a graph, both are always saved at stops: see graph_stops.h.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "common/capsule/request.h"
#include "inject/capture/selection.h"
#include "inject/capture/snapshot.h"
#include "inject/capture/stop_table.h"
#include "inject/capture/stream_stops.h"
#include "inject/objects/streams.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

class Capturer {
 public:
  Capturer(capsule::Request request, const ncu::Filter& filter, const Driver& driver,
           const journal::Writer& journal, const Allocations& allocations, Streams& streams,
           GraphReader& graphs)
      : request_(std::move(request)),
        driver_(driver),
        allocations_(allocations),
        streams_(streams),
        graphs_(graphs),
        selection_(filter, request_.launches, journal),
        stops_(driver, blocks_read_) {}

  // On entry to a call that instantiates or updates a graph, and at its exit. See StopTable.
  void Instantiating(CUcontext context, CUgraph source, bool launched_from_device)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void Instantiated(CUgraph source, CUgraphExec made) ABSL_LOCKS_EXCLUDED(mutex_);
  void Updating(CUcontext context, CUgraphExec updated, CUgraph source) ABSL_LOCKS_EXCLUDED(mutex_);
  void Updated(CUgraph source) ABSL_LOCKS_EXCLUDED(mutex_);

  // On entry to any call that issues work, which may be what a kernel of an open capsule waits for.
  void Issuing(const WorkIssued& work) ABSL_LOCKS_EXCLUDED(mutex_);
  // On entry to a launch, once it is in the journal.
  void BeforeKernel(WorkId work, const LaunchToSave& launch, const Stream& stream)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void BeforeGraph(WorkId work, CUgraphExec handle, const GraphContents& graph,
                   const Stream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  // At the exit of any call that issues work.
  void After(WorkId work, bool accepted) ABSL_LOCKS_EXCLUDED(mutex_);
  // Before the process ends. It gives up the capsules whose kernels have not finished.
  void End() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // A capsule that is not complete yet.
  struct Open {
    WorkId work{};
    std::string symbol;
    // Without an ending. No other has the same.
    std::string path;
    // For how long its launch call waits for the kernel.
    Clock::duration patience{};
    const Context* context = nullptr;
    CUstream stream = nullptr;
    StreamId stream_id{};
    // Null until the memory has been saved.
    std::unique_ptr<Snapshot> snapshot;
    bool in_graph = false;
    // It may wait for the next kernel of its stream, so nothing may come between the two.
    bool may_need_next = false;
    // Around the kernel. Outside a graph, the second is null until the driver has the launch.
    CUevent start = nullptr;
    CUevent end = nullptr;
    // Other work, or another branch of its graph, may run before its changes are read.
    bool beside_others = false;
  };
  struct OfContext {
    OfContext(const Driver& driver, const Allocations& allocations,
              std::atomic<uint64_t>& blocks_read)
        : copier(driver, allocations, blocks_read), stops(driver, blocks_read) {}

    MemoryCopier copier;
    StreamStops stops;
  };
  using Step = std::function<absl::Status(Open&, const std::atomic<bool>& overtaken)>;

  std::vector<size_t> Select(std::span<const std::string_view> symbols, WorkId work,
                             const Action& call, const Context& context)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // `node` tells apart the capsules of one graph launch.
  Open Begin(WorkId work, const Kernel& kernel, const Stream& stream,
             std::string_view node = "") const;
  // Fails with DeadlineExceeded if the stream is still busy.
  absl::Status AwaitIdle(const Stream& stream, Clock::duration patience) const;
  bool WaitsForOthers(const Kernel& kernel, const Action& action) const;
  // The nodes at either end of an edge along which a kernel may wait for its dependant.
  std::set<uint32_t> InseparableNodes(const GraphContents& graph) const;
  bool OtherStreamsMayRun(const Stream& own) const;
  absl::Status SaveBefore(const LaunchToSave& launch, std::vector<Allocated> live, Open& open)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status SaveAfter(Open& open, const std::atomic<bool>& overtaken) const;
  // These save at a stop. `of_others` is what work that has been issued already may write.
  Stop::Errand ErrandBefore(const Open& open, const LaunchToSave& launch,
                            std::vector<MemoryAccess> of_others = {});
  Stop::Errand ErrandAfter(const Open& open);
  void GiveErrands(const GraphNode& node, const GraphContents& graph, const Open& open,
                   NodeStops& stops);
  // Takes the step if that capsule is still open, and closes it if that fails or is its last.
  Stop::Errand ErrandFor(const std::string& path, bool last, Step step);
  absl::Status AddStop(const Open& open, Stop::Errand errand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AwaitGraph(CUstream stream, Clock::duration patience) const;
  // Refuses the capsule of a kernel that may need the next one, unless it ends without that.
  void AwaitWithoutNext(WorkId work) ABSL_LOCKS_EXCLUDED(mutex_);
  // Completes or refuses it. False while its kernel runs.
  bool Close(Open& open) const;
  CUevent Mark(CUstream stream) const;
  // Removes its files, and leaves the reason in their place.
  static void Refuse(Open& open, std::string_view why);

  const capsule::Request request_;
  const Driver& driver_;
  const Allocations& allocations_;
  Streams& streams_;
  GraphReader& graphs_;
  // Shows those who wait that the saving goes on.
  std::atomic<uint64_t> blocks_read_{0};
  // Also keeps other threads' launches back while memory is read.
  TimedMutex mutex_{lock_level::kRangeInserter};
  Selection selection_ ABSL_GUARDED_BY(mutex_);
  StopTable stops_ ABSL_GUARDED_BY(mutex_);
  std::map<const Context*, OfContext> of_contexts_ ABSL_GUARDED_BY(mutex_);
  capsule::WrittenBlocks written_ ABSL_GUARDED_BY(mutex_);
  std::list<Open> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
