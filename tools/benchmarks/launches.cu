// launches THREADS COUNT: launches an empty kernel, and prints what that took as JSON.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

__global__ void empty(int* unused) {}

namespace {

constexpr long kBatch = 20000;

double Now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void Batch(const std::vector<cudaStream_t>& streams) {
  std::vector<std::thread> threads;
  threads.reserve(streams.size());
  for (cudaStream_t stream : streams) {
    threads.emplace_back([&, stream] {
      for (size_t i = 0; i < kBatch / streams.size(); ++i) empty<<<1, 1, 0, stream>>>(nullptr);
      cudaStreamSynchronize(stream);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<cudaStream_t> streams(std::stoi(argv[1]));
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  std::vector<double> batches(std::max(1L, std::stol(argv[2]) / kBatch));
  const double start = Now();
  for (double& seconds : batches) {
    const double before = Now();
    Batch(streams);
    seconds = Now() - before;
  }
  std::sort(batches.begin(), batches.end());
  std::printf(R"({"launch_us": %f, "work_s": %f, "last_line": %f})"
              "\n",
              batches[batches.size() / 2] / kBatch * 1e6, Now() - start, Now());
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
