// Handlers for the calls that put work into a stream.
#pragma once

#include <span>

#include "inject/calls/handlers/common.h"
#include "inject/cuda/transfers.h"

namespace replaycheck::inject::handlers {

// Launches

template <class P, WorkFlags kFlags = 0>
[[gnu::hot]] void Launch(Recorder& recorder, const Call& call) {
  const P& p = call.As<P>();
  KernelLaunch launch{.function = p.f,
                      .stream = p.hStream,
                      .grid = {p.gridDimX, p.gridDimY, p.gridDimZ},
                      .block = {p.blockDimX, p.blockDimY, p.blockDimZ},
                      .shared_bytes = p.sharedMemBytes,
                      .arguments = p.kernelParams,
                      .flags = kFlags};
  if constexpr (requires { p.extra; }) launch.extra = p.extra;
  recorder.work().BeginKernel(call, launch);
}

inline std::span<const CUlaunchAttribute> AttributesOf(const CUlaunchConfig& config) {
  return {config.attrs, config.attrs == nullptr ? 0 : config.numAttrs};
}

// CUDA has no attribute 15.
inline bool IsKnownAttribute(int id) {
  return id <= CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ||
         id == CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING ||
         id == newer::kPortableClusterSizeAttribute || id == newer::kSharedMemoryModeAttribute;
}

[[gnu::hot]] inline void LaunchEx(Recorder& recorder, const Call& call) {
  const auto& p = call.As<cuLaunchKernelEx_params>();
  if (p.config == nullptr) return;
  const CUlaunchConfig& config = *p.config;
  WorkFlags flags = 0;
  for (const CUlaunchAttribute& attribute : AttributesOf(config)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative != 0)
      flags |= kCooperative;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
        attribute.value.programmaticStreamSerializationAllowed != 0) {
      flags |= kOverlapsPrevious;
    }
    if (!IsKnownAttribute(attribute.id))
      recorder.unknowns().Note(UnknownKind::kLaunchAttribute, std::to_string(attribute.id));
  }
  recorder.work().BeginKernel(call,
                              {.function = p.f,
                               .stream = config.hStream,
                               .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                               .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                               .shared_bytes = config.sharedMemBytes,
                               .arguments = p.kernelParams,
                               .extra = p.extra,
                               .flags = flags,
                               .attributes = AttributesOf(config)});
}

// Two attributes record an event that is reached while the kernel still runs.
[[gnu::hot]] inline void EndLaunchEx(Recorder& recorder, const Call& call) {
  recorder.work().End(call);
  if (!call.ok()) return;
  const CUlaunchConfig& config = *call.As<cuLaunchKernelEx_params>().config;
  for (const CUlaunchAttribute& attribute : AttributesOf(config)) {
    CUevent event = nullptr;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
      event = attribute.value.programmaticEvent.event;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
      event = attribute.value.launchCompletionEvent.event;
    if (event != nullptr) recorder.events().RecordedByLaunch(call, event, config.hStream);
  }
}

// Transfers

// A braced initialiser would also clear the room for all its accesses.
inline WorkIssued WorkOf(WorkKind kind) {
  WorkIssued work;
  work.action.kind = kind;
  return work;
}

template <class P>
WorkIssued CopyIn(const P& p) {
  WorkIssued work = WorkOf(WorkKind::kCopy);
  Action& action = work.action;
  if constexpr (requires { p.pCopy; }) {
    if (p.pCopy != nullptr) action = PitchedCopy(*p.pCopy);
  } else if constexpr (requires { p.dsts; }) {
    const bool has_lists = p.dsts != nullptr && p.srcs != nullptr && p.sizes != nullptr;
    for (size_t i = 0; has_lists && i < p.count; ++i) {
      AddAccess(action, p.dsts[i], p.sizes[i], kWrites);
      AddAccess(action, p.srcs[i], p.sizes[i], kReads);
    }
  } else if constexpr (requires { p.opList; }) {
    for (size_t i = 0; p.opList != nullptr && i < p.numOps; ++i)
      AddBatchedCopy(action, p.opList[i]);
  } else if constexpr (requires { p.op; }) {
    if (p.op != nullptr) AddBatchedCopy(action, *p.op);
  } else if constexpr (requires { p.paramsArray; }) {
    for (const CUmemDecompressParams& one :
         std::span(p.paramsArray, p.paramsArray == nullptr ? 0 : p.count)) {
      AddAccess(action, AddressOf(one.dst), one.dstNumBytes, kWrites);
      AddAccess(action, AddressOf(one.src), one.srcNumBytes, kReads);
    }
  } else {
    if constexpr (requires { p.dst; }) AddAccess(action, p.dst, p.ByteCount, kWrites);
    if constexpr (requires { p.dstDevice; }) AddAccess(action, p.dstDevice, p.ByteCount, kWrites);
    if constexpr (requires { p.dstHost; })
      AddAccess(action, AddressOf(p.dstHost), p.ByteCount, kWrites);
    if constexpr (requires { p.src; }) AddAccess(action, p.src, p.ByteCount, kReads);
    if constexpr (requires { p.srcDevice; }) AddAccess(action, p.srcDevice, p.ByteCount, kReads);
    if constexpr (requires { p.srcHost; })
      AddAccess(action, AddressOf(p.srcHost), p.ByteCount, kReads);
  }
  return work;
}

template <class P>
[[gnu::hot]] void Copy(Recorder& recorder, const Call& call) {
  WorkIssued work = CopyIn(call.As<P>());
  recorder.work().BeginTransfer(call, StreamIn(call.As<P>()), work);
}

// A copy with no stream waits for its stream, unless it stays on the device.
template <class P>
void BlockingCopy(Recorder& recorder, const Call& call) {
  WorkIssued work = CopyIn(call.As<P>());
  recorder.work().BeginTransfer(call, nullptr, work);
  if (!recorder.memory().StaysOnDevice(work.action)) recorder.syncs().BeginForStream(call, nullptr);
}

inline void EndBlockingCopy(Recorder& recorder, const Call& call) {
  recorder.work().End(call);
  recorder.syncs().End(call.result);
}

template <class P, uint64_t kElement>
[[gnu::hot]] void Memset(Recorder& recorder, const Call& call) {
  const P& p = call.As<P>();
  WorkIssued work = WorkOf(WorkKind::kMemset);
  if constexpr (requires { p.N; }) {
    AddAccess(work.action, p.dstDevice, p.N * kElement, kWrites);
  } else {
    AddRows(work.action, p.dstDevice, p.Width * kElement, p.dstPitch, p.Height, kWrites);
  }
  recorder.work().BeginTransfer(call, StreamIn(p), work);
}

// Gates, and other work that takes a place in a stream

template <class P>
void WaitValue(Recorder& recorder, const Call& call) {
  const P& p = call.As<P>();
  StreamMemOps wait;
  AddWaitValue(wait, p.addr, sizeof p.value == sizeof(uint64_t), p.value, p.flags);
  recorder.work().Begin(call, p.stream, wait.action, p.addr, wait.conditions);
}

template <class P>
void WriteValue(Recorder& recorder, const Call& call) {
  const P& p = call.As<P>();
  Action action{.kind = WorkKind::kWriteValue};
  AddAccess(action, p.addr, sizeof p.value, kWrites | kStrong);
  recorder.work().Begin(call, p.stream, action);
}

inline void BatchOperations(Recorder& recorder, const Call& call) {
  const auto& p = call.As<cuStreamBatchMemOp_v2_params>();
  auto [action, conditions] = ReadStreamMemOps(p.paramArray, p.count, recorder.unknowns());
  recorder.work().Begin(call, p.stream, action,
                        action.accesses.empty() ? 0 : action.accesses[0].address, conditions);
}

template <class P, auto kFunction>
void HostFunction(Recorder& recorder, const Call& call) {
  const P& p = call.As<P>();
  recorder.work().Begin(call, p.hStream, {.kind = WorkKind::kHostFunction},
                        AddressOf(p.*kFunction));
}

template <class P, WorkKind kKind = WorkKind::kOther>
void Plain(Recorder& recorder, const Call& call) {
  recorder.work().Begin(call, StreamIn(call.As<P>()), {.kind = kKind});
}

template <WorkKind kKind>
void Marker(Recorder& recorder, const Call& call) {
  recorder.ranges().Marker(call, kKind);
}

}  // namespace replaycheck::inject::handlers
