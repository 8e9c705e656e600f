// A library that links the driver and CUPTI, as an extension of Python does.
#include "tests/fakes/tool.h"

FAKE_API CUresult PluginLaunch(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                               unsigned by, unsigned bz, unsigned shared, CUstream stream,
                               void** arguments, void** extra) {
  return cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra);
}

FAKE_API bool PluginSubscribe() {
  CUpti_SubscriberHandle handle = nullptr;
  return cuptiSubscribe(
             &handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr) ==
         CUPTI_SUCCESS;
}
