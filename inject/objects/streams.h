// The program's contexts and streams, and which of them are being captured into a graph.
//
// The driver reuses handles, so each context and stream gets an object with an id of its own. Those
// objects are never freed: any thread may have a pointer to one, and checks `destroyed` before it
// passes the handle to the driver. A destroyed stream is retired once many others have been
// destroyed after it, and its object is then used for a new one. Whoever keeps a pointer beyond the
// current call needs a StreamPin.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/journal/writer.h"
#include "inject/cuda/driver.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

struct Context {
  ContextId id{};
  CUcontext handle = nullptr;
  CUdevice device = 0;
  // The host may touch managed memory while kernels run.
  bool concurrent_managed = false;
  // Under WDDM, work reaches the GPU only once something, such as a query, flushes its stream.
  bool batched = false;
  // For how long in a row the probe may keep the GPU waiting; zero if there is no limit.
  std::chrono::nanoseconds longest_hold{0};
  // Work that can wait was issued before the recording window opened.
  std::atomic<bool> earlier_waiters{false};
  std::atomic<bool> destroyed{false};
};

struct Stream {
  StreamId id{};
  Context* context = nullptr;
  CUstream handle = nullptr;
  CUgreenCtx green_context = nullptr;
  // Set for a per-thread default stream, which only that thread can name.
  ThreadId owner{};
  // Work was issued since the probe last saw it idle.
  std::atomic<bool> busy{false};
  // That work includes a launch that may be waiting for the program, and that no hold watches.
  mutable std::atomic<bool> may_be_blocked{false};
  std::atomic<bool> destroyed{false};
  // The number of StreamKeepAlive objects.
  std::atomic<uint32_t> keep_alives{0};
  // The number of StreamPin objects.
  std::atomic<uint32_t> pins{0};
  // How many streams that had this object have been destroyed.
  std::atomic<uint32_t> generation{0};
};

// Keeps the object from being used for another stream. The program may still destroy the stream.
class StreamPin {
 public:
  explicit StreamPin(Stream& stream) : stream_(stream) { ++stream.pins; }
  StreamPin(const StreamPin&) = delete;
  StreamPin& operator=(const StreamPin&) = delete;
  ~StreamPin() { --stream_.pins; }

 private:
  Stream& stream_;
};

// Keeps the program from destroying a stream under a call of the library's own. The program is free
// to do so on another thread as soon as its work has run, before the call that issued it returns.
class StreamKeepAlive {
 public:
  explicit StreamKeepAlive(Stream& stream) : stream_(stream) { ++stream.keep_alives; }
  StreamKeepAlive(const StreamKeepAlive&) = delete;
  StreamKeepAlive& operator=(const StreamKeepAlive&) = delete;
  ~StreamKeepAlive() { --stream_.keep_alives; }

 private:
  Stream& stream_;
};

// Returns once nothing keeps the stream alive, or it is clear that the driver is stuck.
void AwaitKeepAlives(const Stream& stream);

// kUnseen: the driver could not be asked, or did not answer in time.
enum class StreamState : uint8_t { kIdle, kBusy, kUnseen };

class Streams {
 public:
  Streams(const Driver& driver, journal::Writer& journal) : driver_(driver), journal_(journal) {}

  // `context` is the thread's current one.
  Context& ContextOf(CUcontext context) ABSL_LOCKS_EXCLUDED(mutex_);
  // Zero if the context has had no work.
  ContextId IdOf(CUcontext context) ABSL_LOCKS_EXCLUDED(mutex_);
  // Takes no lock once this thread has seen the stream.
  Stream& Find(CUcontext context, CUstream handle, bool per_thread_default)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    if (handle == nullptr) handle = per_thread_default ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    Cached& cached = cache_[absl::Hash<CUstream>()(handle) % cache_.size()];
    if (!cached.Is(context, handle)) [[unlikely]]
      cached = FindOrAdd(context, handle);
    return *cached.stream;
  }

  void Created(CUcontext context, CUstream handle, bool blocking,
               CUgreenCtx green_context = nullptr) ABSL_LOCKS_EXCLUDED(mutex_);
  // Returns the stream, if it was known.
  const Stream* Destroying(CUstream handle) ABSL_LOCKS_EXCLUDED(mutex_);
  // Its default streams have gone with it.
  void ThreadEnded(ThreadId thread) ABSL_LOCKS_EXCLUDED(mutex_);
  // Before a call that may destroy a context.
  void AwaitAllKeepAlives() ABSL_LOCKS_EXCLUDED(mutex_);
  void Destroying(CUcontext context) ABSL_LOCKS_EXCLUDED(mutex_);

  // False for the default stream of another thread.
  static bool CanQueryHere(const Stream& stream);
  // Asks the driver on the calling thread, which must be able to name the stream.
  StreamState QueryHere(Stream& stream) const;
  // The streams that have had work since they were last seen idle. With no context, those of all.
  std::vector<Stream*> BusyIn(const Context* context) ABSL_LOCKS_EXCLUDED(mutex_);

  // A program uses a green context through streams that it makes in it, or as an ordinary context.
  void GreenContextConverted(CUgreenCtx green_context, CUcontext context)
      ABSL_LOCKS_EXCLUDED(mutex_);
  std::vector<Stream*> StreamsOf(CUgreenCtx green_context) ABSL_LOCKS_EXCLUDED(mutex_);

  void CaptureStarting(const Stream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  // After a call that may have ended the capture, or failed to start it.
  void RecheckCapture(const Stream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  bool AnyCapture() const { return capture_count_ != 0; }
  // The driver is asked, as a wait for a captured event draws further streams into a capture.
  bool Capturing(const Stream& stream) const { return AnyCapture() && DriverIsCapturing(stream); }

 private:
  struct Cached {
    CUcontext context;
    CUstream handle;
    Stream* stream;
    uint32_t generation;

    bool Is(CUcontext current, CUstream wanted) const {
      return stream != nullptr && handle == wanted && context == current &&
             stream->generation.load(std::memory_order_relaxed) == generation;
    }
  };
  // Each thread remembers this many streams. Two that share a slot cost a lock at each change.
  static inline thread_local std::array<Cached, 16> cache_{};

  Cached FindOrAdd(CUcontext context, CUstream handle) ABSL_LOCKS_EXCLUDED(mutex_);
  // The two default streams have the same handle in every context, and one of them in every thread.
  using Key = std::tuple<CUstream, CUcontext, ThreadId>;
  static Key KeyOf(CUcontext context, CUstream handle);
  Stream& Add(Context& context, CUstream handle, StreamKind kind)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Stream& UnusedObject() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MarkDestroyed(Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool DriverIsCapturing(const Stream& stream) const;

  const Driver& driver_;
  journal::Writer& journal_;
  Mutex mutex_{lock_level::kTable};
  std::deque<Context> all_contexts_ ABSL_GUARDED_BY(mutex_);
  std::deque<Stream> all_streams_ ABSL_GUARDED_BY(mutex_);
  uint32_t streams_seen_ ABSL_GUARDED_BY(mutex_) = 0;
  // Those that are not retired yet, the oldest first.
  std::deque<Stream*> destroyed_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<CUcontext, Context*> contexts_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Key, Stream*> streams_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<CUgreenCtx, CUcontext> converted_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<const Stream*> captures_ ABSL_GUARDED_BY(mutex_);
  std::atomic<size_t> capture_count_{0};
};

}  // namespace replaycheck::inject
