// A wait with a time limit, so that an example reports a failure where a real program would hang.
#pragma once

__device__ inline bool WaitUntilSet(const volatile int* flag) {
  constexpr long long kPatienceCycles = 3'000'000'000;
  const long long start = clock64();
  while (*flag == 0) {
    if (clock64() - start > kPatienceCycles) return false;
  }
  return true;
}
