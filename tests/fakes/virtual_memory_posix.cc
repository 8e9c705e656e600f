// The fake driver's memory at an address that the caller chooses.
#include <sys/mman.h>

#include "tests/fakes/traced.h"

FAKE_API CUresult cuMemAddressReserve(CUdeviceptr* granted, size_t size, size_t /*alignment*/,
                                      CUdeviceptr wanted, unsigned long long /*flags*/) {
  void* hint =
      std::getenv("FAKE_ADDRESSES_TAKEN") == nullptr ? reinterpret_cast<void*>(wanted) : nullptr;
  void* address = mmap(hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *granted = reinterpret_cast<CUdeviceptr>(address);
  return address == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

FAKE_API CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  munmap(reinterpret_cast<void*>(address), size);
  return CUDA_SUCCESS;
}

FAKE_API CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t /*size*/,
                              const CUmemAllocationProp* /*place*/, unsigned long long /*flags*/) {
  *handle = 0;
  return static_cast<CUresult>(fake::Setting("FAKE_CREATE_ERROR", 0));
}

FAKE_API CUresult cuMemSetAccess(CUdeviceptr address, size_t size,
                                 const CUmemAccessDesc* /*access*/, size_t /*count*/) {
  return mprotect(reinterpret_cast<void*>(address), size, PROT_READ | PROT_WRITE) == 0
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

FAKE_API CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size,
                                    CUstream stream) {
  // Pageable memory has been read when this returns.
  cuMemcpyAsync(to, reinterpret_cast<CUdeviceptr>(from), size, stream);
  return cuStreamSynchronize(stream);
}
