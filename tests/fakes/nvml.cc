// A fake NVML, whose GPU has the load that FAKE_GPU_LOAD gives.
#include <cstdlib>

#include "tests/fakes/tool.h"

FAKE_API int nvmlInit_v2() { return 0; }

FAKE_API int nvmlDeviceGetHandleByPciBusId_v2(const char* /*id*/, void** /*device*/) { return 0; }

FAKE_API int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* percent) {
  const char* load = std::getenv("FAKE_GPU_LOAD");
  *percent = load == nullptr ? 100 : std::strtoul(load, nullptr, 10);
  return 0;
}
