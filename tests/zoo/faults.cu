// Programs with a fault of their own, which may show only under a profiler, and their correct twin.
#include <vector>

#include "tests/zoo/parts.cuh"

namespace {

// An upload on one stream, an event, and worker threads whose streams wait for it.
class FanOut {
 public:
  FanOut() {
    CHECK(cudaEventCreateWithFlags(&uploaded_, cudaEventDisableTiming));
    CHECK(cudaMallocAsync(&input_, 128, io_));
    CHECK(cudaStreamSynchronize(io_));
    Preload(copy_ints);
    host_[0] = 5;
  }

  // Each letter is a step. Lower case ones are made by every worker, each on a thread of its own.
  bool Run(const char* steps) {
    for (; *steps != 0; ++steps) {
      const char step = *steps;
      if (step == 'U') CHECK(cudaMemcpyAsync(input_, host_, 128, cudaMemcpyDefault, io_));
      if (step == 'R') CHECK(cudaEventRecord(uploaded_, io_));
      if (step == 'F') CHECK(cudaFreeAsync(input_, io_));
      if (step == 'J') CHECK(cudaDeviceSynchronize());
      if (step == 'w' || step == 'k') Workers(0, 3, step == 'w', step == 'k');
      if (step == 'e') Workers(0, 2, true, true);
      if (step == 'l') Workers(2, 3, true, true);
    }
    CHECK(cudaDeviceSynchronize());
    return Read(outputs_) == 5 && Read(outputs_ + 64) == 5;
  }

 private:
  void Workers(size_t first, size_t end, bool wait, bool launch) {
    // Long enough for the upload to finish, so that each fault goes unpunished.
    std::this_thread::sleep_for(Milliseconds(20));
    std::vector<std::thread> threads;
    threads.reserve(end - first);
    for (size_t i = first; i < end; ++i) {
      threads.emplace_back([=] {
        if (wait) CHECK(cudaStreamWaitEvent(workers_[i], uploaded_));
        if (launch) copy_ints<<<1, 32, 0, workers_[i]>>>(input_, outputs_ + (32 * i));
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  int *host_ = MappedInts(), *input_ = nullptr, *outputs_ = DeviceInts(96);
  cudaStream_t io_ = NewStream(), workers_[3] = {NewStream(), NewStream(), NewStream()};
  cudaEvent_t uploaded_ = nullptr;
};

bool RefusedLaunch() {
  int* data = DeviceInts();
  add_one<<<1, 2048>>>(data);
  (void)cudaGetLastError();
  add_one<<<1, 1>>>(data);
  return Read(data) == 1;
}

bool TooMuchSharedMemory() {
  int* data = DeviceInts();
  add_one<<<1, 1, 1 << 20>>>(data);
  (void)cudaGetLastError();
  add_one<<<1, 1>>>(data);
  return Read(data) == 1;
}

// The context is dead afterwards, so the program reports by itself.
bool IgnoredFault() {
  add_one<<<1, 1>>>(reinterpret_cast<int*>(64));
  (void)cudaDeviceSynchronize();
  std::puts("ZOO ignored_fault ok range_ms=0");
  std::exit(0);
}

bool UnbalancedRanges() {
  const int outer = nvtxRangePushA("outer");
  const int inner = nvtxRangePushA("inner");
  int elsewhere = 0;
  std::thread([&] { elsewhere = nvtxRangePop(); }).join();
  const int popped = nvtxRangePop();
  std::printf("NVTX %d %d %d %d\n", outer, inner, elsewhere, popped);
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {{"fan_out", [] { return FanOut().Run("URwkJURwkJF"); }},
                  {"wait_before_record", [] { return FanOut().Run("wURk"); }},
                  {"recorded_again", [] { return FanOut().Run("UReRl"); }},
                  {"overwritten_while_read", [] { return FanOut().Run("URwkU"); }},
                  {"freed_while_read", [] { return FanOut().Run("URwkF"); }},
                  {"freed_before_late_worker", [] { return FanOut().Run("UReFl"); }},
                  {"missing_wait", [] { return FanOut().Run("URk"); }},
                  {"refused_launch", RefusedLaunch},
                  {"too_much_shared_memory", TooMuchSharedMemory},
                  {"ignored_fault", IgnoredFault},
                  {"unbalanced_ranges", UnbalancedRanges}});
}
