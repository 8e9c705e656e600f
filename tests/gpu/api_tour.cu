// Makes each kind of call that the library records, in ways that are all safe under ncu. It is
// built with per-thread default streams, and starts itself again to have memory to import.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "tests/zoo/parts.cuh"

namespace {

int Import(const char* text) {
  cudaIpcMemHandle_t handle{};
  for (size_t i = 0; i < sizeof handle.reserved; ++i) {
    handle.reserved[i] = static_cast<char>(std::stoi(std::string(text + (2 * i), 2), nullptr, 16));
  }
  void* memory = nullptr;
  CHECK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
  add_one<<<1, 1>>>(static_cast<int*>(memory));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaIpcCloseMemHandle(memory));
  return 0;
}

void Export(const char* program, int* memory) {
  cudaIpcMemHandle_t handle{};
  CHECK(cudaIpcGetMemHandle(&handle, memory));
  std::string text;
  for (const unsigned char byte : handle.reserved)
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  const pid_t child = fork();
  if (child == 0) _exit(execl(program, program, text.c_str(), nullptr));
  int outcome = 1;
  waitpid(child, &outcome, 0);
  CHECK(outcome);
}

void Allocations(cudaStream_t stream) {
  void* memory = nullptr;
  size_t pitch = 0;
  std::vector<int> host(4096);
  CHECK(cudaHostRegister(host.data(), 4096 * sizeof(int), cudaHostRegisterDefault));
  CHECK(cudaMallocPitch(&memory, &pitch, 100, 4));
  CHECK(cudaMemset2DAsync(memory, pitch, 0, 100, 4, stream));
  CHECK(cudaMemcpy2DAsync(host.data(), 100, memory, pitch, 100, 4, cudaMemcpyDefault, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaHostUnregister(host.data()));
  CHECK(cudaFree(memory));
  CHECK(cudaMallocManaged(&memory, 64));
  CHECK(cudaFree(memory));
  CHECK(cudaMallocAsync(&memory, 64, stream));
  CHECK(cudaFreeAsync(memory, stream));

  constexpr size_t kPage = size_t{2} << 20U;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  CHECK(cuMemCreate(&handle, kPage, &properties, 0));
  CHECK(cuMemAddressReserve(&address, kPage, 0, 0, 0));
  CHECK(cuMemMap(address, kPage, 0, handle, 0));
  CHECK(cuMemUnmap(address, kPage));
  CHECK(cuMemRelease(handle));
}

void Launches(cudaStream_t stream, int* data) {
  void* arguments[] = {static_cast<void*>(&data)};
  add_one<<<1, 1>>>(data);
  CHECK(cudaStreamSynchronize(nullptr));
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(add_one), 1, 1, arguments, 0, stream));
  const cudaLaunchConfig_t config{1, 1, 0, stream, nullptr, 0};
  CHECK(cudaLaunchKernelEx(&config, add_one, data));
  int* gate = MappedInts();
  CHECK(cuStreamWriteValue32(stream, reinterpret_cast<CUdeviceptr>(gate), 1, 0));
  CHECK(WaitValue(stream, gate));
  CHECK(cudaLaunchHostFunc(stream, [](void*) {}, nullptr));

  cudaGraphExec_t exec = Capture(stream, [&] {
    CHECK(cudaMemsetAsync(data + 8, 0, 4, stream));
    add_one<<<1, 1, 0, stream>>>(data);
    CHECK(cudaMemcpyAsync(data + 9, data, 4, cudaMemcpyDefault, stream));
  });
  CHECK(cudaGraphLaunch(exec, stream));
  CHECK(cudaGraphExecDestroy(exec));
  CHECK(cudaStreamSynchronize(stream));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2) return Import(argv[1]);
  int* data = DeviceInts();
  cudaStream_t stream = NewStream();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("tour");
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
  const nvtxRangeId_t whole = nvtxRangeStartA("started");
  nvtxDomainRangePushEx(domain, &attributes);
  Allocations(stream);
  Launches(stream, data);
  Export(argv[0], data);
  nvtxDomainRangePop(domain);
  nvtxRangeEnd(whole);

  const int total = Read(data);
  CHECK(cudaDeviceReset());
  data = DeviceInts();
  add_one<<<1, 1>>>(data);
  std::printf("total: %d\n", total + Read(data));
  return 0;
}
