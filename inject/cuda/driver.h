// The driver calls that the library makes itself. They are found at run time, so that the library
// can be loaded into a process, or on a machine, that has no driver.
#pragma once

#include <cuda.h>

#include <optional>

#include "absl/status/statusor.h"
#include "common/platform/library.h"

namespace replaycheck::inject {

struct Driver {
  static absl::StatusOr<Driver> Load();

  bool Exports(const char* call) const { return library->Symbol(call) != nullptr; }

  // Such as 90; zero if the driver does not tell.
  int ArchitectureOf(CUdevice device) const;

  std::optional<platform::Library> library;
  CUresult (*driver_get_version)(int*) = nullptr;
  CUresult (*ctx_get_device)(CUdevice*) = nullptr;
  CUresult (*ctx_get_current)(CUcontext*) = nullptr;
  CUresult (*ctx_set_current)(CUcontext) = nullptr;
  CUresult (*primary_ctx_get_state)(CUdevice, unsigned*, int*) = nullptr;
  CUresult (*profiler_start)() = nullptr;
  CUresult (*profiler_stop)() = nullptr;
  CUresult (*device_get_count)(int*) = nullptr;
  CUresult (*device_get_pci_bus_id)(char*, int, CUdevice) = nullptr;
  CUresult (*device_get_name)(char*, int, CUdevice) = nullptr;
  CUresult (*device_get_attribute)(int*, CUdevice_attribute, CUdevice) = nullptr;
  CUresult (*device_total_mem)(size_t*, CUdevice) = nullptr;
  CUresult (*func_get_module)(CUmodule*, CUfunction) = nullptr;
  CUresult (*kernel_get_function)(CUfunction*, CUkernel) = nullptr;
  CUresult (*module_get_global)(CUdeviceptr*, size_t*, CUmodule, const char*) = nullptr;
  CUresult (*pointer_get_attribute)(void*, CUpointer_attribute, CUdeviceptr) = nullptr;
  CUresult (*mem_get_address_range)(CUdeviceptr*, size_t*, CUdeviceptr) = nullptr;
  CUresult (*mem_host_alloc)(void**, size_t, unsigned) = nullptr;
  CUresult (*mem_host_register)(void*, size_t, unsigned) = nullptr;
  CUresult (*mem_host_get_device_pointer)(CUdeviceptr*, void*, unsigned) = nullptr;
  CUresult (*memcpy_to_host_async)(void*, CUdeviceptr, size_t, CUstream) = nullptr;
  CUresult (*stream_create)(CUstream*, unsigned) = nullptr;
  CUresult (*stream_get_id)(CUstream, unsigned long long*) = nullptr;
  CUresult (*stream_query)(CUstream) = nullptr;
  CUresult (*stream_write_value)(CUstream, CUdeviceptr, cuuint32_t, unsigned) = nullptr;
  CUresult (*stream_wait_value)(CUstream, CUdeviceptr, cuuint32_t, unsigned) = nullptr;
  CUresult (*stream_is_capturing)(CUstream, CUstreamCaptureStatus*) = nullptr;
  CUresult (*stream_get_capture_info)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                      const CUgraphNode**, size_t*) = nullptr;
  CUresult (*exchange_capture_mode)(CUstreamCaptureMode*) = nullptr;
  CUresult (*event_create)(CUevent*, unsigned) = nullptr;
  CUresult (*event_record)(CUevent, CUstream) = nullptr;
  CUresult (*event_query)(CUevent) = nullptr;
  CUresult (*event_elapsed_time)(float*, CUevent, CUevent) = nullptr;
  CUresult (*launch_host_func)(CUstream, CUhostFn, void*) = nullptr;
  CUresult (*graph_get_nodes)(CUgraph, CUgraphNode*, size_t*) = nullptr;
  CUresult (*graph_get_edges)(CUgraph, CUgraphNode*, CUgraphNode*, size_t*) = nullptr;
  CUresult (*node_get_type)(CUgraphNode, CUgraphNodeType*) = nullptr;
  CUresult (*kernel_node_get_params)(CUgraphNode, CUDA_KERNEL_NODE_PARAMS*) = nullptr;
  CUresult (*kernel_node_get_attribute)(CUgraphNode, CUkernelNodeAttrID,
                                        CUkernelNodeAttrValue*) = nullptr;
  CUresult (*record_node_get_event)(CUgraphNode, CUevent*) = nullptr;
  CUresult (*wait_node_get_event)(CUgraphNode, CUevent*) = nullptr;
  CUresult (*memcpy_node_get_params)(CUgraphNode, CUDA_MEMCPY3D*) = nullptr;
  CUresult (*memset_node_get_params)(CUgraphNode, CUDA_MEMSET_NODE_PARAMS*) = nullptr;
  CUresult (*mem_op_node_get_params)(CUgraphNode, CUDA_BATCH_MEM_OP_NODE_PARAMS*) = nullptr;
  CUresult (*alloc_node_get_params)(CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS*) = nullptr;
  CUresult (*child_node_get_graph)(CUgraphNode, CUgraph*) = nullptr;
  CUresult (*graph_add_host_node)(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                  const CUDA_HOST_NODE_PARAMS*) = nullptr;
  CUresult (*graph_add_record_node)(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                    CUevent) = nullptr;
  CUresult (*graph_add_edges)(CUgraph, const CUgraphNode*, const CUgraphNode*, size_t) = nullptr;
  CUresult (*graph_destroy_node)(CUgraphNode) = nullptr;

  // Null in drivers before CUDA 12.3 and 12.4.
  CUresult (*func_get_name)(const char**, CUfunction) = nullptr;
  CUresult (*func_get_param_info)(CUfunction, size_t, size_t*, size_t*) = nullptr;
  CUresult (*graph_get_edges_with_data)(CUgraph, CUgraphNode*, CUgraphNode*, CUgraphEdgeData*,
                                        size_t*) = nullptr;
};

}  // namespace replaycheck::inject
