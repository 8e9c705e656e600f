// How the fake driver reports a call to the tool.
#pragma once

#include <atomic>
#include <type_traits>

#include "tests/fakes/tool.h"

namespace fake {

inline std::atomic<const Tool*> tool{nullptr};
inline std::atomic<uint32_t> call_count{0};
inline thread_local uint32_t this_call = 0;
inline thread_local CUdevice current_device = 0;

inline CUcontext ContextOf(CUdevice device) {
  return reinterpret_cast<CUcontext>(uintptr_t{64} << device);
}
inline CUcontext Context() { return ContextOf(current_device); }

template <class Body>
CUresult Traced(CUpti_CallbackId id, const void* params, const Body& body) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData info{};
  info.functionParams = params;
  info.functionReturnValue = &result;
  info.context = Context();
  info.correlationId = ++call_count;
  const Tool* attached = tool;
  if (attached != nullptr) attached->callback(CUPTI_CB_DOMAIN_DRIVER_API, id, &info);
  this_call = info.correlationId;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
  } else {
    result = body();
  }
  info.callbackSite = CUPTI_API_EXIT;
  if (attached != nullptr) attached->callback(CUPTI_CB_DOMAIN_DRIVER_API, id, &info);
  return result;
}

}  // namespace fake

// Reports the call with its parameters in their order, around the body that follows.
#define TRACED(name, ...)                  \
  const name##_params params{__VA_ARGS__}; \
  const CUpti_CallbackId id = CUPTI_DRIVER_TRACE_CBID_##name
