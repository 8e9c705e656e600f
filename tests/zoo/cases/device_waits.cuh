// Kernels that wait on device memory.
#pragma once
#include <cooperative_groups.h>

#include "tests/zoo/parts.cuh"

__global__ void chained_blocks(int* ticket, volatile int* done) {
  const int turn = atomicAdd(ticket, 1);
  SpinUntil([=] { return *done == turn; });
  *done = turn + 1;
}

__global__ void grid_barrier(int* data) {
  atomicAdd(data, 1);
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0) data[1] = data[0];
}

inline bool ChainedBlocks() {
  int* words = DeviceInts();
  InRange([&] { chained_blocks<<<64, 1>>>(words, words + 32); });
  return Read(words + 32) == 64;
}

inline bool GridBarrier() {
  int* data = DeviceInts();
  void* args[] = {static_cast<void*>(&data)};
  InRange([&] {
    CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(grid_barrier), 16, 1, args));
  });
  return Read(data + 1) == 16;
}

inline bool ProducerFirst() {
  int *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(set_flag, wait_flag);
  InRange([&] {
    set_flag<<<1, 1, 0, s1>>>(flag);
    wait_flag<<<1, 1, 0, s2>>>(flag, out);
  });
  return Read(out) == 1;
}

inline bool ConsumerFirst() {
  int *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(set_flag, wait_flag);
  InRange([&] {
    wait_flag<<<1, 1, 0, s1>>>(flag, out);
    set_flag<<<1, 1, 0, s2>>>(flag);
  });
  return Read(out) == 1;
}

inline bool MutualExchange() {
  int *flags = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(exchange);
  InRange([&] {
    exchange<<<1, 1, 0, s1>>>(flags, flags + 32, out);
    exchange<<<1, 1, 0, s2>>>(flags + 32, flags, out + 1);
  });
  return Read(out) == 1 && Read(out + 1) == 1;
}

inline bool ExchangeFromTwoThreads() {
  int *flags = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(exchange);
  InRange([&] {
    std::thread peer([&] { exchange<<<1, 1, 0, s2>>>(flags + 32, flags, out + 1); });
    exchange<<<1, 1, 0, s1>>>(flags, flags + 32, out);
    peer.join();
  });
  return Read(out) == 1 && Read(out + 1) == 1;
}

inline bool ReleasedByMemcpy() {
  int *one = MappedInts(), *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  *one = 1;
  InRange([&] {
    wait_flag<<<1, 1, 0, s1>>>(flag, out);
    CHECK(cudaMemcpyAsync(flag, one, 4, cudaMemcpyDefault, s2));
  });
  return Read(out) == 1;
}
