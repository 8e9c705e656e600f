// Programs that are too long to measure under ncu, and one whose graph cannot be seen whole.
#include "tests/zoo/cases/ordering.cuh"
#include "tests/zoo/variations/lifetimes.cuh"

namespace {

// Enough harmless launches, and time, for kernels to be timed no longer.
void Idle() {
  int* data = DeviceInts();
  for (int i = 0; i < 15000; ++i) add_one<<<1, 1>>>(data);
  CHECK(cudaDeviceSynchronize());
  std::this_thread::sleep_for(Milliseconds(200));
}

bool LateRace(int times) {
  Idle();
  bool right = true;
  for (int i = 0; i < times; ++i) right = LuckyRace() && right;
  return right;
}

// Timing comes back on while a kernel spins, and must not wait for it.
bool LateResident() {
  int *stop = MappedInts(), *out = DeviceInts(), *data = DeviceInts();
  cudaStream_t resident = NewStream(), other = NewStream();
  Preload(wait_flag);
  Idle();
  wait_flag<<<1, 1, 0, resident>>>(stop, out);
  for (int i = 0; i < 3; ++i) {
    std::this_thread::sleep_for(Milliseconds(50));
    add_one<<<1, 1, 0, other>>>(data);
    CHECK(cudaStreamSynchronize(other));
  }
  Shared(stop) = 1;
  CHECK(cudaDeviceSynchronize());
  return Read(out) == 1;
}

// Enough launches for a pause in timing, which must not come while a kernel spins beside them.
bool EarlyResident() {
  int *stop = MappedInts(), *out = DeviceInts(), *data = DeviceInts();
  cudaStream_t resident = NewStream(), other = NewStream();
  Preload(add_one);
  wait_flag<<<1, 1, 0, resident>>>(stop, out);
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 6000; ++i) add_one<<<1, 1, 0, other>>>(data);
    CHECK(cudaMemcpyAsync(data + 1, data, sizeof(int), cudaMemcpyDeviceToDevice, other));
    CHECK(cudaStreamSynchronize(other));
    std::this_thread::sleep_for(Milliseconds(50));
  }
  Shared(stop) = 1;
  CHECK(cudaDeviceSynchronize());
  return Read(out) == 1;
}

bool ConditionalGraph() {
  int *open = MappedInts(), *flag = DeviceInts(), *out = DeviceInts();
  *open = 1;
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNodeParams params{};
  params.type = cudaGraphNodeTypeConditional;
  params.conditional.type = cudaGraphCondTypeIf;
  params.conditional.size = 1;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, 1,
                                         cudaGraphCondAssignDefault));
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  SiblingGraph(open, flag, out, params.conditional.phGraph_out[0]);
  return RunGraph(graph, out);
}

// Each stream's callback hands it to a thread that destroys it at once.
bool DestroyAfterCallback() {
  int* data = DeviceInts();
  std::thread workers[8];
  for (std::thread& worker : workers) {
    worker = std::thread([data] {
      std::atomic<bool> ran{false};
      cudaStream_t stream = NewStream();
      std::thread cleaner([&] {
        HostSpinUntil([&] { return ran.load(); });
        CHECK(cudaStreamDestroy(stream));
      });
      bystander<<<1, 32, 0, stream>>>(data);
      CHECK(cudaLaunchHostFunc(
          stream, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &ran));
      cleaner.join();
    });
  }
  for (std::thread& worker : workers) worker.join();
  return Read(data + 1) == 1;
}

bool ExitWhileSpinning() {
  wait_flag<<<1, 1, 0, NewStream()>>>(MappedInts(), DeviceInts());
  std::puts("ZOO exit_while_spinning ok range_ms=0");
  std::exit(0);
}

// Keeps the GPU full for a minute at most, for another process to be checked beside it.
bool Load() {
  int* out = DeviceInts();
  std::puts("loading");
  CHECK(std::fflush(stdout));
  for (int i = 0; i < 1200; ++i) busy<<<1024, 1024>>>(out, 12000000);
  return Read(out) == 1;
}

}  // namespace

int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {{"late_race_once", [] { return LateRace(1); }},
                  {"late_race_repeated", [] { return LateRace(8); }},
                  {"late_resident", LateResident},
                  {"early_resident", EarlyResident},
                  {"conditional_graph", ConditionalGraph},
                  {"destroy_after_callback", DestroyAfterCallback},
                  {"exit_while_spinning", ExitWhileSpinning},
                  {"load", Load}});
}
