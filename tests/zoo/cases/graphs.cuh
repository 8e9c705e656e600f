// CUDA graphs.
#pragma once

#include "tests/zoo/parts.cuh"

inline bool GraphChain() {
  int* data = DeviceInts();
  cudaStream_t stream = NewStream();
  auto exec = Capture(stream, [&] {
    for (int i = 0; i < 2; ++i) add_one<<<1, 32, 0, stream>>>(data);
  });
  InRange([&] { CHECK(cudaGraphLaunch(exec, stream)); });
  return Read(data) == 2;
}

inline bool GraphExchange() {
  int *flags = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  auto exec = Capture(s1, [&] {
    Order(s1, s2);
    exchange<<<1, 1, 0, s1>>>(flags, flags + 32, out);
    exchange<<<1, 1, 0, s2>>>(flags + 32, flags, out + 1);
    Order(s2, s1);
  });
  InRange([&] { CHECK(cudaGraphLaunch(exec, s1)); });
  return Read(out) == 1 && Read(out + 1) == 1;
}
