// A hint to the processor's cache.
#pragma once

#include <cstddef>
#include <span>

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

// Likewise for all of an object. Unless this is inlined, and so is a caller that does nothing else,
// GCC finds that it has no effect, and drops the call.
[[gnu::always_inline]] inline void PrefetchWhole(const auto& object) {
  const std::span bytes(reinterpret_cast<const char*>(&object), sizeof(object));
  for (size_t at = 0; at < bytes.size(); at += kCacheLine) Prefetch(&bytes[at]);
  Prefetch(&bytes.back());
}

}  // namespace replaycheck::platform
