// Launches in many kinds of NVTX and profiler range, for ncu's filters to choose from. A launch's
// grid size tells which it is.
#include "tests/zoo/parts.cuh"

extern "C" __global__ void fill() {}
__global__ void backward(int /*unused*/) {}
__global__ void repeat() {}

namespace math {
template <class Number>
__global__ void scale(Number /*unused*/) {}
}  // namespace math

namespace {

void Fill(int grid) { fill<<<grid, 1>>>(); }

void OnOtherThread(int grid) {
  std::thread([=] { backward<<<grid, 1>>>(0); }).join();
}

void In(const char* name, const std::function<void()>& body) {
  nvtxRangePushA(name);
  body();
  nvtxRangePop();
}

nvtxEventAttributes_t Named(const char* name) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  return attributes;
}

void Stacks() {
  In("A", [] {
    math::scale<<<2, 1>>>(1);
    In("B", [] {
      Fill(3);
      In("C", [] { math::scale<<<4, 1>>>(1.0F); });
    });
    Fill(5);
    OnOtherThread(6);
  });
  In("B", [] {
    Fill(7);
    In("A", [] { Fill(8); });
  });
  In("A", [] { In("X", [] { In("step 1", [] { In("C", [] { Fill(9); }); }); }); });
  In("a/b [1]", [] { Fill(10); });
}

void StartsAndDomains() {
  const nvtxRangeId_t first = nvtxRangeStartA("S");
  Fill(11);
  const nvtxRangeId_t second = nvtxRangeStartA("T");
  Fill(12);
  OnOtherThread(13);
  nvtxRangeEnd(first);
  Fill(14);
  nvtxRangeEnd(second);

  nvtxDomainHandle_t domain = nvtxDomainCreateA("lib");
  const nvtxEventAttributes_t pushed = Named("A");
  const nvtxEventAttributes_t started = Named("S");
  nvtxDomainRangePushEx(domain, &pushed);
  Fill(15);
  In("B", [] { Fill(16); });
  nvtxDomainRangePop(domain);
  const nvtxRangeId_t third = nvtxDomainRangeStartEx(domain, &started);
  Fill(17);
  nvtxDomainRangeEnd(domain, third);
}

void Repeats() {
  for (const int grid : {18, 18, 19, 18, 19}) repeat<<<grid, 1>>>();
  repeat<<<18, 1, 64>>>();
  cudaStream_t stream = NewStream();
  repeat<<<18, 1, 0, stream>>>();
  cudaGraphExec_t graph = Capture(stream, [&] {
    fill<<<20, 1, 0, stream>>>();
    repeat<<<21, 1, 0, stream>>>();
  });
  In("G", [&] { CHECK(cudaGraphLaunch(graph, stream)); });
}

void ProfilerRanges() {
  CHECK(cudaProfilerStart());
  Fill(22);
  In("A", [] { Fill(23); });
  CHECK(cudaProfilerStop());
  In("A", [] { Fill(24); });
  CHECK(cudaProfilerStart());
  In("A", [] { Fill(25); });
  In("A", [] { Fill(26); });
  CHECK(cudaProfilerStop());
  Fill(27);
}

}  // namespace

int main() {
  Fill(1);
  Stacks();
  StartsAndDomains();
  Repeats();
  ProfilerRanges();
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
