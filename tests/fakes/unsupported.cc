// The driver calls that the library looks up and that no fake program needs. Without CUDA's
// headers, they can all have one form.
#define UNSUPPORTED(name) \
  extern "C" int name() { return 801; }

UNSUPPORTED(cuCtxGetDevice)
UNSUPPORTED(cuDeviceGetAttribute)
UNSUPPORTED(cuDeviceGetName)
UNSUPPORTED(cuGraphBatchMemOpNodeGetParams)
UNSUPPORTED(cuGraphChildGraphNodeGetGraph)
UNSUPPORTED(cuGraphMemAllocNodeGetParams)
UNSUPPORTED(cuGraphMemcpyNodeGetParams)
UNSUPPORTED(cuGraphMemsetNodeGetParams)
UNSUPPORTED(cuKernelGetFunction)
UNSUPPORTED(cuMemGetAddressRange_v2)
UNSUPPORTED(cuModuleGetGlobal_v2)
UNSUPPORTED(cuPointerGetAttribute)
UNSUPPORTED(cuStreamGetCaptureInfo_v2)
