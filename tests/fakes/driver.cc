// A fake libcuda with one context on each GPU. It loads the injection library and reports its calls
// as the real one does, and aborts on a call that would spoil a stream capture or uses a destroyed
// stream.
#include "tests/fakes/driver.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <tuple>

#include "tests/fakes/ncu.h"

namespace {

using fake::ArgumentsOf;
using fake::Context;
using fake::Map;
using fake::Now;
using fake::ProfileAlone;
using fake::StreamOf;
using fake::Timed;
using fake::tool;
using fake::Traced;

int the_module = 0;
// The module's variables.
int global_flag = 0;
uint64_t constant_pointer = 0;
std::mutex& mutex = *new std::mutex;
std::vector<CUstream>& streams = *new std::vector<CUstream>;

CUstream NewStream() {
  const std::scoped_lock lock(mutex);
  return streams.emplace_back(new CUstream_st);
}

std::vector<CUstream> FlushAll() {
  const std::scoped_lock lock(mutex);
  for (CUstream stream : streams) stream->queue.Flush();
  return streams;
}

// Returns when it started and ended. The host can take a thread off its core at any moment, which
// no GPU does to a kernel. So work that never pauses is said to take a microsecond at most.
std::pair<uint64_t, uint64_t> RunOnGpu(const std::function<void()>& work) {
  constexpr uint64_t kMicrosecond = 1000;
  const uint64_t pauses_before = fake::pauses;
  const uint64_t start = fake::Now();
  work();
  const uint64_t end = fake::Now();
  return {start, fake::pauses == pauses_before ? std::min(end, start + kMicrosecond) : end};
}

void DrainAll() {
  for (CUstream stream : FlushAll()) stream->queue.Drain();
}

CUresult Launch(CUfunction function, CUstream handle, unsigned blocks, void** pointers) {
  if (blocks == 0) return CUDA_ERROR_INVALID_VALUE;
  const fake::Arguments arguments = ArgumentsOf(function, pointers);
  CUstream_st& stream = StreamOf(handle);
  if (CUgraph graph = stream.capture) {
    fake::AddKernelNode(graph, function, blocks, arguments);
    return CUDA_SUCCESS;
  }
  static const std::chrono::milliseconds kAway(fake::Setting("FAKE_AWAY_AT_LAUNCH_MS", 0));
  fake::away_until = std::chrono::steady_clock::now() + kAway;
  if (!ProfileAlone(function, blocks, arguments))
    stream.queue.Push(Timed({.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
                            [=] { function->kernel->run(arguments); }));
  if (fake::Setting("CUDA_LAUNCH_BLOCKING", 0) != 0) stream.queue.Drain();
  return CUDA_SUCCESS;
}

void Copy(uint64_t to, uint64_t from, size_t size, CUstream stream, bool to_host) {
  const fake::Ran record{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                         .stream = StreamOf(stream).id,
                         .bytes = size,
                         .to_host = to_host};
  StreamOf(stream).queue.Push(Timed(record, [=] {
    for (size_t i = 0; i < size / sizeof(int); ++i) fake::Word(to, i) = fake::Word(from, i).load();
  }));
}

// An ELF file ends with the later of its two tables.
size_t SizeOfImage(const char* image) {
  uint64_t segments = 0;
  uint64_t sections = 0;
  uint16_t count = 0;
  std::memcpy(&segments, image + 0x20, sizeof segments);
  std::memcpy(&sections, image + 0x28, sizeof sections);
  std::memcpy(&count, image + 0x3c, sizeof count);
  return std::max(sections + (count * uint64_t{64}), segments);
}

std::atomic<bool> loop_is_cut = false;

// The fake runs no machine code. But it sees `@!PT BRA`, which no compiler writes.
bool HasCutLoop(const char* image) {
  constexpr size_t kInstructionSize = 16;
  const std::string_view bytes(image, SizeOfImage(image));
  for (size_t offset = 0; offset < bytes.size(); offset += kInstructionSize) {
    if (bytes.substr(offset, 2) == "\x47\xf9") return true;
  }
  return false;
}

}  // namespace

uint64_t fake::Now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

CUstream_st& fake::StreamOf(CUstream handle) {
  if (handle == CU_STREAM_PER_THREAD) {
    thread_local CUstream own = NewStream();
    return *own;
  }
  static CUstream legacy = NewStream();
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return *legacy;
  if (handle->destroyed) std::abort();
  return *handle;
}

std::function<void()> fake::Timed(Ran record, std::function<void()> work) {
  record.call = this_call;
  return [record, work = std::move(work)]() mutable {
    std::tie(record.start, record.end) = RunOnGpu(work);
    if (const Tool* attached = tool) attached->ran(record);
  };
}

fake::Arguments fake::ArgumentsOf(CUfunction function, void** pointers) {
  Arguments arguments(function->kernel->sizes.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    std::memcpy(&arguments[i], pointers[i], function->kernel->sizes[i]);
  return arguments;
}

bool fake::ProfileAlone(CUfunction function, unsigned blocks, const Arguments& arguments) {
  if (!Profiles(function->name)) return false;
  DrainAll();
  const auto [start, end] = RunOnGpu([&] { function->kernel->run(arguments); });
  AddResult(function->name, blocks, end - start);
  return true;
}

#undef cuCtxSynchronize

FAKE_API void fakeAttachTool(const fake::Tool* attached) { tool = attached; }

FAKE_API CUresult cuInit(unsigned /*flags*/) {
  if (const int error = fake::Setting("FAKE_INIT_ERROR", 0)) return static_cast<CUresult>(error);
  if (void* library = fake::LoadInjection())
    reinterpret_cast<int (*)()>(fake::Symbol(library, "InitializeInjection"))();
  if (const fake::Tool* attached = tool)
    attached->callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  TRACED(cuModuleLoadData, module, image);
  if (const int error = fake::Setting("FAKE_LOAD_ERROR", 0)) return static_cast<CUresult>(error);
  loop_is_cut = HasCutLoop(static_cast<const char*>(image));
  return Traced(id, &params, [&] {
    CUpti_ModuleResourceData data{.moduleId = 1,
                                  .cubinSize = SizeOfImage(static_cast<const char*>(image)),
                                  .pCubin = static_cast<const char*>(image)};
    const CUpti_ResourceData info{.context = Context(), .resourceDescriptor = &data};
    if (const fake::Tool* attached = tool)
      attached->callback(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &info);
    *module = reinterpret_cast<CUmodule>(&the_module);
  });
}

// A name that is not one of the known kernels gets the body of runs_timer, and no machine code.
FAKE_API CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  static auto* const functions = new std::map<std::string, CUfunc_st>;
  static const auto* const kKernels = [] {
    auto* kernels = new std::map<std::string, fake::Kernel>(fake::DecoderKernels());
    fake::AddGeneratedKernels(*kernels);
    (*kernels)["waits_global"].run = [](const fake::Arguments&) {
      fake::SpinUntil([] { return std::atomic_ref(global_flag) != 0; });
    };
    (*kernels)["waits_constant_pointer"].run = [](const fake::Arguments&) {
      fake::SpinUntil([] { return fake::Word(constant_pointer) != 0; });
    };
    (*kernels)["waits_for_dependent"] = kernels->at("waits_volatile");
    if (loop_is_cut && fake::Setting("FAKE_WAITS_ELSEWHERE", 0) == 0)
      (*kernels)["waits_volatile"].run = [](const fake::Arguments& a) {
        if (fake::Setting("FAKE_CUT_SKIPS_WORK", 0) == 0) fake::Word(a[0]) = 1;
      };
    return kernels;
  }();
  const fake::Kernel& kernel = kKernels->at(kKernels->contains(name) ? name : "runs_timer");
  const std::scoped_lock lock(mutex);
  *function = &functions->try_emplace(name, name, &kernel).first->second;
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule /*module*/,
                                    const char* name) {
  const auto give = [&](auto& variable) {
    *address = reinterpret_cast<CUdeviceptr>(&variable);
    *size = sizeof variable;
    return CUDA_SUCCESS;
  };
  if (std::string_view(name) == "global_flag") return give(global_flag);
  if (std::string_view(name) == "constant_pointer") return give(constant_pointer);
  return CUDA_ERROR_NOT_FOUND;
}

FAKE_API CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = function->name.c_str();
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuFuncGetModule(CUmodule* module, CUfunction /*function*/) {
  *module = reinterpret_cast<CUmodule>(&the_module);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset,
                                     size_t* size) {
  if (index >= function->kernel->sizes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = 8 * index;
  *size = function->kernel->sizes[index];
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                 unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                 void** arguments, void** extra) {
  TRACED(cuLaunchKernel, f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra);
  return Traced(id, &params, [&] { return Launch(f, stream, gx, arguments); });
}

FAKE_API CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** arguments,
                                   void** extra) {
  TRACED(cuLaunchKernelEx, config, f, arguments, extra);
  const auto is_cluster_of_two = [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
           attribute.value.clusterDim.x == 2;
  };
  if (std::getenv("FAKE_NEEDS_CLUSTER") != nullptr &&
      std::none_of(config->attrs, config->attrs + config->numAttrs, is_cluster_of_two))
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  std::vector<void*> unpacked;
  for (size_t i = 0; extra != nullptr && i < f->kernel->sizes.size(); ++i)
    unpacked.push_back(static_cast<char*>(extra[1]) + (8 * i));
  if (extra != nullptr) arguments = unpacked.data();
  return Traced(id, &params,
                [&] { return Launch(f, config->hStream, config->gridDimX, arguments); });
}

FAKE_API CUresult cuCheckpointProcessLock(int process, CUcheckpointLockArgs* arguments) {
  TRACED(cuCheckpointProcessLock, process, arguments);
  return Traced(id, &params, [] {});
}

FAKE_API CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  TRACED(cuMemAlloc_v2, address, size);
  return Traced(id, &params, [&] { *address = reinterpret_cast<CUdeviceptr>(Map(size)); });
}

// The memory stays usable, as that of a pool does.
FAKE_API CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  TRACED(cuMemFreeAsync, address, stream);
  return Traced(id, &params, [] {});
}

FAKE_API CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  TRACED(cuMemHostAlloc, address, size, flags);
  return Traced(id, &params, [&] { *address = Map(size); });
}

// The tests free only single pages. A later read of one crashes, as it would with the real driver.
FAKE_API CUresult cuMemFreeHost(void* address) {
  TRACED(cuMemFreeHost, address);
  return Traced(id, &params, [&] { fake::Forbid(address); });
}

FAKE_API CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  TRACED(cuMemAllocManaged, address, size, flags);
  return Traced(id, &params, [&] { *address = reinterpret_cast<CUdeviceptr>(Map(size)); });
}

FAKE_API CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count,
                                   CUstream stream) {
  TRACED(cuMemsetD32Async, address, value, count, stream);
  return Traced(id, &params, [&] {
    StreamOf(stream).queue.Push(Timed({.kind = CUPTI_ACTIVITY_KIND_MEMSET}, [=] {
      for (size_t i = 0; i < count; ++i) fake::Word(address, i) = static_cast<int>(value);
    }));
  });
}

FAKE_API CUresult cuMemHostRegister(void* address, size_t size, unsigned flags) {
  TRACED(cuMemHostRegister_v2, address, size, flags);
  return fake::Traced(id, &params, [] {});
}

FAKE_API CUresult cuMemHostGetDevicePointer(CUdeviceptr* on_device, void* address,
                                            unsigned /*flags*/) {
  *on_device = reinterpret_cast<CUdeviceptr>(address);
  return fake::Setting("FAKE_NO_MAPPING", 0) == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

FAKE_API CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                       unsigned flags) {
  TRACED(cuStreamWriteValue32_v2, stream, address, value, flags);
  return Traced(id, &params, [&] {
    StreamOf(stream).queue.Push([=] { fake::Word(address) = static_cast<int>(value); });
  });
}

FAKE_API CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  TRACED(cuMemcpyAsync, to, from, size, stream);
  return Traced(id, &params, [&] { Copy(to, from, size, stream, /*to_host=*/false); });
}

FAKE_API CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  TRACED(cuMemcpyDtoHAsync_v2, to, from, size, stream);
  // The real driver can keep a call back for as long as other work runs.
  if (std::getenv("FAKE_COPY_WAITS") != nullptr) DrainAll();
  return Traced(id, &params, [&] {
    Copy(reinterpret_cast<uint64_t>(to), from, size, stream, /*to_host=*/true);
  });
}

FAKE_API CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  TRACED(cuStreamCreate, stream, flags);
  return Traced(id, &params, [&] { *stream = NewStream(); });
}

FAKE_API CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  *id = StreamOf(stream).id;
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuStreamDestroy(CUstream stream) {
  TRACED(cuStreamDestroy_v2, stream);
  return Traced(id, &params, [&] {
    stream->destroyed = true;
    stream->queue.Close();
  });
}

FAKE_API CUresult cuStreamQuery(CUstream stream) {
  TRACED(cuStreamQuery, stream);
  if (StreamOf(stream).capture != nullptr) std::abort();
  return Traced(id, &params, [&] {
    return StreamOf(stream).queue.Idle() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

FAKE_API CUresult cuStreamSynchronize(CUstream stream) {
  TRACED(cuStreamSynchronize, stream);
  return Traced(id, &params, [&] {
    FlushAll();
    StreamOf(stream).queue.Drain();
  });
}

FAKE_API CUresult cuCtxSynchronize() {
  return Traced(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr, [] {
    DrainAll();
    return static_cast<CUresult>(fake::Setting("FAKE_SYNC_ERROR", 0));
  });
}

FAKE_API CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  static auto* const events = new std::deque<CUevent_st>;
  const std::scoped_lock lock(mutex);
  *event = &events->emplace_back();
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuEventRecord(CUevent event, CUstream stream) {
  TRACED(cuEventRecord, event, stream);
  return Traced(id, &params, [&] {
    event->reached = std::make_shared<std::atomic<uint64_t>>();
    StreamOf(stream).queue.Push([reached = event->reached] { *reached = Now(); });
  });
}

FAKE_API CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  TRACED(cuStreamWaitEvent, stream, event, flags);
  return Traced(id, &params, [&] {
    StreamOf(stream).queue.Push(
        [reached = event->reached] { fake::SpinUntil([&] { return !reached || *reached != 0; }); });
  });
}

FAKE_API CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                      unsigned flags) {
  TRACED(cuStreamWaitValue32_v2, stream, address, value, flags);
  return Traced(id, &params, [&] {
    StreamOf(stream).queue.Push([=] {
      fake::SpinUntil([&] {
        const int ahead = fake::Word(address) - static_cast<int>(value);
        return flags == CU_STREAM_WAIT_VALUE_GEQ ? ahead >= 0 : ahead == 0;
      });
    });
  });
}

FAKE_API CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  TRACED(cuLaunchHostFunc, stream, function, data);
  return Traced(id, &params, [&] {
    StreamOf(stream).queue.Push([=] { function(data); });
    // A busy driver can return long after the function has run.
    if (std::getenv("FAKE_SLOW_RETURN") != nullptr)
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
  });
}

FAKE_API CUresult cuProfilerStart() {
  return Traced(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, nullptr, [] {
    fake::profiler_started = true;
    if (fake::ProfilesRanges()) DrainAll();
  });
}
FAKE_API CUresult cuProfilerStop() {
  return Traced(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, nullptr, [] {
    fake::profiler_started = false;
    if (!fake::ProfilesRanges()) return;
    DrainAll();
    fake::AddResult("range");
  });
}

FAKE_API CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  TRACED(cuThreadExchangeStreamCaptureMode, mode);
  return Traced(id, &params, [] {});
}

// Only for calls that have no second version.
FAKE_API CUresult cuGetProcAddress(const char* name, void** function, int /*version*/,
                                   cuuint64_t /*flags*/,
                                   CUdriverProcAddressQueryResult* /*status*/) {
  *function = fake::Symbol(fake::Load(fake::kDriver), name);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = Context();
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuCtxSetCurrent(CUcontext context) {
  fake::current_device = context == fake::ContextOf(1) ? 1 : 0;
  return CUDA_SUCCESS;
}
