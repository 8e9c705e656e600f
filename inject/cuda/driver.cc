#include "inject/cuda/driver.h"

#include "absl/strings/str_cat.h"
#include "common/platform/names.h"

namespace replaycheck::inject {

absl::StatusOr<Driver> Driver::Load() {
  const absl::StatusOr<platform::Library> library =
      platform::Library::Load(platform::kDriverLibrary);
  if (!library.ok()) {
    return absl::NotFoundError(
        absl::StrCat("cannot load the CUDA driver: ", library.status().message()));
  }
  Driver driver{.library = *library};
  const char* missing = nullptr;
  const auto need = [&](const char* name, auto& function) {
    if (!library->Find(name, function)) missing = name;
  };
  need("cuDriverGetVersion", driver.driver_get_version);
  need("cuCtxGetDevice", driver.ctx_get_device);
  need("cuCtxGetCurrent", driver.ctx_get_current);
  need("cuCtxSetCurrent", driver.ctx_set_current);
  need("cuDevicePrimaryCtxGetState", driver.primary_ctx_get_state);
  need("cuProfilerStart", driver.profiler_start);
  need("cuProfilerStop", driver.profiler_stop);
  need("cuDeviceGetCount", driver.device_get_count);
  need("cuDeviceGetPCIBusId", driver.device_get_pci_bus_id);
  need("cuDeviceGetName", driver.device_get_name);
  need("cuDeviceGetAttribute", driver.device_get_attribute);
  need("cuDeviceTotalMem_v2", driver.device_total_mem);
  need("cuFuncGetModule", driver.func_get_module);
  need("cuKernelGetFunction", driver.kernel_get_function);
  need("cuModuleGetGlobal_v2", driver.module_get_global);
  need("cuPointerGetAttribute", driver.pointer_get_attribute);
  need("cuMemGetAddressRange_v2", driver.mem_get_address_range);
  need("cuMemHostAlloc", driver.mem_host_alloc);
  need("cuMemHostRegister_v2", driver.mem_host_register);
  need("cuMemHostGetDevicePointer_v2", driver.mem_host_get_device_pointer);
  need("cuMemcpyDtoHAsync_v2", driver.memcpy_to_host_async);
  need("cuStreamCreate", driver.stream_create);
  need("cuStreamGetId", driver.stream_get_id);
  need("cuStreamQuery", driver.stream_query);
  need("cuStreamWriteValue32_v2", driver.stream_write_value);
  need("cuStreamWaitValue32_v2", driver.stream_wait_value);
  need("cuStreamIsCapturing", driver.stream_is_capturing);
  need("cuStreamGetCaptureInfo_v2", driver.stream_get_capture_info);
  need("cuThreadExchangeStreamCaptureMode", driver.exchange_capture_mode);
  need("cuEventCreate", driver.event_create);
  need("cuEventRecord", driver.event_record);
  need("cuEventQuery", driver.event_query);
  need("cuEventElapsedTime", driver.event_elapsed_time);
  need("cuLaunchHostFunc", driver.launch_host_func);
  need("cuGraphGetNodes", driver.graph_get_nodes);
  need("cuGraphGetEdges", driver.graph_get_edges);
  need("cuGraphNodeGetType", driver.node_get_type);
  need("cuGraphKernelNodeGetParams_v2", driver.kernel_node_get_params);
  need("cuGraphKernelNodeGetAttribute", driver.kernel_node_get_attribute);
  need("cuGraphEventRecordNodeGetEvent", driver.record_node_get_event);
  need("cuGraphEventWaitNodeGetEvent", driver.wait_node_get_event);
  need("cuGraphMemcpyNodeGetParams", driver.memcpy_node_get_params);
  need("cuGraphMemsetNodeGetParams", driver.memset_node_get_params);
  need("cuGraphBatchMemOpNodeGetParams", driver.mem_op_node_get_params);
  need("cuGraphMemAllocNodeGetParams", driver.alloc_node_get_params);
  need("cuGraphChildGraphNodeGetGraph", driver.child_node_get_graph);
  need("cuGraphAddHostNode", driver.graph_add_host_node);
  need("cuGraphAddEventRecordNode", driver.graph_add_record_node);
  need("cuGraphAddDependencies", driver.graph_add_edges);
  need("cuGraphDestroyNode", driver.graph_destroy_node);
  library->Find("cuFuncGetName", driver.func_get_name);
  library->Find("cuFuncGetParamInfo", driver.func_get_param_info);
  library->Find("cuGraphGetEdges_v2", driver.graph_get_edges_with_data);
  if (missing == nullptr) return driver;
  return absl::FailedPreconditionError(absl::StrCat(
      "the CUDA driver lacks ", missing, "; replaycheck needs a driver for CUDA 12.0 or later"));
}

int Driver::ArchitectureOf(CUdevice device) const {
  int major = 0;
  int minor = 0;
  device_get_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  device_get_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return (major * 10) + minor;
}

}  // namespace replaycheck::inject
