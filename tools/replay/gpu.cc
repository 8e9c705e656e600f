#include "tools/replay/gpu.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/platform/names.h"
#include "common/platform/process.h"

namespace replaycheck::tools {
namespace {

// The driver maps memory in pages of the first size, and honours a wish for an address in steps of
// the second.
constexpr uint64_t kPage = uint64_t{2} << 20U;
constexpr uint64_t kReservationStep = uint64_t{32} << 20U;
// A second try for an address asks for this much more on either side.
constexpr uint64_t kMargin = 4 * kReservationStep;
// Ranges that lie closer share a reservation, as the driver may take more than it is asked for.
constexpr uint64_t kLargestGap = 16 * kReservationStep;
constexpr CUdevice kDevice = 0;
// An event in an idle stream is reached far sooner than this, unless the GPU is working for another
// process.
constexpr std::chrono::microseconds kLongestRoundTrip{500};
// A GPU that does not answer at all makes a patience this many times as long.
constexpr Time kMostStretch = 100;

// The others name events or graph nodes of the program, or order the launch after another.
constexpr auto kKeptAttributes = std::to_array<CUlaunchAttributeID>(
    {CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
     CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
     CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
     CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
     CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT});

struct Extent {
  Address start = 0;
  Address end = 0;
  bool on_host = false;
};

// What covers the allocations in whole steps. Extents with at most `gap` between them become one.
std::vector<Extent> Cover(const capsule::Manifest& manifest, uint64_t step, uint64_t gap) {
  std::multimap<Address, const capsule::Region*> sorted;
  for (const capsule::Region& region : manifest.regions) {
    if (region.variable.empty()) sorted.emplace(region.address, &region);
  }
  std::vector<Extent> extents;
  for (const auto& [address, region] : sorted) {
    const Extent own{.start = address / step * step,
                     .end = (address + region->before.size + step - 1) / step * step,
                     .on_host = OnHost(region->kind)};
    if (extents.empty() || own.start >= extents.back().end + gap) extents.push_back(own);
    extents.back().end = std::max(extents.back().end, own.end);
  }
  return extents;
}

}  // namespace

absl::Status ReplayGpu::StatusOf(const char* call, CUresult result) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return absl::ResourceExhaustedError("the GPU has too little free memory for it");
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
    return absl::FailedPreconditionError(absl::StrCat("its code is for sm_", manifest_.sm, " (",
                                                      manifest_.gpu, "), which ", name_,
                                                      " cannot run"));
  const char* name = "an error";
  Try("cuGetErrorName", result, &name);
  return absl::UnknownError(
      absl::StrCat(call, " gave ", name == nullptr ? "an error" : name, " (", result, ")"));
}

absl::Status ReplayGpu::Start() {
  // Under these, a launch or a copy could wait for a kernel that is stuck.
  for (const char* variable : {"CUDA_LAUNCH_BLOCKING", "CUDA_DEVICE_MAX_CONNECTIONS"})
    platform::UnsetVariable(variable);
  driver_ = platform::Library::Load(platform::kDriverLibrary);
  if (!driver_.ok())
    return absl::NotFoundError(
        absl::StrCat("cannot load the CUDA driver: ", driver_.status().message()));
  CUcontext context = nullptr;
  std::array<char, 256> name{};
  absl::Status status = Call("cuInit", 0U);
  status.Update(Call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), kDevice));
  status.Update(Call("cuDevicePrimaryCtxRetain", &context, kDevice));
  status.Update(Call("cuCtxSetCurrent", context));
  for (CUstream* stream : {&work_, &copies_, &pulses_}) {
    status.Update(Call("cuStreamCreate", stream, unsigned{CU_STREAM_NON_BLOCKING}));
    CallAtRelease("cuStreamDestroy_v2", *stream);
  }
  for (CUevent* event : {&start_, &end_, &pulse_}) {
    status.Update(Call("cuEventCreate", event, 0U));
    CallAtRelease("cuEventDestroy_v2", *event);
  }
  name_ = name.data();
  return status;
}

absl::Status ReplayGpu::Reserve(Address address, uint64_t size) {
  // Where the driver does not grant the very address, it may grant a wider range that holds it.
  for (const uint64_t margin : {uint64_t{0}, kMargin}) {
    const size_t length = size + (2 * margin);
    CUdeviceptr granted = 0;
    if (Try("cuMemAddressReserve", &granted, length, size_t{0}, CUdeviceptr{address - margin},
            0ULL) != CUDA_SUCCESS)
      continue;
    if (granted <= address && address + size <= granted + length) {
      CallAtRelease("cuMemAddressFree", granted, length);
      return absl::OkStatus();
    }
    Try("cuMemAddressFree", granted, length);
  }
  return absl::AlreadyExistsError(
      absl::StrCat("its address 0x", absl::Hex(address), " cannot be had in this process"));
}

absl::Status ReplayGpu::Back(Address address, uint64_t size, bool on_host) {
  CUmemAllocationProp place{.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  CUmemGenericAllocationHandle handle = 0;
  place.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  // A driver before CUDA 12.2 cannot make host memory in this way.
  if (!on_host || Try("cuMemCreate", &handle, size_t{size}, &place, 0ULL) != CUDA_SUCCESS) {
    place.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    if (absl::Status status = Call("cuMemCreate", &handle, size_t{size}, &place, 0ULL);
        !status.ok())
      return status;
  }
  CUmemAccessDesc access{.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  absl::Status status =
      Call("cuMemMap", CUdeviceptr{address}, size_t{size}, size_t{0}, handle, 0ULL);
  status.Update(Call("cuMemSetAccess", CUdeviceptr{address}, size_t{size}, &access, size_t{1}));
  CallAtRelease("cuMemRelease", handle);
  CallAtRelease("cuMemUnmap", CUdeviceptr{address}, size_t{size});
  return status;
}

// compute-sanitizer reserves twice the GPU's memory inside cuInit, in the lowest gap that is large
// enough. That is where a program has its pools. The driver never grants a range that was mapped
// before cuInit, so the range itself stays free, and a page above it makes the gap too small.
void ReplayGpu::FenceAddresses() const {
  for (const Extent& extent : Cover(manifest_, kReservationStep, kLargestGap))
    platform::OccupyPage(extent.end + kMargin + kReservationStep);
}

absl::Status ReplayGpu::MapMemory() {
  absl::Status status = Start();
  for (const Extent& extent : Cover(manifest_, kReservationStep, kLargestGap)) {
    if (status.ok()) status = Reserve(extent.start, extent.end - extent.start);
  }
  for (const Extent& extent : Cover(manifest_, kPage, 0)) {
    if (status.ok()) status = Back(extent.start, extent.end - extent.start, extent.on_host);
  }
  return status;
}

absl::Status ReplayGpu::LoadKernel(const std::string& cubin) {
  CUmodule module = nullptr;
  absl::Status status = Call("cuModuleLoadData", &module, static_cast<const void*>(cubin.data()));
  if (status.ok())
    status = Call("cuModuleGetFunction", &function_, module, manifest_.symbol.c_str());
  if (!status.ok()) return status;
  CallAtRelease("cuModuleUnload", module);
  // The launch fails by itself if it needs what these could not grant.
  Try("cuFuncSetAttribute", function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
      static_cast<int>(manifest_.shared_bytes));
  Try("cuFuncSetAttribute", function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  for (const capsule::Region& region : manifest_.regions) {
    CUdeviceptr& address = addresses_.emplace_back(region.address);
    size_t size = region.before.size;
    if (!region.variable.empty())
      status.Update(Call("cuModuleGetGlobal_v2", &address, &size, module, region.variable.c_str()));
    if (size != region.before.size)
      status.Update(absl::DataLossError("it is damaged: a variable has another size"));
  }
  return status;
}

void ReplayGpu::Release() {
  for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
}

absl::Status ReplayGpu::Write(uint32_t region, const std::string& bytes) const {
  return Call("cuMemcpyHtoDAsync_v2", addresses_[region], static_cast<const void*>(bytes.data()),
              bytes.size(), copies_);
}

absl::Status ReplayGpu::FinishWrites() const { return Call("cuStreamSynchronize", copies_); }

absl::StatusOr<std::string> ReplayGpu::Read(uint32_t region) const {
  std::string bytes(manifest_.regions[region].before.size, '\0');
  absl::Status status = Call("cuMemcpyDtoHAsync_v2", static_cast<void*>(bytes.data()),
                             addresses_[region], bytes.size(), copies_);
  status.Update(Call("cuStreamSynchronize", copies_));
  if (!status.ok()) return status;
  return bytes;
}

absl::StatusOr<capsule::State> ReplayGpu::Read() const {
  capsule::State state;
  for (uint32_t region = 0; region < addresses_.size(); ++region) {
    absl::StatusOr<std::string> bytes = Read(region);
    if (!bytes.ok()) return bytes.status();
    state.push_back(std::move(*bytes));
  }
  return state;
}

absl::Status ReplayGpu::Launch() const {
  std::vector<CUlaunchAttribute> attributes;
  for (const capsule::Attribute& saved : manifest_.attributes) {
    for (const CUlaunchAttributeID id : kKeptAttributes) {
      if (static_cast<uint32_t>(id) != saved.id) continue;
      CUlaunchAttribute& attribute = attributes.emplace_back(CUlaunchAttribute{.id = id});
      std::memcpy(&attribute.value, saved.value.data(), sizeof attribute.value);
    }
  }
  const CUlaunchConfig config{.gridDimX = manifest_.grid[0],
                              .gridDimY = manifest_.grid[1],
                              .gridDimZ = manifest_.grid[2],
                              .blockDimX = manifest_.block[0],
                              .blockDimY = manifest_.block[1],
                              .blockDimZ = manifest_.block[2],
                              .sharedMemBytes = manifest_.shared_bytes,
                              .hStream = work_,
                              .attrs = attributes.data(),
                              .numAttrs = static_cast<unsigned>(attributes.size())};
  std::string arguments = manifest_.arguments;
  size_t size = arguments.size();
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(),
                                CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  void** const no_pointers = nullptr;
  absl::Status status = FinishWrites();
  status.Update(Call("cuEventRecord", start_, work_));
  status.Update(Call("cuLaunchKernelEx", &config, function_, no_pointers,
                     size == 0 ? nullptr : extra.data()));
  status.Update(Call("cuEventRecord", end_, work_));
  return status;
}

absl::StatusOr<bool> ReplayGpu::Await(Time timeout, std::optional<Time> patience) const {
  using Clock = std::chrono::steady_clock;
  if (const absl::Status status = FinishWrites(); !status.ok())
    return absl::AbortedError(status.message());
  if (patience) timeout = std::min(timeout, kMostStretch * std::min(*patience, timeout));
  Clock::time_point last_pulse = Clock::now();
  const Clock::time_point deadline = last_pulse + std::chrono::nanoseconds(timeout);
  for (Clock::duration had_gpu{};; platform::Pause(std::chrono::microseconds(50))) {
    const CUresult result = Try("cuEventQuery", end_);
    if (result == CUDA_SUCCESS) return true;
    if (result != CUDA_ERROR_NOT_READY)
      return absl::AbortedError(StatusOf("the kernel", result).message());
    const Clock::time_point now = Clock::now();
    if (now > deadline) return false;
    if (!patience || Try("cuEventQuery", pulse_) != CUDA_SUCCESS) continue;
    had_gpu += std::min<Clock::duration>(now - std::exchange(last_pulse, now), kLongestRoundTrip);
    if (had_gpu > std::chrono::nanoseconds(*patience)) return false;
    Try("cuEventRecord", pulse_, pulses_);
  }
}

Time ReplayGpu::Duration() const {
  float milliseconds = 0;
  Try("cuEventElapsedTime", &milliseconds, start_, end_);
  return static_cast<Time>(double{milliseconds} * kMillisecond);
}

void ReplayGpu::SetProfiling(bool on) const { Try(on ? "cuProfilerStart" : "cuProfilerStop"); }

}  // namespace replaycheck::tools
