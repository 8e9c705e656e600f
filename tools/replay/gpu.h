// The first GPU, through the driver alone, with a capsule's memory at its original addresses.
#pragma once

#include <cuda.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/capsule/manifest.h"
#include "common/platform/library.h"

namespace replaycheck::tools {

class ReplayGpu {
 public:
  explicit ReplayGpu(const capsule::Manifest& manifest) : manifest_(manifest) {}

  // Keeps a tool from taking the addresses as CUDA starts. It must come before that.
  void FenceAddresses() const;
  // Fails with AlreadyExists if this process has something else at one of the addresses.
  absl::Status MapMemory();
  absl::Status LoadKernel(const std::string& cubin);
  // Frees all, for the next capsule. It is no destructor, as it would wait for a stuck kernel.
  void Release();
  const std::string& name() const { return name_; }

  // These also work while the kernel runs. A write is only queued, as a module can have a thousand
  // variables. The driver takes its bytes at once, and Launch and Await wait for it.
  absl::Status Write(uint32_t region, const std::string& bytes) const;
  absl::StatusOr<std::string> Read(uint32_t region) const;
  absl::StatusOr<capsule::State> Read() const;

  absl::Status Launch() const;
  // Whether the kernel has finished in time. `timeout` goes by the clock. `patience` counts only
  // the time in which this process has the GPU, as others that share it can keep a kernel from
  // running at all.
  absl::StatusOr<bool> Await(Time timeout, std::optional<Time> patience) const;
  // Of the launch that has just finished.
  Time Duration() const;
  // Tells a profiler which launches are meant for it.
  void SetProfiling(bool on) const;

 private:
  absl::Status FinishWrites() const;
  template <class... Arguments>
  CUresult Try(const char* call, Arguments... arguments) const {
    CUresult (*function)(Arguments...) = nullptr;
    return driver_->Find(call, function) ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
  }
  template <class... Arguments>
  absl::Status Call(const char* call, Arguments... arguments) const {
    return StatusOf(call, Try(call, arguments...));
  }
  absl::Status StatusOf(const char* call, CUresult result) const;

  absl::Status Start();
  absl::Status Reserve(Address address, uint64_t size);
  absl::Status Back(Address address, uint64_t size, bool on_host);
  template <class... Arguments>
  void CallAtRelease(const char* call, Arguments... arguments) {
    releases_.emplace_back([=, this] { Try(call, arguments...); });
  }

  const capsule::Manifest& manifest_;
  absl::StatusOr<platform::Library> driver_;
  std::string name_;
  CUstream work_ = nullptr;
  CUstream copies_ = nullptr;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
  // Await records this event again and again in an idle stream, to see when the GPU answers.
  CUstream pulses_ = nullptr;
  CUevent pulse_ = nullptr;
  CUfunction function_ = nullptr;
  // Where each region is in this process.
  std::vector<CUdeviceptr> addresses_;
  std::vector<std::function<void()>> releases_;
};

}  // namespace replaycheck::tools
