// A fake NVML, whose GPU has the load and the modes that the FAKE_ variables give.
#include "tests/fakes/tool.h"

FAKE_API int nvmlInit_v2() { return 0; }

FAKE_API int nvmlDeviceGetHandleByPciBusId_v2(const char* /*id*/, void** /*device*/) { return 0; }

FAKE_API int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* percent) {
  *percent = fake::Setting("FAKE_GPU_LOAD", 100);
  return 0;
}

FAKE_API int nvmlDeviceGetMigMode(void* /*device*/, unsigned* mode, unsigned* /*pending*/) {
  *mode = fake::Setting("FAKE_MIG", 0);
  return 0;
}

FAKE_API int nvmlDeviceGetVirtualizationMode(void* /*device*/, unsigned* mode) {
  *mode = fake::Setting("FAKE_VIRTUALIZATION", 0);
  return 0;
}

FAKE_API int nvmlSystemGetConfComputeState(unsigned* state) {
  state[1] = fake::Setting("FAKE_CONFIDENTIAL", 0);
  return 0;
}
