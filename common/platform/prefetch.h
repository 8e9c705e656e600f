// A hint to the processor's cache.
#pragma once

#include <cstddef>

#ifdef _MSC_VER
#include <xmmintrin.h>
#endif

namespace replaycheck::platform {

inline constexpr size_t kCacheLine = 64;

// Starts to fetch memory that is about to be used. The address need not be mapped.
inline void Prefetch(const char* address) {
#ifdef _MSC_VER
  _mm_prefetch(address, _MM_HINT_T0);
#else
  __builtin_prefetch(address);
#endif
}

}  // namespace replaycheck::platform
