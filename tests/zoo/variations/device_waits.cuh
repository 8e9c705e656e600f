// Other places for a flag on the device, other ways to poll it, and other work that sets it.
#pragma once
#include <cuda/atomic>

#include "tests/zoo/parts.cuh"

struct Channel {
  int scale;
  int* result;
  int* slots;
};

__device__ int d_ready;

__device__ inline int Peek(int* word) { return *static_cast<volatile int*>(word); }

__global__ void take_by_value(Channel channel) {
  *channel.result = channel.scale * SpinUntil([=] { return Peek(channel.slots + 3) != 0; });
}
__global__ void give_by_value(Channel channel) { channel.slots[3] = 1; }

__global__ void take_by_pointer(const Channel* channel) {
  *channel->result = SpinUntil([=] { return Peek(channel->slots + 3) != 0; });
}
__global__ void give_by_pointer(const Channel* channel) { channel->slots[3] = 1; }

__global__ void take_global(int* out) {
  *out = SpinUntil([] { return Peek(&d_ready) != 0; });
}
__global__ void give_global() { d_ready = 1; }

__global__ void take_atomic(int* out, int* count) {
  *out = SpinUntil([=] { return atomicAdd(count, 0) >= 32; });
}
__global__ void give_atomic(int* count) { atomicAdd(count, 1); }

__global__ void ring_step(int* slots, int rank, int ranks, int* out) {
  using Slot = cuda::atomic_ref<int, cuda::thread_scope_device>;
  Slot(slots[rank]).store(1, cuda::memory_order_release);
  const Slot next(slots[(rank + 1) % ranks]);
  out[rank] = SpinUntil([=] { return next.load(cuda::memory_order_acquire) != 0; });
}

__global__ void locked_work(int* lock, int* total, unsigned long long ns) {
  if (!SpinUntil([=] { return atomicCAS(lock, 0, 1) == 0; })) return;
  for (const auto end = NowNs() + ns; NowNs() < end;) {
  }
  atomicAdd(total, 1);
  atomicExch(lock, 0);
}

inline int* ManagedInts() {
  int* memory;
  CHECK(cudaMallocManaged(&memory, 256));
  std::memset(memory, 0, 256);
  return memory;
}

inline bool FlagInStruct() {
  const Channel channel{7, DeviceInts(), DeviceInts()};
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(take_by_value, give_by_value);
  InRange([&] {
    take_by_value<<<1, 1, 0, s1>>>(channel);
    give_by_value<<<1, 1, 0, s2>>>(channel);
  });
  return Read(channel.result) == 7;
}

inline bool FlagBehindPointer() {
  const Channel channel{1, DeviceInts(), DeviceInts()};
  auto* copy = reinterpret_cast<Channel*>(DeviceInts());
  CHECK(cudaMemcpy(copy, &channel, sizeof channel, cudaMemcpyDefault));
  CHECK(cudaDeviceSynchronize());
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(take_by_pointer, give_by_pointer);
  InRange([&] {
    take_by_pointer<<<1, 1, 0, s1>>>(copy);
    give_by_pointer<<<1, 1, 0, s2>>>(copy);
  });
  return Read(channel.result) == 1;
}

inline bool FlagInGlobal() {
  int* out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(take_global, give_global);
  InRange([&] {
    take_global<<<1, 1, 0, s1>>>(out);
    give_global<<<1, 1, 0, s2>>>();
  });
  return Read(out) == 1;
}

inline bool FlagInManaged() {
  int *flag = ManagedInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(wait_flag, set_flag);
  InRange([&] {
    wait_flag<<<1, 1, 0, s1>>>(flag, out);
    set_flag<<<1, 1, 0, s2>>>(flag);
  });
  return Read(out) == 1;
}

inline bool AtomicCount() {
  int *count = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(take_atomic, give_atomic);
  InRange([&] {
    take_atomic<<<1, 1, 0, s1>>>(out, count);
    give_atomic<<<1, 32, 0, s2>>>(count);
  });
  return Read(out) == 1;
}

inline bool RingInOneBuffer() {
  int *slots = DeviceInts(), *out = DeviceInts();
  const cudaStream_t streams[] = {NewStream(), NewStream(), NewStream()};
  Preload(ring_step);
  InRange([&] {
    for (int rank = 0; rank < 3; ++rank) ring_step<<<1, 1, 0, streams[rank]>>>(slots, rank, 3, out);
  });
  return Read(out) + Read(out + 1) + Read(out + 2) == 3;
}

inline bool ReleasedByMemset() {
  int *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  CHECK(cudaMemsetAsync(out, 0, 4, s2));  // Loads the driver's own kernel ahead of the wait.
  CHECK(cudaDeviceSynchronize());
  InRange([&] {
    wait_flag<<<1, 1, 0, s1>>>(flag + 2, out);
    CHECK(cudaMemsetAsync(flag, 1, 64, s2));
  });
  return Read(out) == 1;
}

inline bool ReleasedByOtherThreadCopy() {
  int *one = MappedInts(), *started = MappedInts(), *flag = DeviceInts(), *out = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  *one = 1;
  InRange([&] {
    std::thread copier([&] {
      HostSpinUntil([&] { return Shared(started) != 0; });
      CHECK(cudaMemcpyAsync(flag, one, 4, cudaMemcpyDefault, s2));
    });
    exchange<<<1, 1, 0, s1>>>(started, flag, out);
    copier.join();
  });
  return Read(out) == 1;
}

// Two threads exchange flags, each on its default stream or on one made for it.
inline bool ThreadsExchange(bool per_thread, bool each_syncs) {
  int *flags = DeviceInts(), *out = DeviceInts();
  Preload(exchange);
  const cudaStream_t streams[] = {NewStream(), NewStream()};
  const auto side = [&](int mine, int theirs) {
    cudaStream_t stream = per_thread ? cudaStreamPerThread : streams[mine];
    exchange<<<1, 1, 0, stream>>>(flags + mine, flags + theirs, out + mine);
    if (each_syncs) CHECK(cudaStreamSynchronize(stream));
  };
  InRange([&] {
    std::thread peer(side, 1, 0);
    side(0, 1);
    peer.join();
  });
  return Read(out) == 1 && Read(out + 1) == 1;
}

inline bool SlowProducerFirst() {
  int *flag = DeviceInts(), *out = DeviceInts(), *scratch = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(busy, set_flag, wait_flag);
  InRange([&] {
    busy<<<1, 1, 0, s1>>>(scratch, 100000000);
    set_flag<<<1, 1, 0, s1>>>(flag);
    wait_flag<<<1, 1, 0, s2>>>(flag, out);
    set_flag<<<1, 1, 0, s1>>>(flag);
  });
  return Read(out) == 1;
}

inline bool SlowSelfContained() {
  int *words = DeviceInts(), *other = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(locked_work, add_one);
  InRange([&] {
    locked_work<<<2, 1, 0, s1>>>(words, words + 1, 220000000);
    add_one<<<1, 32, 0, s2>>>(other);
  });
  return Read(words + 1) == 2;
}
