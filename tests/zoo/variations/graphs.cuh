// Graphs whose nodes wait for a sibling or for the host.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool GraphSiblings(bool producer_first) {
  int *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  auto exec = Capture(s1, [&] {
    Order(s1, s2);
    if (producer_first) set_flag<<<1, 1, 0, s2>>>(flag);
    wait_flag<<<1, 1, 0, s1>>>(flag, out);
    if (!producer_first) set_flag<<<1, 1, 0, s2>>>(flag);
    Order(s2, s1);
  });
  InRange([&] { CHECK(cudaGraphLaunch(exec, s1)); });
  return Read(out) == 1;
}

// The producer is made first, but lies deeper in the graph than its consumer.
inline bool GraphDeepProducer() {
  int *flag = DeviceInts(), *out = DeviceInts(), *data = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  auto exec = Capture(s1, [&] {
    Order(s1, s2);
    add_one<<<1, 32, 0, s2>>>(data);
    set_flag<<<1, 1, 0, s2>>>(flag);
    wait_flag<<<1, 1, 0, s1>>>(flag, out);
    Order(s2, s1);
  });
  InRange([&] { CHECK(cudaGraphLaunch(exec, s1)); });
  return Read(out) == 1;
}

inline bool GraphReleasedByLauncher() {
  int *flag = MappedInts(), *out = DeviceInts();
  cudaStream_t stream = NewStream();
  auto exec = Capture(stream, [&] { wait_flag<<<1, 1, 0, stream>>>(flag, out); });
  InRange([&] {
    CHECK(cudaGraphLaunch(exec, stream));
    Shared(flag) = 1;
  });
  return Read(out) == 1;
}
