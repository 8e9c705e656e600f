// A consumer is launched before its producer, and waits for it on a flag. That works while the two
// overlap. ncu runs one kernel at a time, so there the consumer waits for good.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

#include "examples/wait.cuh"

__global__ void consume(const volatile int* ready, int* result) {
  *result = WaitUntilSet(ready) ? 42 : 0;
}

__global__ void produce(volatile int* ready) { *ready = 1; }

int main() {
  int* words = nullptr;
  if (cudaMalloc(&words, 256) != cudaSuccess) {
    std::puts("no GPU");
    return 77;
  }
  cudaMemset(words, 0, 256);
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  // Loading a kernel waits for those that are running, so the producer is loaded beforehand.
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, produce);

  nvtxRangePushA("exchange");
  consume<<<1, 1, 0, first>>>(words, words + 1);
  produce<<<1, 1, 0, second>>>(words);
  cudaDeviceSynchronize();
  nvtxRangePop();

  int result = 0;
  cudaMemcpy(&result, words + 1, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("result: %d\n", result);
  return result == 42 ? 0 : 1;
}
