// What a process can tell of the ncu that it runs in.
#pragma once

#include <string_view>

namespace replaycheck::ncu {

// ncu sets it in the program, to the folder of its own libraries.
inline constexpr const char* kFolderVariable = "NV_COMPUTE_PROFILER_PERFWORKS_DIR";

// The one library of that folder which this one can stand in for, and the real one's name beside
// it.
inline constexpr std::string_view kStandIn = "libTreeLauncherTargetUpdatePreloadInjection.so";
inline constexpr std::string_view kDisplaced = "displaced-by-replaycheck.so";

// These inject their own library, and refuse to start where the driver is told of another. The last
// is a helper of nsys.
constexpr bool IsProfiler(std::string_view program) {
  return program == "ncu" || program == "nsys" || program == "CudaGpuInfoDumper";
}

}  // namespace replaycheck::ncu
