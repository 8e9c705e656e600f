// Run under ncu, this shows what a profiled launch costs, and how long each of its passes takes.
// Each argument is a step: a kernel to launch, or hold:N to have N GiB allocated from then on.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tests/zoo/harness.cuh"

namespace {

constexpr size_t kGib = size_t{1} << 30U;
constexpr unsigned kWords = 1U << 26U;

// In host memory, where a thread sees each pass.
struct Stamps {
  volatile unsigned long long start;
  volatile unsigned long long end;
};

__device__ unsigned Begin(Stamps* stamps) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  if (thread == 0) stamps->start = NowNs();
  return thread;
}

__device__ void End(Stamps* stamps, unsigned* data, unsigned result) {
  if (result == 0x12345678) *data = result;
  __syncthreads();
  if (threadIdx.x == 0) stamps->end = NowNs();
}

__global__ void idle(Stamps* stamps, unsigned* data) { End(stamps, data, Begin(stamps)); }

__global__ void arithmetic(Stamps* stamps, unsigned* data) {
  auto x = static_cast<float>(Begin(stamps));
  for (int i = 0; i < 400000; ++i) x = (x * 0.999F) + 0.5F;
  End(stamps, data, __float_as_uint(x));
}

__global__ void streaming(Stamps* stamps, unsigned* data) {
  unsigned sum = 0;
  const unsigned first = Begin(stamps);
  for (unsigned round = 0; round < 64; ++round) {
    for (unsigned i = first; i < kWords; i += gridDim.x * blockDim.x) sum += data[i] ^ round;
  }
  End(stamps, data, sum);
}

// Divergent, with scattered loads, as a ray tracer is.
__global__ void tracing(Stamps* stamps, unsigned* data) {
  unsigned state = Begin(stamps) * 2654435761U;
  float light = 1;
  for (int bounce = 0; bounce < 3000; ++bounce) {
    state = (state * 1664525U) + 1013904223U + data[state >> 20U];
    for (unsigned i = 0; i < state >> 29U; ++i) light = sqrtf(light + static_cast<float>(i));
  }
  End(stamps, data, __float_as_uint(light));
}

// One warp, which waits for each load.
__global__ void chasing(Stamps* stamps, unsigned* data) {
  unsigned at = Begin(stamps);
  for (int i = 0; blockIdx.x == 0 && threadIdx.x < 32 && i < 20000; ++i)
    at = (at + 4099 + data[at]) % kWords;
  End(stamps, data, at);
}

__global__ void fill(unsigned* data) {
  for (size_t i = threadIdx.x + (blockIdx.x * blockDim.x); i < kGib / 4;
       i += gridDim.x * blockDim.x)
    data[i] = i;
}

void Time(const std::string& step, Stamps* stamps, const std::function<void()>& launch) {
  std::map<unsigned long long, unsigned long long> passes;
  std::atomic<bool> done{false};
  stamps->start = stamps->end = 0;
  std::thread watcher([&] {
    for (bool last = false; !last;) {
      last = done;
      const unsigned long long end = stamps->end;
      const unsigned long long start = stamps->start;
      if (start != 0 && end > start) passes[start] = std::max(passes[start], end - start);
    }
  });
  const Clock::time_point start = Clock::now();
  launch();
  CHECK(cudaDeviceSynchronize());
  const std::chrono::duration<double> taken = Clock::now() - start;
  done = true;
  watcher.join();
  std::printf("COST %s %.3f s; passes, ms:", step.c_str(), taken.count());
  for (const auto& pass : passes) std::printf(" %.1f", static_cast<double>(pass.second) / 1e6);
  std::puts("");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(Stamps*, unsigned*)> kernels = {{"idle", idle},
                                                                       {"arithmetic", arithmetic},
                                                                       {"streaming", streaming},
                                                                       {"tracing", tracing},
                                                                       {"chasing", chasing}};
  auto* stamps = reinterpret_cast<Stamps*>(MappedInts());
  auto* data = reinterpret_cast<unsigned*>(DeviceInts(kWords));
  std::vector<unsigned*> held;
  for (const std::string& step : std::vector<std::string>(argv + 1, argv + argc)) {
    if (step.rfind("hold:", 0) == 0) {
      while (held.size() < std::stoul(step.substr(5)))
        CHECK(cudaMalloc(&held.emplace_back(), kGib));
      continue;
    }
    Time(step, stamps, [&] {
      if (step == "fill") {
        fill<<<1024, 256>>>(held.at(0));
      } else {
        kernels.at(step)<<<step == "idle" ? 1 : 528, 256>>>(stamps, data);
      }
    });
  }
}
