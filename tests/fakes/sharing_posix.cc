// The fake driver's memory of several processes. A handle names a file of one page.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fakes/traced.h"

namespace {

constexpr size_t kPage = 4096;

CUdeviceptr MapFile(const char* name, CUdeviceptr at) {
  const int file = open(name, O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, kPage) != 0) std::abort();
  void* mapped = mmap(reinterpret_cast<void*>(at), kPage, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (at != 0 ? MAP_FIXED : 0), file, 0);
  close(file);
  return reinterpret_cast<CUdeviceptr>(mapped);
}

}  // namespace

FAKE_API CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  TRACED(cuIpcGetMemHandle, handle, address);
  return fake::Traced(id, &params, [&] {
    *handle = {"exported"};
    MapFile(handle->reserved, address);
  });
}

FAKE_API CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  TRACED(cuIpcOpenMemHandle_v2, address, handle, flags);
  return fake::Traced(id, &params, [&] { *address = MapFile(handle.reserved, 0); });
}

FAKE_API CUresult cuMemGetAddressRange(CUdeviceptr* /*base*/, size_t* size,
                                       CUdeviceptr /*address*/) {
  *size = kPage;
  return CUDA_ERROR_NOT_SUPPORTED;
}

FAKE_API CUresult cuMulticastCreate(CUmemGenericAllocationHandle* handle,
                                    const CUmulticastObjectProp* properties) {
  TRACED(cuMulticastCreate, handle, properties);
  return fake::Traced(id, &params, [&] { *handle = 1; });
}

FAKE_API CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                           CUmemGenericAllocationHandle handle, unsigned long long flags) {
  TRACED(cuMemMap, address, size, offset, handle, flags);
  // Only a multicast object has a handle.
  return fake::Traced(id, &params, [&] {
    if (handle != 0) MapFile("multicast", address);
  });
}
