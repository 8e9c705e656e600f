// What the files of the fake driver share.
#pragma once

#include "tests/fakes/gpu.h"
#include "tests/fakes/traced.h"

struct CUfunc_st {
  std::string name;
  const fake::Kernel* kernel;
};
struct CUstream_st {
  static inline std::atomic<uint32_t> count{0};
  const uint32_t id = ++count;
  fake::Queue queue;
  std::atomic<CUgraph> capture{nullptr};
  std::atomic<bool> destroyed{false};
};

namespace fake {

uint64_t Now();
CUstream_st& StreamOf(CUstream handle);
// It completes the record with the call and the times.
std::function<void()> Timed(Ran record, std::function<void()> work);
Arguments ArgumentsOf(CUfunction function, void** pointers);
// Under the fake ncu, runs a selected kernel after all earlier work. False for any other.
bool ProfileAlone(CUfunction function, unsigned blocks, const Arguments& arguments);
CUgraphNode AddKernelNode(CUgraph graph, CUfunction function, unsigned blocks,
                          const Arguments& arguments);

}  // namespace fake
