// One dependency, with the profiler's markers in different places around it.
#pragma once

#include <string_view>

#include "tests/zoo/parts.cuh"

// Runs the steps in order: [ and ] are the markers, w and s launch the waiter and the setter,
// b launches a harmless kernel, and a dot waits for the device.
inline bool Steps(std::string_view steps) {
  int *flag = DeviceInts(), *out = DeviceInts(), *other = DeviceInts();
  cudaStream_t s1 = NewStream(), s2 = NewStream();
  Preload(wait_flag, set_flag);
  for (const char step : steps) {
    if (step == '[') CHECK(cudaProfilerStart());
    if (step == ']') CHECK(cudaProfilerStop());
    if (step == 'w') wait_flag<<<1, 1, 0, s1>>>(flag, out);
    if (step == 's') set_flag<<<1, 1, 0, s2>>>(flag);
    if (step == 'b') bystander<<<1, 32, 0, s2>>>(other);
    if (step == '.') CHECK(cudaDeviceSynchronize());
  }
  return Read(out) == 1;
}
