// A hint to the processor's cache.
#pragma once

#ifdef _MSC_VER
#include <xmmintrin.h>
#endif

namespace replaycheck::platform {

// Starts to fetch memory that is about to be written. The address need not be mapped.
inline void Prefetch(const char* address) {
#ifdef _MSC_VER
  _mm_prefetch(address, _MM_HINT_T0);
#else
  __builtin_prefetch(address, /*rw=*/1);
#endif
}

}  // namespace replaycheck::platform
