// The memory that the driver's descriptions of copies, memsets and stream memory operations name.
// Streams and graph nodes use the same ones.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "common/types/events.h"

namespace replaycheck::inject {

// Ignores an array, which has no address.
inline void AddTouch(Action& action, Address address, uint64_t size, Uses uses) {
  if (address == 0 || size == 0) return;
  if (action.touches.size() < kMaxTouches) {
    action.touches.push_back({.address = address, .size = size, .uses = uses});
  } else if ((uses & kWrites) != 0) {
    action.flags |= kHiddenWrites;
  }
}

inline void AddRows(Action& action, Address address, uint64_t width, uint64_t pitch, uint64_t rows,
                    Uses uses) {
  if (rows == 0) return;
  const bool gaps = rows > 1 && pitch != width;
  AddTouch(action, address, ((rows - 1) * pitch) + width, uses | (gaps ? kStrided : 0));
}

inline Address StartOf(CUmemorytype type, const void* host, CUdeviceptr device, uint64_t offset) {
  if (type == CU_MEMORYTYPE_ARRAY) return 0;
  return (type == CU_MEMORYTYPE_HOST ? reinterpret_cast<Address>(host) : device) + offset;
}

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Copy>
Action PitchedCopy(const Copy& copy) {
  uint64_t source_row = copy.srcY;
  uint64_t target_row = copy.dstY;
  uint64_t source_rows = copy.Height;
  uint64_t target_rows = copy.Height;
  Uses slices = 0;
  if constexpr (requires { copy.Depth; }) {
    source_row += copy.srcZ * copy.srcHeight;
    target_row += copy.dstZ * copy.dstHeight;
    if (copy.Depth > 1) {
      source_rows += (copy.Depth - 1) * copy.srcHeight;
      target_rows += (copy.Depth - 1) * copy.dstHeight;
      slices = kStrided;
    }
  }
  Action action{.kind = WorkKind::kCopy};
  AddRows(action,
          StartOf(copy.dstMemoryType, copy.dstHost, copy.dstDevice,
                  (target_row * copy.dstPitch) + copy.dstXInBytes),
          copy.WidthInBytes, copy.dstPitch, target_rows, kWrites | slices);
  AddRows(action,
          StartOf(copy.srcMemoryType, copy.srcHost, copy.srcDevice,
                  (source_row * copy.srcPitch) + copy.srcXInBytes),
          copy.WidthInBytes, copy.srcPitch, source_rows, kReads | slices);
  return action;
}

inline Action NodeMemset(const CUDA_MEMSET_NODE_PARAMS& set) {
  Action action{.kind = WorkKind::kMemset};
  AddRows(action, set.dst, set.width * set.elementSize, set.pitch, set.height, kWrites);
  return action;
}

// One wait makes the whole batch a wait.
inline Action MemoryOperations(const CUstreamBatchMemOpParams* operations, unsigned count) {
  Action action{.kind = WorkKind::kWriteValue};
  for (unsigned i = 0; operations != nullptr && i < count; ++i) {
    const CUstreamBatchMemOpType type = operations[i].operation;
    if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
      action.kind = WorkKind::kWaitValue;
      AddTouch(action, operations[i].waitValue.address,
               type == CU_STREAM_MEM_OP_WAIT_VALUE_64 ? 8 : 4, kPolls | kStrong);
    } else if (type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
      AddTouch(action, operations[i].writeValue.address,
               type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8 : 4, kWrites | kStrong);
    }
  }
  return action;
}

}  // namespace replaycheck::inject
