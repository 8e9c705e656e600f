// Streams that a wait-value or a host function can block.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool WaitValueGate(bool same_stream) {
  int *gate = MappedInts(), *data = DeviceInts();
  cudaStream_t gated = NewStream(), other = NewStream();
  Preload(add_one);
  std::thread keeper;
  InRange([&] {
    keeper = GateKeeper(gate);
    CHECK(WaitValue(gated, gate));
    add_one<<<1, 32, 0, same_stream ? gated : other>>>(data);
    Shared(gate) = 1;
  });
  keeper.join();
  return Read(data) == 1;
}

inline bool WaitValueAlreadyOpen() {
  int *gate = MappedInts(), *data = DeviceInts();
  cudaStream_t stream = NewStream();
  *gate = 1;
  InRange([&] {
    CHECK(WaitValue(stream, gate));
    add_one<<<1, 32, 0, stream>>>(data);
  });
  return Read(data) == 1;
}

inline bool HostFunc(bool blocks) {
  static std::atomic<bool> open;
  open = !blocks;
  int* data = DeviceInts();
  cudaStream_t stream = NewStream();
  Preload(add_one);
  InRange([&] {
    CHECK(cudaLaunchHostFunc(
        stream, [](void*) { HostSpinUntil([] { return open.load(); }); }, nullptr));
    add_one<<<1, 32, 0, stream>>>(data);
    open = true;
  });
  return Read(data) == 1;
}

inline bool HostFuncCounts() {
  static std::atomic<int> calls;
  int* data = DeviceInts();
  cudaStream_t stream = NewStream();
  InRange([&] {
    add_one<<<1, 32, 0, stream>>>(data);
    CHECK(cudaLaunchHostFunc(stream, [](void*) { ++calls; }, nullptr));
  });
  return calls == 1 && Read(data) == 1;
}
