// Work on several streams, with and without the ordering that it needs.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool EventFanOut() {
  int *host = MappedInts(), *input = DeviceInts(), *outputs = DeviceInts(4 * 32);
  cudaStream_t io = NewStream(), workers[4] = {NewStream(), NewStream(), NewStream(), NewStream()};
  cudaEvent_t uploaded;
  CHECK(cudaEventCreateWithFlags(&uploaded, cudaEventDisableTiming));
  host[0] = 5;
  InRange([&] {
    CHECK(cudaMemcpyAsync(input, host, 128, cudaMemcpyDefault, io));
    CHECK(cudaEventRecord(uploaded, io));
    std::thread threads[4];
    for (int i = 0; i < 4; ++i) {
      threads[i] = std::thread([&, i] {
        CHECK(cudaStreamWaitEvent(workers[i], uploaded));
        copy_ints<<<1, 32, 0, workers[i]>>>(input, outputs + 32 * i);
      });
    }
    for (auto& thread : threads) thread.join();
  });
  return Read(outputs) == 5 && Read(outputs + 96) == 5;
}

// The reader should run before the upload but nothing orders them: it wins only while the upload is
// queued.
inline bool LuckyRace() {
  int *host = MappedInts(), *input = DeviceInts(), *out = DeviceInts(), *scratch = DeviceInts();
  cudaStream_t io = NewStream(), reader = NewStream();
  Preload(busy, copy_ints);
  host[0] = 9;
  InRange([&] {
    busy<<<1, 1, 0, io>>>(scratch, 30000000);
    CHECK(cudaMemcpyAsync(input, host, 128, cudaMemcpyDefault, io));
    copy_ints<<<1, 32, 0, reader>>>(input, out);
  });
  return Read(out) == 0;
}

inline bool LongKernelOverlap() {
  int *a = DeviceInts(), *b = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(busy, add_one);
  InRange([&] {
    busy<<<1, 1, 0, s1>>>(a, 200000000);
    add_one<<<1, 32, 0, s2>>>(b);
  });
  return Read(a) == 1 && Read(b) == 1;
}
