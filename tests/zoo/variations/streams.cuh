// Other gates and races between streams.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool WaitValueOpenedByKernel() {
  int* gate = MappedInts();
  cudaStream_t gated = NewStream(), other = NewStream();
  Preload(set_flag);
  std::thread keeper;
  InRange([&] {
    keeper = GateKeeper(gate);
    CHECK(WaitValue(gated, gate));
    set_flag<<<1, 1, 0, other>>>(gate);
  });
  keeper.join();
  return *gate == 1;
}

inline bool SlowHostFunc() {
  int* data = DeviceInts();
  cudaStream_t stream = NewStream();
  InRange([&] {
    CHECK(cudaLaunchHostFunc(
        stream, [](void*) { std::this_thread::sleep_for(Milliseconds(100)); }, nullptr));
    add_one<<<1, 32, 0, stream>>>(data);
  });
  return Read(data) == 1;
}

inline bool CallbackGate() {
  static std::atomic<bool> open;
  int* data = DeviceInts();
  cudaStream_t gated = NewStream(), other = NewStream();
  Preload(add_one);
  const auto wait = [](cudaStream_t, cudaError_t, void*) {
    HostSpinUntil([] { return open.load(); });
  };
  InRange([&] {
    CHECK(cudaStreamAddCallback(gated, wait, nullptr, 0));
    add_one<<<1, 32, 0, other>>>(data);
    open = true;
  });
  return Read(data) == 1;
}

// The upload should land before the reader runs, and does so only because the reader is queued.
inline bool CopyOvertakesKernel() {
  int *host = MappedInts(), *input = DeviceInts(), *out = DeviceInts(), *scratch = DeviceInts();
  cudaStream_t io = NewStream(), reader = NewStream();
  Preload(busy, copy_ints);
  host[0] = 9;
  InRange([&] {
    busy<<<1, 1, 0, reader>>>(scratch, 30000000);
    copy_ints<<<1, 32, 0, reader>>>(input, out);
    CHECK(cudaMemcpyAsync(input, host, 128, cudaMemcpyDefault, io));
  });
  return Read(out) == 9;
}

// As lucky_race, with a copy that stays on the device.
inline bool DeviceCopyRace() {
  int *source = DeviceInts(), *input = DeviceInts(), *out = DeviceInts(), *scratch = DeviceInts();
  cudaStream_t io = NewStream(), reader = NewStream();
  add_one<<<1, 32>>>(source);
  CHECK(cudaMemcpy(scratch, source, 128, cudaMemcpyDefault));
  CHECK(cudaDeviceSynchronize());
  Preload(busy, copy_ints);
  InRange([&] {
    busy<<<1, 1, 0, io>>>(scratch, 30000000);
    CHECK(cudaMemcpyAsync(input, source, 128, cudaMemcpyDefault, io));
    copy_ints<<<1, 32, 0, reader>>>(input, out);
  });
  return Read(out) == 0;
}

// As lucky_race, but the legacy default stream supplies the ordering.
inline bool LegacyStreamOrders() {
  int *host = MappedInts(), *input = DeviceInts(), *out = DeviceInts(), *scratch = DeviceInts();
  cudaStream_t io;
  CHECK(cudaStreamCreate(&io));
  Preload(busy, copy_ints);
  host[0] = 9;
  InRange([&] {
    busy<<<1, 1, 0, io>>>(scratch, 30000000);
    CHECK(cudaMemcpyAsync(input, host, 128, cudaMemcpyDefault, io));
    copy_ints<<<1, 32, 0, cudaStreamLegacy>>>(input, out);
  });
  return Read(out) == 9;
}

inline bool PerThreadStreams(int workers) {
  int* data = DeviceInts();
  const auto add = [&](int index) {
    add_one<<<1, 1, 0, cudaStreamPerThread>>>(data + index);
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  };
  InRange([&] {
    for (int i = 1; i <= workers; ++i) std::thread(add, i).join();
    add(0);
  });
  return Read(data) == 1 && Read(data + workers) == 1;
}
