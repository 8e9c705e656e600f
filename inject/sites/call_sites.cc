#include "inject/sites/call_sites.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/doctor/libraries.h"
#include "common/platform/library.h"
#include "common/platform/words.h"

namespace replaycheck::inject {
namespace {

// Stacks are kept until exit, so this bounds their memory.
constexpr size_t kMaxSites = 20'000;

// In the name of the function that nvcc makes to launch a kernel.
constexpr std::string_view kStub = "__device_stub_";

// The driver, CUPTI, the runtime (which is often linked in) and the toolkit's headers.
bool IsCuda(const platform::SourceFrame& frame) {
  const std::string file = platform::BaseName(frame.file);
  std::string_view function = frame.function;
  // The runtime's C++ wrappers, such as cudaMalloc<T>, have mangled names.
  if (absl::ConsumePrefix(&function, "_Z"))
    function.remove_prefix(std::min(function.find_first_not_of("L0123456789"), function.size()));
  const bool runtime_call = function.size() > 4 && function.starts_with("cuda") &&
                            function[4] >= 'A' && function[4] <= 'Z';
  const bool in_runtime = runtime_call || function.starts_with("libcudart_static") ||
                          function.starts_with("__cudart") ||
                          absl::StrContains(frame.function, "cudaLaunchKernel");
  const bool in_header = file.starts_with("cuda_runtime") || file == "device_functions.h";
  const bool in_stub = file.ends_with(".stub.c") || absl::StrContains(frame.function, kStub);
  return doctor::ReadName(frame.library) || in_runtime || in_header || in_stub;
}

// A caller's own frame can be missing after a tail call, which leaves std::function's on top.
// In a stripped program, only the C library's frames have names.
bool IsStandardLibrary(const platform::SourceFrame& frame) {
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libc.so", "libpthread.so", "libstdc++.so", "kernel32.dll", "ntdll.dll", "ucrtbase.dll"});
  const std::string library = absl::AsciiStrToLower(platform::BaseName(frame.library));
  return absl::StrContains(frame.file, "/include/c++/") ||
         absl::StrContains(frame.file, R"(\include\c++\)") ||
         absl::StrContains(frame.file, R"(\VC\Tools\)") ||
         std::ranges::any_of(kLibraries,
                             [&](std::string_view name) { return library.starts_with(name); });
}

// nvcc gives each kernel a host function of the same name, which only calls the stub.
bool IsKernelHostFunction(const std::string& function, const std::string& stub) {
  const size_t at = stub.find(kStub);
  if (at == std::string::npos || function.empty()) return false;
  const std::string_view name =
      std::string_view(function).substr(function.starts_with("_Z") ? 1 : 0);
  return stub.find(name, at + kStub.size()) != std::string::npos;
}

bool IsProgramsOwn(const platform::SourceFrame& frame, const std::string& stub) {
  const bool has_name = !frame.function.empty() || !frame.file.empty();
  return has_name && !IsCuda(frame) && !IsStandardLibrary(frame) &&
         !IsKernelHostFunction(frame.function, stub);
}

}  // namespace

SiteId CallSites::Capture() {
  const SiteId line = CapturePython();
  return line != SiteId{} ? line : Add({platform::CaptureStack(), "", 0, ""});
}

SiteId CallSites::CapturePython() {
  const std::optional<SiteLocated> at = python_ ? python_->Where() : std::nullopt;
  return at ? Add({{}, at->file, at->line, at->function}) : SiteId{};
}

SiteId CallSites::Add(Key key) {
  const MutexLock lock(mutex_);
  if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
  if (keys_.size() == kMaxSites) return {};
  const auto added = ids_.emplace(std::move(key), static_cast<SiteId>(keys_.size() + 1)).first;
  keys_.push_back(&added->first);
  return added->second;
}

bool CallSites::IsPython(SiteId id) {
  const MutexLock lock(mutex_);
  return Number(id) - 1 < keys_.size() && std::get<0>(*keys_[Number(id) - 1]).empty();
}

SiteLocated CallSites::Locate(SiteId id) {
  MutexLock lock(mutex_);
  if (Number(id) - 1 >= keys_.size()) return {.id = id};
  // A key is never changed or removed, so it can be read without the lock.
  const auto& [stack, file, line, function] = *keys_[Number(id) - 1];
  lock.Unlock();
  if (stack.empty()) return {.id = id, .file = file, .line = line, .function = function};
  const std::string own = platform::LibraryOf(&kMaxSites);
  std::string stub;
  for (const uintptr_t address : stack) {
    for (const platform::SourceFrame& frame : symboliser_.Resolve(address)) {
      if (absl::StrContains(frame.function, kStub)) stub = frame.function;
      if (frame.library == own || !IsProgramsOwn(frame, stub)) continue;
      return {.id = id,
              .file = frame.file,
              .line = frame.line,
              .function = platform::Demangle(frame.function)};
    }
  }
  return {.id = id};
}

}  // namespace replaycheck::inject
