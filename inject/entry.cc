// The library's only entry points: one for the driver, one for NVTX, and its constructor.
#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <string>

#include "common/platform/files.h"
#include "common/platform/library.h"
#include "common/platform/process.h"
#include "inject/nvtx.h"
#include "inject/session.h"

namespace replaycheck::inject {
namespace {

constexpr const char* kCudaVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";

NvtxReach nvtx_reach = NvtxReach::kFull;

// Being loaded is all that happens in a process that never uses CUDA. The driver reads its variable
// when it starts, and each NVTX client reads the other at its first call.
__attribute__((constructor)) void OnLoad() {
  try {
    const std::filesystem::path own = std::filesystem::absolute(platform::LibraryOf(&nvtx_reach));
    const auto is_own = [&](const std::string& path) {
      return std::filesystem::path(path).filename() == own.filename();
    };
    const bool preloaded =
        platform::GetVariable("LD_PRELOAD").value_or("").find(own.filename().string()) !=
        std::string::npos;
    if (!platform::GetVariable(kCudaVariable) && preloaded)
      platform::SetVariable(kCudaVariable, own.string());
    if (const std::optional<std::string> tool = platform::GetVariable(kNvtxVariable)) {
      if (!is_own(*tool)) nvtx_reach = NvtxReach::kOtherTool;
    } else if (is_own(platform::GetVariable(kCudaVariable).value_or(""))) {
      platform::SetVariable(kNvtxVariable, own.string());
      if (!preloaded) nvtx_reach = NvtxReach::kAfterCudaStart;
    }
  } catch (const std::exception&) {
    nvtx_reach = NvtxReach::kAfterCudaStart;
  }
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  try {
    StartSession(nvtx_reach);
  } catch (const std::exception&) {
    platform::Write(platform::Output::kError,
                    "replaycheck: could not start; the program runs unchecked\n");
  }
  return 1;
}

extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    const void* (*get_export_table)(uint32_t)) {
  return nvtx::Attach(get_export_table);
}

}  // namespace replaycheck::inject
