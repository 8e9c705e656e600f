// Programs with no hidden dependency. They catch false alarms.
#pragma once
#include <unistd.h>

#include "tests/zoo/parts.cuh"

__global__ void heap_create(int** slot) { *slot = new int(7); }

__global__ void heap_use(int** slot, int* out) { *out = ++**slot; }

__global__ void heap_free(int** slot) { delete *slot; }

__global__ void pdl_primary(int* data) {
  data[0] = 1;
  cudaTriggerProgrammaticLaunchCompletion();
}

__global__ void pdl_secondary(int* data) {
  cudaGridDependencySynchronize();
  data[1] = data[0];
}

inline bool Plain() {
  int* data = DeviceInts();
  InRange([&] { add_one<<<1, 32>>>(data); });
  return Read(data) == 1;
}

inline bool MappedRead() {
  int *host = MappedInts(), *out = DeviceInts();
  host[0] = 3;
  InRange([&] { copy_ints<<<1, 32>>>(host, out); });
  return Read(out) == 3;
}

inline bool MappedAccumulate() {
  int* host = MappedInts();
  InRange([&] { add_one<<<1, 32>>>(host); });
  return host[0] == 1;
}

inline bool ManagedAccumulate() {
  int* data;
  CHECK(cudaMallocManaged(&data, 256));
  std::memset(data, 0, 256);
  InRange([&] { add_one<<<1, 32>>>(data); });
  return data[0] == 1;
}

inline bool DependentLaunch() {
  int* data = DeviceInts();
  cudaLaunchAttribute overlap{};
  overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, NewStream(), &overlap, 1};
  InRange([&] {
    pdl_primary<<<1, 1, 0, config.stream>>>(data);
    CHECK(cudaLaunchKernelEx(&config, pdl_secondary, data));
  });
  return Read(data + 1) == 1;
}

inline bool DeviceHeap() {
  int** slot = reinterpret_cast<int**>(DeviceInts());
  int* out = DeviceInts();
  InRange([&] {
    heap_create<<<1, 1>>>(slot);
    heap_use<<<1, 1>>>(slot, out);
    heap_free<<<1, 1>>>(slot);
  });
  return Read(out) == 8;
}

inline bool AsyncAllocation() {
  int* out = DeviceInts();
  cudaStream_t stream = NewStream();
  InRange([&] {
    int* data;
    CHECK(cudaMallocAsync(&data, 128, stream));
    CHECK(cudaMemsetAsync(data, 1, 128, stream));
    copy_ints<<<1, 32, 0, stream>>>(data, out);
    CHECK(cudaFreeAsync(data, stream));
  });
  return Read(out) == 0x01010101;
}

inline bool GridDiffersEachRun() {
  int* data = DeviceInts(32 * 1024);
  InRange([&] { add_one<<<1 + getpid() % 1021, 32>>>(data); });
  return Read(data) == 1;
}
