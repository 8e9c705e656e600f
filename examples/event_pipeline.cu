// An upload on one stream feeds kernels on two others, through an event. ncu respects events, so
// this is safe, and the verdict lists the two dependencies as harmless.
#include <cstdio>

__global__ void scale(const int* input, int* output, int factor) {
  output[threadIdx.x] = factor * input[threadIdx.x];
}

int main() {
  constexpr int kCount = 32;
  int* host = nullptr;
  int* device = nullptr;
  if (cudaMallocHost(&host, kCount * sizeof(int)) != cudaSuccess) {
    std::puts("no GPU");
    return 77;
  }
  cudaMalloc(&device, sizeof(int) * kCount * 3);
  for (int i = 0; i < kCount; ++i) host[i] = 7;

  cudaStream_t upload = nullptr;
  cudaEvent_t uploaded = nullptr;
  cudaStreamCreateWithFlags(&upload, cudaStreamNonBlocking);
  cudaEventCreate(&uploaded);
  cudaMemcpyAsync(device, host, kCount * sizeof(int), cudaMemcpyHostToDevice, upload);
  cudaEventRecord(uploaded, upload);
  int* output = device;
  for (int factor = 2; factor <= 3; ++factor) {
    output += kCount;
    cudaStream_t worker = nullptr;
    cudaStreamCreateWithFlags(&worker, cudaStreamNonBlocking);
    cudaStreamWaitEvent(worker, uploaded);
    scale<<<1, kCount, 0, worker>>>(device, output, factor);
  }
  cudaDeviceSynchronize();

  cudaMemcpy(host, output, sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("result: %d\n", host[0]);
  return host[0] == 21 ? 0 : 1;
}
