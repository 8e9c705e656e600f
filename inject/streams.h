// The program's contexts and streams, and which of them are being captured.
#pragma once

#include <cuda.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/journal/writer.h"
#include "inject/driver.h"

namespace replaycheck::inject {

// Neither is ever freed, so any thread may keep a pointer, and check `destroyed` before use.
struct Context {
  ContextId id{};
  CUcontext handle = nullptr;
  // The host may touch managed memory while kernels run.
  bool concurrent_managed = false;
  // Work that can wait was issued before the capture window opened.
  std::atomic<bool> earlier_waiters{false};
  std::atomic<bool> destroyed{false};
};

struct Stream {
  StreamId id{};
  Context* context = nullptr;
  CUstream handle = nullptr;
  // Set for a per-thread default stream, which only that thread can name.
  ThreadId owner{};
  // Work was issued since the probe last saw it idle.
  std::atomic<bool> busy{false};
  std::atomic<bool> destroyed{false};
};

ThreadId ThisThread();

class Streams {
 public:
  Streams(const Driver& driver, journal::Writer& journal) : driver_(driver), journal_(journal) {}

  // `context` is the thread's current one.
  Context& ContextOf(CUcontext context);
  // Zero if the context has had no work.
  ContextId IdOf(CUcontext context);
  // Takes no lock once this thread has seen the stream.
  Stream& Find(CUcontext context, CUstream handle, bool per_thread_default);

  void Created(CUcontext context, CUstream handle, bool blocking);
  void Destroying(CUstream handle);
  void Destroying(CUcontext context);

  std::vector<Stream*> BusyIn(const Context& context);

  void CaptureStarting(const Stream& stream);
  // After a call that may have ended the capture, or failed to start it.
  void RecheckCapture(const Stream& stream);
  bool AnyCapture() const { return capture_count_ != 0; }
  bool Capturing(const Stream& stream) const;

 private:
  using Key = std::tuple<CUstream, CUcontext, ThreadId>;
  static Key KeyOf(CUcontext context, CUstream handle);
  Stream& Add(Context& context, CUstream handle, StreamKind kind);

  const Driver& driver_;
  journal::Writer& journal_;
  std::mutex mutex_;
  std::deque<Context> all_contexts_;
  std::deque<Stream> all_streams_;
  absl::flat_hash_map<CUcontext, Context*> contexts_;
  absl::flat_hash_map<Key, Stream*> streams_;
  absl::flat_hash_set<const Stream*> captures_;
  std::atomic<size_t> capture_count_{0};
};

}  // namespace replaycheck::inject
