// The private line between the fake driver and the fake CUPTI.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <cstdlib>

#define FAKE_API extern "C"

namespace fake {

struct Ran {
  CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_INVALID;
  uint32_t call = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t node = 0;
  // For a copy.
  uint32_t stream = 0;
  uint64_t bytes = 0;
  bool to_host = false;
};

// Of each record in CUPTI's buffers.
inline constexpr size_t kRecordSize = 256;

struct Tool {
  void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* info);
  void (*ran)(const Ran& work);
};

inline int Setting(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : static_cast<int>(std::strtol(text, nullptr, 10));
}

}  // namespace fake

FAKE_API void fakeAttachTool(const fake::Tool* tool);
FAKE_API uint64_t fakeNodeId(CUgraphNode node);
