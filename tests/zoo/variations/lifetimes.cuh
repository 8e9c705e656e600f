// The same flag between two kernels, where contexts, handles and graphs change along the way.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool WaitThenSet(cudaStream_t first, cudaStream_t second, bool set_before = false) {
  int *flag = DeviceInts(), *out = DeviceInts();
  Preload(wait_flag, set_flag);
  if (set_before) set_flag<<<1, 1, 0, second>>>(flag);
  wait_flag<<<1, 1, 0, first>>>(flag, out);
  if (!set_before) set_flag<<<1, 1, 0, second>>>(flag);
  CHECK(cudaDeviceSynchronize());
  const bool right = Read(out) == 1;
  CHECK(cudaFree(flag));
  CHECK(cudaFree(out));
  return right;
}

inline bool AfterReset() {
  const bool before = WaitThenSet(NewStream(), NewStream(), true);
  CHECK(cudaDeviceReset());
  SetPatience();
  return WaitThenSet(NewStream(), NewStream()) && before;
}

// The driver hands out the same streams and addresses again, in new roles.
inline bool HandlesReused(bool hazard_at_last) {
  bool right = true;
  for (int round = 0; round < 2; ++round) {
    cudaStream_t streams[] = {NewStream(), NewStream()};
    right = WaitThenSet(streams[round], streams[1 - round], round == 0 || !hazard_at_last) && right;
    for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
  }
  return right;
}

inline bool TwoContexts() {
  int *flag = MappedInts(), *out = DeviceInts();
  CUcontext first = nullptr, second = nullptr;
  CHECK(cuCtxGetCurrent(&first));
  CHECK(cuCtxCreate(&second, nullptr, 0, 0));
  Preload(set_flag);
  CHECK(cuCtxSetCurrent(first));
  wait_flag<<<1, 1>>>(flag, out);
  CHECK(cuCtxSetCurrent(second));
  set_flag<<<1, 1>>>(flag);
  CHECK(cudaDeviceSynchronize());
  CHECK(cuCtxSetCurrent(first));
  return Read(out) == 1;
}

inline bool GreenContexts() {
  CUdevResource all{}, parts[2]{};
  unsigned count = 2;
  cudaStream_t streams[2]{};
  CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevSmResourceSplitByCount(parts, &count, &all, nullptr, 0, 8));
  for (int i = 0; i < 2; ++i) {
    CUdevResourceDesc description = nullptr;
    CUgreenCtx context = nullptr;
    CHECK(cuDevResourceGenerateDesc(&description, &parts[i], 1));
    CHECK(cuGreenCtxCreate(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&streams[i], context, CU_STREAM_NON_BLOCKING, 0));
  }
  return WaitThenSet(streams[0], streams[1]);
}

// Two unordered nodes: the first waits for `polled`, and the second sets `set`.
inline cudaGraph_t SiblingGraph(int* polled, int* set, int* out, cudaGraph_t graph = nullptr) {
  if (graph == nullptr) CHECK(cudaGraphCreate(&graph, 0));
  const auto add = [&](auto kernel, auto... arguments) {
    void* pointers[] = {static_cast<void*>(&arguments)...};
    const cudaKernelNodeParams params{reinterpret_cast<void*>(kernel), 1, 1, 0, pointers, nullptr};
    cudaGraphNode_t node = nullptr;
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  };
  add(wait_flag, polled, out);
  add(set_flag, set);
  return graph;
}

inline bool RunGraph(cudaGraph_t graph, int* out, cudaGraph_t update = nullptr) {
  cudaGraphExec_t exec = nullptr;
  cudaGraphExecUpdateResultInfo result{};
  CHECK(cudaGraphInstantiate(&exec, graph));
  if (update != nullptr) CHECK(cudaGraphExecUpdate(exec, update, &result));
  CHECK(cudaGraphLaunch(exec, nullptr));
  return Read(out) == 1;
}

inline bool GraphUpdated(bool into_hazard) {
  int *open = MappedInts(), *flag = DeviceInts(), *out = DeviceInts();
  *open = 1;
  cudaGraph_t safe = SiblingGraph(open, flag, out), hazard = SiblingGraph(flag, flag, out);
  return into_hazard ? RunGraph(safe, out, hazard) : RunGraph(hazard, out, safe);
}

inline bool ChildGraph() {
  int *flag = DeviceInts(), *out = DeviceInts();
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, SiblingGraph(flag, flag, out)));
  return RunGraph(graph, out);
}
