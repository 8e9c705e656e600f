#include "inject/objects/streams.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "common/doctor/scheduling.h"
#include "inject/support/clock.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {

namespace {

// A keep-alive can last for a whole hold, which takes a few seconds at worst. After this long the
// driver is stuck, and the program must not be.
constexpr std::chrono::seconds kLongestKeepAlive{10};
// Most keep-alives last for one query of the stream, so the wait looks often.
constexpr std::chrono::microseconds kKeepAlivePoll{50};

// A call that names a stream can still be under way as another thread destroys it. It has returned
// long before this many more have been destroyed.
constexpr size_t kDestroyedBeforeReuse = 4096;

// Windows resets a GPU whose kernel outlasts the watchdog's limit. A waiting kernel can sit through
// three holds in a row, which together must take no more than a quarter of that limit. A limit that
// has been raised may not be in force yet, so it never counts for more than the default.
std::chrono::nanoseconds LongestHoldUnder(Time watchdog_limit) {
  constexpr int kHoldsInLimit = 3 * 4;
  const Time limit = watchdog_limit != 0 ? watchdog_limit : kDefaultWatchdog;
  return std::chrono::nanoseconds(std::min(limit, kDefaultWatchdog) / kHoldsInLimit);
}

}  // namespace

void AwaitKeepAlives(const Stream& stream) {
  const Clock::time_point deadline = Clock::now() + kLongestKeepAlive;
  while (stream.keep_alives != 0 && Clock::now() < deadline)
    std::this_thread::sleep_for(kKeepAlivePoll);
}

void Streams::AwaitAllKeepAlives() {
  std::vector<const Stream*> kept_alive;
  MutexLock lock(mutex_);
  for (const auto& [key, stream] : streams_) {
    if (stream->keep_alives != 0) kept_alive.push_back(stream);
  }
  lock.Unlock();
  for (const Stream* stream : kept_alive) AwaitKeepAlives(*stream);
}

Context& Streams::ContextOf(CUcontext context) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = contexts_.find(context); found != contexts_.end()) return *found->second;
  }
  // The driver is asked without the lock, so another thread may add the context meanwhile.
  CUdevice device = 0;
  std::array<char, 256> name{};
  int sm = 0;
  int concurrent = 0;
  int watchdog = 0;
  int tcc = 0;
  size_t memory = 0;
  if (driver_.ctx_get_device(&device) == CUDA_SUCCESS) {
    driver_.device_get_name(name.data(), name.size() - 1, device);
    sm = driver_.ArchitectureOf(device);
    driver_.device_total_mem(&memory, device);
    driver_.device_get_attribute(&watchdog, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, device);
    driver_.device_get_attribute(&tcc, CU_DEVICE_ATTRIBUTE_TCC_DRIVER, device);
    driver_.device_get_attribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                 device);
  }
  const doctor::Scheduling scheduling =
      doctor::SchedulingOf(doctor::System(), tcc != 0, watchdog != 0);
  const MutexLock lock(mutex_);
  Context*& known = contexts_[context];
  if (known != nullptr) return *known;
  known = &all_contexts_.emplace_back();
  known->id = static_cast<ContextId>(all_contexts_.size());
  known->handle = context;
  known->device = device;
  known->concurrent_managed = concurrent != 0;
  known->batched = scheduling.model == DriverModel::kWddm;
  if (known->batched && scheduling.watchdog)
    known->longest_hold = LongestHoldUnder(scheduling.watchdog_limit);
  journal_.Append(ContextSeen{.id = known->id,
                              .device = static_cast<uint32_t>(device),
                              .device_name = name.data(),
                              .sm = static_cast<uint32_t>(sm),
                              .memory = memory,
                              .watchdog = scheduling.watchdog,
                              .model = scheduling.model,
                              .watchdog_limit = scheduling.watchdog_limit});
  return *known;
}

ContextId Streams::IdOf(CUcontext context) {
  const MutexLock lock(mutex_);
  const auto found = contexts_.find(context);
  return found == contexts_.end() ? ContextId{} : found->second->id;
}

Streams::Key Streams::KeyOf(CUcontext context, CUstream handle) {
  if (handle == CU_STREAM_PER_THREAD) return {handle, context, ThisThread()};
  return {handle, handle == CU_STREAM_LEGACY ? context : nullptr, ThreadId{}};
}

Stream& Streams::UnusedObject() {
  if (destroyed_.size() <= kDestroyedBeforeReuse) return all_streams_.emplace_back();
  Stream& oldest = *destroyed_.front();
  destroyed_.pop_front();
  if (oldest.pins != 0 || oldest.keep_alives != 0) {
    destroyed_.push_back(&oldest);
    return all_streams_.emplace_back();
  }
  journal_.Append(StreamRetired{oldest.id});
  return oldest;
}

void Streams::MarkDestroyed(Stream& stream) {
  stream.destroyed = true;
  ++stream.generation;
  destroyed_.push_back(&stream);
  captures_.erase(&stream);
  capture_count_ = captures_.size();
}

Stream& Streams::Add(Context& context, CUstream handle, StreamKind kind) {
  Stream& stream = UnusedObject();
  stream.id = StreamId{++streams_seen_};
  stream.context = &context;
  stream.handle = handle;
  stream.green_context = nullptr;
  stream.owner = kind == StreamKind::kPerThread ? ThisThread() : ThreadId{};
  stream.busy = false;
  stream.may_be_blocked = false;
  stream.destroyed = false;
  streams_[KeyOf(context.handle, handle)] = &stream;
  journal_.Append(StreamSeen{.id = stream.id, .context = context.id, .kind = kind});
  return stream;
}

Streams::Cached Streams::FindOrAdd(CUcontext context, CUstream handle) {
  Context& owner = ContextOf(context);
  const MutexLock lock(mutex_);
  const auto found = streams_.find(KeyOf(context, handle));
  StreamKind kind = StreamKind::kNonBlocking;
  if (handle == CU_STREAM_LEGACY) kind = StreamKind::kLegacy;
  if (handle == CU_STREAM_PER_THREAD) kind = StreamKind::kPerThread;
  Stream& stream = found != streams_.end() ? *found->second : Add(owner, handle, kind);
  return {.context = context, .handle = handle, .stream = &stream, .generation = stream.generation};
}

void Streams::Created(CUcontext context, CUstream handle, bool blocking, CUgreenCtx green_context) {
  Destroying(handle);
  Context& owner = ContextOf(context);
  const MutexLock lock(mutex_);
  Add(owner, handle, blocking ? StreamKind::kBlocking : StreamKind::kNonBlocking).green_context =
      green_context;
}

const Stream* Streams::Destroying(CUstream handle) {
  const MutexLock lock(mutex_);
  const auto removed = streams_.extract(Key{handle, nullptr, ThreadId{}});
  if (!removed) return nullptr;
  MarkDestroyed(*removed.mapped());
  return removed.mapped();
}

void Streams::ThreadEnded(ThreadId thread) {
  const MutexLock lock(mutex_);
  for (const auto& [handle, context] : contexts_) {
    if (const auto removed = streams_.extract(Key{CU_STREAM_PER_THREAD, handle, thread}))
      MarkDestroyed(*removed.mapped());
  }
}

void Streams::Destroying(CUcontext context) {
  const MutexLock lock(mutex_);
  const auto removed = contexts_.extract(context);
  if (!removed) return;
  removed.mapped()->destroyed = true;
  absl::erase_if(streams_, [&](const auto& entry) {
    mutex_.AssertHeld();
    if (entry.second->context != removed.mapped()) return false;
    MarkDestroyed(*entry.second);
    return true;
  });
}

// A query of a stream that is being captured, or of the legacy stream meanwhile, ends the capture.
bool Streams::CanQueryHere(const Stream& stream) {
  return stream.owner == ThreadId{} || stream.owner == ThisThread();
}

StreamState Streams::QueryHere(Stream& stream) const {
  const StreamKeepAlive keep_alive(stream);
  if (stream.destroyed || AnyCapture()) return StreamState::kUnseen;
  // Cleared before the query, so that work which another thread issues meanwhile sets it again.
  stream.busy = false;
  // Any error but this one means that nothing is running any more.
  if (driver_.stream_query(stream.handle) != CUDA_ERROR_NOT_READY) {
    stream.may_be_blocked = false;
    return StreamState::kIdle;
  }
  stream.busy = true;
  return StreamState::kBusy;
}

std::vector<Stream*> Streams::BusyIn(const Context* context) {
  const MutexLock lock(mutex_);
  std::vector<Stream*> busy;
  for (const auto& [key, stream] : streams_) {
    if ((context == nullptr || stream->context == context) && stream->busy) busy.push_back(stream);
  }
  return busy;
}

void Streams::GreenContextConverted(CUgreenCtx green_context, CUcontext context) {
  const MutexLock lock(mutex_);
  converted_[green_context] = context;
}

std::vector<Stream*> Streams::StreamsOf(CUgreenCtx green_context) {
  const MutexLock lock(mutex_);
  const auto converted = converted_.find(green_context);
  std::vector<Stream*> found;
  for (const auto& [key, stream] : streams_) {
    const bool made_in_it =
        stream->green_context != nullptr
            ? stream->green_context == green_context
            : converted != converted_.end() && stream->context->handle == converted->second;
    if (made_in_it) found.push_back(stream);
  }
  std::ranges::sort(found, {}, &Stream::id);
  return found;
}

void Streams::CaptureStarting(const Stream& stream) {
  const MutexLock lock(mutex_);
  captures_.insert(&stream);
  capture_count_ = captures_.size();
}

void Streams::RecheckCapture(const Stream& stream) {
  if (Capturing(stream)) return;
  const MutexLock lock(mutex_);
  captures_.erase(&stream);
  capture_count_ = captures_.size();
}

bool Streams::DriverIsCapturing(const Stream& stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.handle != CU_STREAM_LEGACY &&
         driver_.stream_is_capturing(stream.handle, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace replaycheck::inject
