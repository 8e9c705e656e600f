#include "inject/capture/memory_copier.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "common/platform/process.h"

namespace replaycheck::inject {
namespace {

// A block takes under a millisecond, unless its copy is stuck behind a kernel.
constexpr std::chrono::seconds kBlockTimeout{2};
constexpr std::chrono::microseconds kBetweenQueries{20};

}  // namespace

CUresult AwaitResult(const std::function<CUresult()>& query, Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  CUresult result = query();
  for (; result == CUDA_ERROR_NOT_READY && Clock::now() < deadline; result = query())
    platform::Pause(kBetweenQueries);
  return result;
}

InContext::InContext(const Driver& driver, CUcontext context) : driver_(driver) {
  driver_.exchange_capture_mode(&mode_);
  driver_.ctx_get_current(&outer_);
  driver_.ctx_set_current(context);
}

InContext::~InContext() {
  driver_.ctx_set_current(outer_);
  driver_.exchange_capture_mode(&mode_);
}

MemoryCopier::MemoryCopier(const Driver& driver, const Allocations& allocations,
                           std::atomic<uint64_t>& blocks_read)
    : driver_(driver), allocations_(allocations), blocks_read_(blocks_read) {
  if (driver_.stream_create(&stream_, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS ||
      driver_.mem_host_alloc(&buffer_, capsule::kBlockSize, 0) != CUDA_SUCCESS)
    buffer_ = nullptr;
}

absl::Status MemoryCopier::Read(const capsule::Region& region, uint64_t offset,
                                std::span<char> bytes) {
  absl::Status status;
  for (size_t at = 0; at < bytes.size() && status.ok(); at += capsule::kBlockSize)
    status = ReadBlock(region, offset + at,
                       bytes.subspan(at, std::min(capsule::kBlockSize, bytes.size() - at)));
  return status;
}

absl::Status MemoryCopier::ReadBlock(const capsule::Region& region, uint64_t offset,
                                     std::span<char> bytes) {
  ++blocks_read_;
  const Address address = region.address + offset;
  const auto failure = [&](const std::string& why) {
    return absl::UnavailableError(
        absl::StrCat("its memory at 0x", absl::Hex(region.address), " ", why));
  };
  if (region.variable.empty() && allocations_.KindOf(address) != region.kind)
    return failure("was freed before it could be read");
  if (OnHost(region.kind))
    return allocations_.ReadOnHost(address, bytes) ? absl::OkStatus() : failure("cannot be read");
  if (buffer_ == nullptr) return failure("cannot be read, for lack of a pinned buffer");
  if (copy_is_stuck_ && driver_.stream_query(stream_) == CUDA_ERROR_NOT_READY)
    return failure("cannot be read while other kernels run");
  CUresult result = driver_.memcpy_to_host_async(buffer_, address, bytes.size(), stream_);
  if (result == CUDA_SUCCESS)
    result = AwaitResult([&] { return driver_.stream_query(stream_); }, kBlockTimeout);
  copy_is_stuck_ = result == CUDA_ERROR_NOT_READY;
  if (result == CUDA_SUCCESS) {
    std::memcpy(bytes.data(), buffer_, bytes.size());
    return absl::OkStatus();
  }
  if (result != CUDA_ERROR_NOT_READY)
    return failure(absl::StrCat("cannot be read: CUDA error ", result));
  return failure("cannot be read while other kernels run");
}

}  // namespace replaycheck::inject
