// Kernels and helpers that cases of several mechanisms use.
#pragma once

#include "tests/zoo/harness.cuh"

__global__ void add_one(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void copy_ints(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void set_flag(volatile int* flag) {
  *flag = 1;
  __threadfence_system();
}

__global__ void wait_flag(volatile int* flag, int* out) {
  *out = SpinUntil([=] { return *flag != 0; });
}

__global__ void exchange(volatile int* mine, volatile int* theirs, int* out) {
  *mine = 1;
  __threadfence_system();
  *out = SpinUntil([=] { return *theirs != 0; });
}

__global__ void busy(int* out, unsigned long long ns) {
  for (const auto end = NowNs() + ns; NowNs() < end;) {
  }
  *out = 1;
}

// A host thread that answers each request in word 0 with a reply in word 16.
class Responder {
 public:
  Responder(int* words, int max_replies) : thread_([=] { Serve(words, max_replies); }) {}
  int Finish() {
    stop_ = true;
    thread_.join();
    return replies_;
  }

 private:
  void Serve(int* words, int max_replies) {
    while (!stop_ && replies_ < max_replies) {
      if (Shared(words) == 0) continue;
      Shared(words) = 0;
      Shared(words + 16) = 1;
      ++replies_;
    }
  }
  std::atomic<bool> stop_{false};
  int replies_ = 0;
  std::thread thread_;
};

// Opens a stream's gate when patience runs out, so that the stream is never blocked for good.
inline std::thread GateKeeper(int* gate) {
  return std::thread([=] {
    if (!HostSpinUntil([=] { return Shared(gate) != 0; })) Shared(gate) = 1;
  });
}

inline CUresult WaitValue(cudaStream_t stream, int* word) {
  return cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(word), 1,
                             CU_STREAM_WAIT_VALUE_EQ);
}

inline cudaGraphExec_t Capture(cudaStream_t stream, const std::function<void()>& body) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  body();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&exec, graph));
  return exec;
}

inline void Order(cudaStream_t first, cudaStream_t second) {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  CHECK(cudaEventRecord(event, first));
  CHECK(cudaStreamWaitEvent(second, event));
}
