// launches THREADS: for each count on its input, launches an empty kernel that often, and prints
// the microseconds that a launch took.
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

__global__ void empty(int* /*unused*/) {}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::vector<cudaStream_t> streams(std::stoi(argv[1]));
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (size_t count = 0; std::cin >> count;) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads;
    threads.reserve(streams.size());
    for (cudaStream_t stream : streams) {
      threads.emplace_back([&, stream] {
        for (size_t i = 0; i < count / streams.size(); ++i) empty<<<1, 1, 0, stream>>>(nullptr);
        cudaStreamSynchronize(stream);
      });
    }
    for (std::thread& thread : threads) thread.join();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    std::cout << taken.count() / count << '\n' << std::flush;
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
