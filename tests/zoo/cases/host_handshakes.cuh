// Kernels that talk to the host through mapped memory.
#pragma once

#include "tests/zoo/parts.cuh"

__global__ void ring_doorbell(volatile int* bell) {
  *bell = 1;
  __threadfence_system();
  for (const auto end = NowNs() + 5000000; NowNs() < end;) {
  }
}

inline bool FlagSetBeforeLaunch() {
  int *flag = MappedInts(), *out = DeviceInts();
  *flag = 1;
  InRange([&] { wait_flag<<<1, 1>>>(flag, out); });
  return Read(out) == 1;
}

inline bool HostPollsKernel() {
  int* flag = MappedInts();
  InRange([&] {
    set_flag<<<1, 1>>>(flag);
    HostSpinUntil([&] { return Shared(flag) != 0; });
  });
  return *flag == 1;
}

inline bool ReleasedByLauncher() {
  int *flag = MappedInts(), *out = DeviceInts();
  InRange([&] {
    wait_flag<<<1, 1>>>(flag, out);
    Shared(flag) = 1;
  });
  return Read(out) == 1;
}

inline bool HostReplies(int max_replies) {
  int *words = MappedInts(), *out = DeviceInts();
  Responder responder(words, max_replies);
  InRange([&] { exchange<<<1, 1>>>(words, words + 16, out); });
  return responder.Finish() == 1 && Read(out) == 1;
}

inline bool Doorbell() {
  int* words = MappedInts();
  Responder responder(words, 1000);
  InRange([&] { ring_doorbell<<<1, 1>>>(words); });
  return responder.Finish() == 1;
}

inline bool ResidentWorker() {
  int *stop = MappedInts(), *out = DeviceInts(), *other = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  InRange([&] {
    wait_flag<<<1, 1, 0, s1>>>(stop, out);
    bystander<<<1, 32, 0, s2>>>(other);
    CHECK(cudaStreamSynchronize(s2));
    Shared(stop) = 1;
  });
  return Read(out) == 1;
}
