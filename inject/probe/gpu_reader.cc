#include "inject/probe/gpu_reader.h"

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "common/platform/process.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

using std::chrono::milliseconds;

// A query or a read takes microseconds, so this is time for the helper thread to be scheduled. An
// answer that comes later counts as none, and leaves the launch unknown.
constexpr milliseconds kAnswerTimeout{50};
// A copy can be stuck behind a kernel. It is given up soon enough for the helper to answer in time.
constexpr milliseconds kCopyTimeout{20};
// Making a stream and pinned memory takes milliseconds, and is the slowest job.
constexpr milliseconds kPrepareTimeout{250};

}  // namespace

bool GpuReader::Run(std::function<void()> job, Clock::duration timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  const MutexLock lock(mutex_);
  if (!started_) platform::StartQuietThread([this] { Serve(); }).detach();
  started_ = true;
  while (running_ && changed_.WaitUntil(mutex_, deadline)) {
  }
  if (running_ || stopped_) return false;
  job_ = std::move(job);
  running_ = true;
  const uint64_t turn = finished_;
  changed_.NotifyAll();
  while (finished_ == turn && changed_.WaitUntil(mutex_, deadline)) {
  }
  return finished_ != turn;
}

void GpuReader::Serve() {
  own_calls = true;
  // Otherwise a capture on another thread would forbid these calls, and be ended by them.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver_.exchange_capture_mode(&mode);
  MutexLock lock(mutex_);
  while (true) {
    while (job_ == nullptr) changed_.Wait(mutex_);
    REPLAYCHECK_ASSERT(running_);
    const std::function<void()> job = std::exchange(job_, nullptr);
    lock.Unlock();
    try {
      job();
    } catch (const std::exception&) {
      stopped_ = true;
    }
    lock.Lock();
    ++finished_;
    running_ = false;
    changed_.NotifyAll();
  }
}

void GpuReader::AwaitCurrentCall() {
  if (!running_) return;
  const MutexLock lock(mutex_);
  const uint64_t turn = finished_;
  const Clock::time_point deadline = Clock::now() + kPrepareTimeout;
  while (running_ && finished_ == turn && changed_.WaitUntil(mutex_, deadline)) {
  }
}

void GpuReader::Stop() {
  stopped_ = true;
  AwaitCurrentCall();
}

bool GpuReader::MakeCurrent(const Context& context) const {
  return !stopped_ && !context.destroyed && driver_.ctx_set_current(context.handle) == CUDA_SUCCESS;
}

void GpuReader::Prepare(const Context& context) {
  {
    const MutexLock lock(mutex_);
    if (std::ranges::count(prepared_, &context) != 0) return;
    prepared_.push_back(&context);
  }
  Run([this, &context] { OpenChannel(context); }, kPrepareTimeout);
}

void GpuReader::OpenChannel(const Context& context) {
  CopyChannel channel;
  if (!MakeCurrent(context) ||
      driver_.stream_create(&channel.stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS ||
      driver_.mem_host_alloc(&channel.buffer, kLargestRead, 0) != CUDA_SUCCESS)
    return;
  channels_[&context] = channel;
  if (unsigned long long id = 0; driver_.stream_get_id(channel.stream, &id) == CUDA_SUCCESS) {
    const MutexLock lock(mutex_);
    stream_ids_.push_back(id);
  }
}

bool GpuReader::OwnsStream(uint64_t id) {
  const MutexLock lock(mutex_);
  return std::ranges::count(stream_ids_, id) != 0;
}

std::vector<StreamState> GpuReader::Query(const std::vector<Stream*>& streams) {
  std::vector<StreamState> states(streams.size(), StreamState::kUnseen);
  const auto shared = [](const Stream* stream) { return stream->owner == ThreadId{}; };
  const auto answer = std::make_shared<std::vector<StreamState>>(states);
  const auto job = [this, streams, answer, shared] {
    for (size_t i = 0; i < streams.size(); ++i) {
      if (shared(streams[i]) && MakeCurrent(*streams[i]->context))
        (*answer)[i] = streams_.QueryHere(*streams[i]);
    }
  };
  if (std::ranges::any_of(streams, shared) && Run(job, kAnswerTimeout)) states = *answer;
  for (size_t i = 0; i < streams.size(); ++i) {
    if (streams[i]->owner == ThisThread()) states[i] = streams_.QueryHere(*streams[i]);
  }
  return states;
}

// An address that no recorded allocation holds may come from a wrong guess, so the driver is asked.
bool GpuReader::IsMapped(Address address, size_t size) const {
  if (allocations_.KindOf(address) != MemoryKind::kUnknown) return true;
  CUdeviceptr base = 0;
  size_t length = 0;
  return driver_.mem_get_address_range(&base, &length, address) == CUDA_SUCCESS &&
         address + size <= base + length;
}

std::optional<std::string> GpuReader::ReadDevice(const Context& context, Address address,
                                                 size_t size) {
  const auto found = channels_.find(&context);
  if (found == channels_.end() || size > kLargestRead || !MakeCurrent(context)) return std::nullopt;
  const CopyChannel& channel = found->second;
  // An earlier copy that never ran still owns the buffer.
  const bool buffer_free = driver_.stream_query(channel.stream) == CUDA_SUCCESS;
  if (!buffer_free || !IsMapped(address, size)) return std::nullopt;
  if (driver_.memcpy_to_host_async(channel.buffer, address, size, channel.stream) != CUDA_SUCCESS)
    return std::nullopt;
  for (const Clock::time_point deadline = Clock::now() + kCopyTimeout; Clock::now() < deadline;) {
    const CUresult result = driver_.stream_query(channel.stream);
    if (result == CUDA_SUCCESS) return std::string(static_cast<const char*>(channel.buffer), size);
    if (result != CUDA_ERROR_NOT_READY) break;
    std::this_thread::yield();
  }
  return std::nullopt;
}

std::optional<std::string> GpuReader::Read(const Context& context, Address address, size_t size) {
  const MemoryKind kind = allocations_.Classify(address);
  if (kind == MemoryKind::kManaged && !context.concurrent_managed) return std::nullopt;
  if (HostCanWrite(kind)) {
    std::string bytes(size, '\0');
    return allocations_.ReadOnHost(address, bytes) ? std::optional(bytes) : std::nullopt;
  }
  const auto answer = std::make_shared<std::optional<std::string>>();
  const auto job = [this, &context, address, size, kind, answer] {
    // The program may have freed it since.
    if (allocations_.KindOf(address) == kind) *answer = ReadDevice(context, address, size);
  };
  return Run(job, kAnswerTimeout) ? *answer : std::nullopt;
}

}  // namespace replaycheck::inject
