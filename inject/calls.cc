#include "inject/calls.h"

#include <algorithm>
#include <array>

#include "inject/handlers.h"

namespace replaycheck::inject {
namespace handlers {
namespace {

// NOLINTBEGIN(modernize-use-designated-initializers): the name, then the entry, then the exit.
constexpr auto kCalls = std::to_array<CallRow>({
    // Launches
    {"cuLaunchKernel", Launch<cuLaunchKernel_params>, EndWork},
    {"cuLaunchCooperativeKernel", Launch<cuLaunchCooperativeKernel_params, kCooperative>, EndWork},
    {"cuLaunchKernelEx", LaunchEx, EndWork},
    {"cuGraphLaunch", LaunchGraph, EndWork},
    {"cuLaunch", ObsoleteLaunch},
    {"cuLaunchGrid", ObsoleteLaunch},
    {"cuLaunchGridAsync", ObsoleteLaunch},
    {"cuLaunchCooperativeKernelMultiDevice", ObsoleteLaunch},
    // Copies and memsets
    {"cuMemcpyAsync", Copy<cuMemcpyAsync_params>, EndWork},
    {"cuMemcpyHtoDAsync_v2", Copy<cuMemcpyHtoDAsync_v2_params>, EndWork},
    {"cuMemcpyDtoHAsync_v2", Copy<cuMemcpyDtoHAsync_v2_params>, EndWork},
    {"cuMemcpyDtoDAsync_v2", Copy<cuMemcpyDtoDAsync_v2_params>, EndWork},
    {"cuMemcpyHtoAAsync_v2", Copy<cuMemcpyHtoAAsync_v2_params>, EndWork},
    {"cuMemcpyAtoHAsync_v2", Copy<cuMemcpyAtoHAsync_v2_params>, EndWork},
    {"cuMemcpyPeerAsync", Copy<cuMemcpyPeerAsync_params>, EndWork},
    {"cuMemcpy2DAsync_v2", Copy<cuMemcpy2DAsync_v2_params>, EndWork},
    {"cuMemcpy3DAsync_v2", Copy<cuMemcpy3DAsync_v2_params>, EndWork},
    {"cuMemcpy3DPeerAsync", Copy<cuMemcpy3DPeerAsync_params>, EndWork},
    {"cuMemcpyBatchAsync", Copy<cuMemcpyBatchAsync_params>, EndWork},
    {"cuMemcpyBatchAsync_v2", Copy<cuMemcpyBatchAsync_v2_params>, EndWork},
    {"cuMemcpy3DBatchAsync", Copy<cuMemcpy3DBatchAsync_params>, EndWork},
    {"cuMemcpy3DBatchAsync_v2", Copy<cuMemcpy3DBatchAsync_v2_params>, EndWork},
    {"cuMemcpyDtoD_v2", Copy<cuMemcpyDtoD_v2_params>, EndWork},
    {"cuMemcpyDtoA_v2", Copy<cuMemcpyDtoA_v2_params>, EndWork},
    {"cuMemcpyAtoD_v2", Copy<cuMemcpyAtoD_v2_params>, EndWork},
    {"cuMemcpyAtoA_v2", Copy<cuMemcpyAtoA_v2_params>, EndWork},
    {"cuMemcpyPeer", Copy<cuMemcpyPeer_params>, EndWork},
    {"cuMemcpy3DPeer", Copy<cuMemcpy3DPeer_params>, EndWork},
    {"cuMemcpy", BlockingCopy<cuMemcpy_params>, EndBlockingCopy},
    {"cuMemcpyHtoD_v2", BlockingCopy<cuMemcpyHtoD_v2_params>, EndBlockingCopy},
    {"cuMemcpyDtoH_v2", BlockingCopy<cuMemcpyDtoH_v2_params>, EndBlockingCopy},
    {"cuMemcpyHtoA_v2", BlockingCopy<cuMemcpyHtoA_v2_params>, EndBlockingCopy},
    {"cuMemcpyAtoH_v2", BlockingCopy<cuMemcpyAtoH_v2_params>, EndBlockingCopy},
    {"cuMemcpy2D_v2", BlockingCopy<cuMemcpy2D_v2_params>, EndBlockingCopy},
    {"cuMemcpy2DUnaligned_v2", BlockingCopy<cuMemcpy2DUnaligned_v2_params>, EndBlockingCopy},
    {"cuMemcpy3D_v2", BlockingCopy<cuMemcpy3D_v2_params>, EndBlockingCopy},
    {"cuMemsetD8_v2", Memset<cuMemsetD8_v2_params, 1>, EndWork},
    {"cuMemsetD8Async", Memset<cuMemsetD8Async_params, 1>, EndWork},
    {"cuMemsetD16_v2", Memset<cuMemsetD16_v2_params, 2>, EndWork},
    {"cuMemsetD16Async", Memset<cuMemsetD16Async_params, 2>, EndWork},
    {"cuMemsetD32_v2", Memset<cuMemsetD32_v2_params, 4>, EndWork},
    {"cuMemsetD32Async", Memset<cuMemsetD32Async_params, 4>, EndWork},
    {"cuMemsetD2D8_v2", Memset<cuMemsetD2D8_v2_params, 1>, EndWork},
    {"cuMemsetD2D8Async", Memset<cuMemsetD2D8Async_params, 1>, EndWork},
    {"cuMemsetD2D16_v2", Memset<cuMemsetD2D16_v2_params, 2>, EndWork},
    {"cuMemsetD2D16Async", Memset<cuMemsetD2D16Async_params, 2>, EndWork},
    {"cuMemsetD2D32_v2", Memset<cuMemsetD2D32_v2_params, 4>, EndWork},
    {"cuMemsetD2D32Async", Memset<cuMemsetD2D32Async_params, 4>, EndWork},
    // Gates, and other work in streams
    {"cuStreamWaitValue32", WaitValue<cuStreamWaitValue32_v2_params>, EndWork},
    {"cuStreamWriteValue32", WriteValue<cuStreamWriteValue32_v2_params>, EndWork},
    {"cuStreamWaitValue32_v2", WaitValue<cuStreamWaitValue32_v2_params>, EndWork},
    {"cuStreamWriteValue32_v2", WriteValue<cuStreamWriteValue32_v2_params>, EndWork},
    {"cuStreamWaitValue64", WaitValue<cuStreamWaitValue64_v2_params>, EndWork},
    {"cuStreamWriteValue64", WriteValue<cuStreamWriteValue64_v2_params>, EndWork},
    {"cuStreamWaitValue64_v2", WaitValue<cuStreamWaitValue64_v2_params>, EndWork},
    {"cuStreamWriteValue64_v2", WriteValue<cuStreamWriteValue64_v2_params>, EndWork},
    {"cuStreamBatchMemOp", BatchOperations, EndWork},
    {"cuStreamBatchMemOp_v2", BatchOperations, EndWork},
    {"cuLaunchHostFunc", HostFunction<cuLaunchHostFunc_params, &cuLaunchHostFunc_params::fn>, EndWork},
    {"cuStreamAddCallback", HostFunction<cuStreamAddCallback_params, &cuStreamAddCallback_params::callback>, EndWork},
    {"cuWaitExternalSemaphoresAsync", Plain<cuWaitExternalSemaphoresAsync_params, WorkKind::kSemaphoreWait>, EndWork},
    {"cuSignalExternalSemaphoresAsync", Plain<cuSignalExternalSemaphoresAsync_params, WorkKind::kSemaphoreSignal>, EndWork},
    {"cuMemPrefetchAsync", Plain<cuMemPrefetchAsync_params>, EndWork},
    {"cuMemPrefetchAsync_v2", Plain<cuMemPrefetchAsync_v2_params>, EndWork},
    {"cuProfilerStart", Marker<WorkKind::kProfilerStart>},
    {"cuProfilerStop", Marker<WorkKind::kProfilerStop>},
    // Streams, events and syncs
    {"cuStreamCreate", nullptr, StreamCreated<cuStreamCreate_params, &cuStreamCreate_params::Flags>},
    {"cuStreamCreateWithPriority", nullptr, StreamCreated<cuStreamCreateWithPriority_params, &cuStreamCreateWithPriority_params::flags>},
    {"cuGreenCtxStreamCreate", nullptr, StreamCreated<cuGreenCtxStreamCreate_params, &cuGreenCtxStreamCreate_params::flags>},
    {"cuStreamDestroy", StreamDestroying},
    {"cuStreamDestroy_v2", StreamDestroying},
    {"cuStreamBeginCapture", CaptureStarting<cuStreamEndCapture_params>, RecheckCapture<cuStreamEndCapture_params>},
    {"cuStreamBeginCapture_v2", CaptureStarting<cuStreamEndCapture_params>, RecheckCapture<cuStreamEndCapture_params>},
    {"cuStreamBeginCaptureToGraph", CaptureStarting<cuStreamEndCapture_params>, RecheckCapture<cuStreamEndCapture_params>},
    {"cuStreamEndCapture", nullptr, RecheckCapture<cuStreamEndCapture_params>},
    {"cuEventRecord", UseEvent<cuEventRecord_params, EventRecorded>},
    {"cuEventRecordWithFlags", UseEvent<cuEventRecordWithFlags_params, EventRecorded>},
    {"cuCtxRecordEvent", UseEvent<cuCtxRecordEvent_params, EventRecorded>},
    {"cuStreamWaitEvent", UseEvent<cuStreamWaitEvent_params, EventAwaited>},
    {"cuCtxWaitEvent", UseEvent<cuCtxWaitEvent_params, EventAwaited>},
    {"cuEventDestroy_v2", EventDestroying},
    {"cuCtxSynchronize", BeginSync<void>, EndSync},
    {"cuCtxSynchronize_v2", BeginSync<cuCtxSynchronize_v2_params>, EndSync},
    {"cuStreamSynchronize", BeginSync<cuStreamSynchronize_params>, EndSync},
    {"cuEventSynchronize", BeginSync<cuEventSynchronize_params>, EndSync},
    {"cuStreamQuery", nullptr, Queried<cuStreamQuery_params>},
    {"cuEventQuery", nullptr, Queried<cuEventQuery_params>},
    // Memory
    {"cuMemAlloc_v2", nullptr, Allocating<cuMemAlloc_v2_params, &cuMemAlloc_v2_params::dptr, MemoryKind::kDevice>},
    {"cuMemAllocPitch_v2", nullptr, Allocating<cuMemAllocPitch_v2_params, &cuMemAllocPitch_v2_params::dptr, MemoryKind::kDevice>},
    {"cuMemAllocHost_v2", nullptr, Allocating<cuMemAllocHost_v2_params, &cuMemAllocHost_v2_params::pp, MemoryKind::kPinned>},
    {"cuMemHostAlloc", nullptr, Allocating<cuMemHostAlloc_params, &cuMemHostAlloc_params::pp, MemoryKind::kPinned>},
    {"cuMemAllocManaged", nullptr, Allocating<cuMemAllocManaged_params, &cuMemAllocManaged_params::dptr, MemoryKind::kManaged>},
    {"cuMemAllocAsync", nullptr, Allocating<cuMemAllocAsync_params, &cuMemAllocAsync_params::dptr, MemoryKind::kPool>},
    {"cuMemAllocFromPoolAsync", nullptr, Allocating<cuMemAllocFromPoolAsync_params, &cuMemAllocFromPoolAsync_params::dptr, MemoryKind::kPool>},
    {"cuMemPoolImportPointer", nullptr, Allocating<cuMemPoolImportPointer_params, &cuMemPoolImportPointer_params::ptr_out, MemoryKind::kIpc>},
    {"cuIpcOpenMemHandle_v2", nullptr, Allocating<cuIpcOpenMemHandle_v2_params, &cuIpcOpenMemHandle_v2_params::pdptr, MemoryKind::kIpc>},
    {"cuMemHostRegister_v2", nullptr, Registered},
    {"cuMemCreate", nullptr, HandleCreated},
    {"cuMemImportFromShareableHandle", nullptr, HandleImported},
    {"cuMemMap", nullptr, Mapped},
    {"cuMemUnmap", Unmapping},
    {"cuMemFree_v2", Freeing<cuMemFree_v2_params, &cuMemFree_v2_params::dptr>},
    {"cuMemFreeAsync", Freeing<cuMemFreeAsync_params, &cuMemFreeAsync_params::dptr>},
    {"cuMemFreeHost", Freeing<cuMemFreeHost_params, &cuMemFreeHost_params::p>},
    {"cuMemHostUnregister", Freeing<cuMemHostUnregister_params, &cuMemHostUnregister_params::p>},
    {"cuIpcCloseMemHandle", Freeing<cuIpcCloseMemHandle_params, &cuIpcCloseMemHandle_params::dptr>},
    // Modules and contexts
    {"cuModuleLoad", Loading, Loaded<cuModuleLoad_params>},
    {"cuModuleLoadData", Loading, Loaded<cuModuleLoadData_params>},
    {"cuModuleLoadDataEx", Loading, Loaded<cuModuleLoadDataEx_params>},
    {"cuModuleLoadFatBinary", Loading, Loaded<cuModuleLoadFatBinary_params>},
    {"cuModuleGetFunction", Loading, Loaded<cuModuleGetFunction_params>},
    {"cuLibraryGetModule", Loading, Loaded<cuLibraryGetModule_params>},
    {"cuKernelGetFunction", Loading, Loaded<cuKernelGetFunction_params>},
    {"cuModuleUnload", AwaitHold},
    {"cuLibraryUnload", AwaitHold},
    {"cuLibraryGetGlobal", AwaitHold},
    {"cuCtxDestroy_v2", AwaitHold},
    {"cuDevicePrimaryCtxRelease", AwaitHold},
    {"cuDevicePrimaryCtxRelease_v2", AwaitHold},
    {"cuDevicePrimaryCtxReset", AwaitHold},
    {"cuDevicePrimaryCtxReset_v2", AwaitHold},
    {"cuDevicePrimaryCtxRetain", ContextCreating, ContextCreated},
    {"cuCtxCreate_v2", ContextCreating, ContextCreated},
    {"cuCtxCreate_v3", ContextCreating, ContextCreated},
    {"cuCtxCreate_v4", ContextCreating, ContextCreated},
    // Graphs
    {"cuGraphInstantiate", nullptr, Instantiated},
    {"cuGraphInstantiate_v2", nullptr, Instantiated},
    {"cuGraphInstantiateWithFlags", nullptr, Instantiated},
    {"cuGraphInstantiateWithParams", nullptr, Instantiated},
    {"cuGraphExecUpdate", nullptr, GraphUpdated},
    {"cuGraphExecUpdate_v2", nullptr, GraphUpdated},
    {"cuGraphExecKernelNodeSetParams_v2", nullptr, KernelNodeSet},
    {"cuGraphExecMemcpyNodeSetParams", nullptr, TransferNodeSet<cuGraphExecMemcpyNodeSetParams_params>},
    {"cuGraphExecMemsetNodeSetParams", nullptr, TransferNodeSet<cuGraphExecMemsetNodeSetParams_params>},
    {"cuGraphExecBatchMemOpNodeSetParams", nullptr, TransferNodeSet<cuGraphExecBatchMemOpNodeSetParams_params>},
    {"cuGraphExecKernelNodeSetParams", nullptr, GraphChangedUnseen},
    {"cuGraphExecNodeSetParams", nullptr, GraphChangedUnseen},
    {"cuGraphExecChildGraphNodeSetParams", nullptr, GraphChangedUnseen},
    {"cuGraphNodeSetEnabled", nullptr, GraphChangedUnseen},
    {"cuGraphExecDestroy", GraphDestroying},
});
// NOLINTEND(modernize-use-designated-initializers)

}  // namespace
}  // namespace handlers

CallMatch FindCall(std::string_view name) {
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (per_thread) name.remove_suffix(5);
  const auto* row = std::ranges::find(handlers::kCalls, name, &CallRow::name);
  return {.row = row == handlers::kCalls.end() ? nullptr : row, .per_thread = per_thread};
}

}  // namespace replaycheck::inject
