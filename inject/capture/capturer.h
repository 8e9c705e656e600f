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
#include <string>

#include "common/capsule/request.h"
#include "inject/capture/open_capsule.h"
#include "inject/capture/selection.h"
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

  // Before the library does anything else in a call that issues work. The driver may load a kernel
  // for that call, and wait for a paused stream meanwhile, so that no memory can be read. So this
  // closes what it can first. NCCL's kernels need that, as they end only after their launch call.
  void BeforeCall() ABSL_LOCKS_EXCLUDED(mutex_);
  // On entry to any call that issues work, which may be what a kernel of an open capsule waits for.
  void Issuing(const WorkIssued& work) ABSL_LOCKS_EXCLUDED(mutex_);
  // On entry to a launch, once it is in the journal.
  void BeforeKernel(WorkId work, const LaunchToSave& launch, Stream& stream)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void BeforeGraph(WorkId work, CUgraphExec handle, const GraphContents& graph, Stream& stream)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // At the exit of any call that issues work.
  void After(WorkId work, bool accepted) ABSL_LOCKS_EXCLUDED(mutex_);
  void AfterSync() ABSL_LOCKS_EXCLUDED(mutex_);
  // Before the process ends. It gives up the capsules whose kernels have not finished.
  void End() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct OfContext {
    OfContext(const Driver& driver, const Allocations& allocations,
              std::atomic<uint64_t>& blocks_read)
        : copier(driver, allocations, blocks_read), stops(driver, blocks_read) {}

    MemoryCopier copier;
    StreamStops stops;
  };
  using Step = std::function<absl::Status(OpenCapsule&, const std::atomic<bool>& overtaken)>;

  std::vector<size_t> Select(std::span<const std::string_view> symbols, WorkId work,
                             const Action& call, const Context& context)
      ABSL_LOCKS_EXCLUDED(mutex_);
  // `node` tells apart the capsules of one graph launch.
  OpenCapsule Begin(WorkId work, const Kernel& kernel, Stream& stream,
                    std::string_view node = "") const;
  // Fails with DeadlineExceeded if the stream is still busy.
  absl::Status AwaitIdle(const Stream& stream, Clock::duration patience) const;
  bool OtherStreamsMayRun(const Stream& own) const;
  absl::Status SaveBefore(const LaunchToSave& launch, std::vector<Allocated> live,
                          OpenCapsule& open) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These save at a stop. `of_others` is what work that has been issued already may write.
  Stop::Errand ErrandBefore(const OpenCapsule& open, const LaunchToSave& launch,
                            std::vector<MemoryAccess> of_others = {});
  Stop::Errand ErrandAfter(const OpenCapsule& open);
  void GiveErrands(const GraphNode& node, const GraphContents& graph, const OpenCapsule& open,
                   NodeStops& stops);
  // Takes the step if that capsule is still open, and closes it if that fails or is its last.
  Stop::Errand ErrandFor(const std::string& path, bool last, Step step);
  absl::Status AddStop(const OpenCapsule& open, Stop::Errand errand)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Tells the capsules that end with this launch about its kernel. True if there is one.
  bool NoteDependent(WorkId work, const LaunchToSave& launch) ABSL_LOCKS_EXCLUDED(mutex_);
  void AwaitGraph(CUcontext context, CUstream stream, Clock::duration patience) const;
  // Closes the capsule if its kernel ends in time, and leaves it to a stop otherwise.
  void AwaitKernel(const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_);
  // Closes the capsules that this thread left open for a dependent launch, and that have needed
  // none. Another thread could not know that the program is not starting a stream capture there.
  void CloseWhereIdle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Records the end event and waits for it, which is quick in an idle stream.
  void MarkEndOfIdleStream(OpenCapsule& open) const;
  // Marks the end, and saves the changes now or at a stop. True if the capsule is no longer open.
  bool EndHere(OpenCapsule& open) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  CUevent Mark(CUstream stream) const;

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
  capsule::Workspace workspace_ ABSL_GUARDED_BY(mutex_);
  std::list<OpenCapsule> open_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
