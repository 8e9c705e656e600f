// The least that a CUPTI tracer can do: launch callbacks and kernel records, all thrown away.
#include <cupti.h>

#include <cstdlib>
#include <initializer_list>

namespace {

constexpr size_t kBufferSize = size_t{512} << 10U;

void OnCall(void* /*data*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
            const void* /*info*/) {}

void OnBufferWanted(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = new uint8_t[kBufferSize];
  *size = kBufferSize;
  *most_records = 0;
}

void OnBufferFilled(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                    size_t /*used*/) {
  delete[] buffer;
}

// A tracer that is not running would make a false baseline.
void Must(CUptiResult result) {
  if (result != CUPTI_SUCCESS) std::abort();
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  Must(cuptiSubscribe(&subscriber, OnCall, nullptr));
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch}) {
    Must(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  }
  if (std::getenv("BARE_TRACER_NO_RECORDS") != nullptr) return 1;
  Must(cuptiActivityRegisterCallbacks(OnBufferWanted, OnBufferFilled));
  Must(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  return 1;
}
