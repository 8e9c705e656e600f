// The program's kernels. Each one's name and code are worked out once, at its first launch.
//
// A launch finds its kernel in a cache of the thread's own, or else by handle, or else by module
// and name. Only then is the code decoded, which happens without the lock.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <deque>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/code/binding.h"
#include "common/journal/writer.h"
#include "common/types/code.h"
#include "inject/cuda/driver.h"
#include "inject/kernels/modules.h"
#include "inject/objects/allocations.h"
#include "inject/probe/hold_policy.h"
#include "inject/support/locks.h"

namespace replaycheck::inject {

// Never freed.
struct Kernel {
  explicit Kernel(KernelCode summary) : code(std::move(summary)) {}

  std::string symbol;
  const KernelCode code;
  // For a capsule. The cubin is unset unless it is certain which one the kernel comes from.
  CUmodule module = nullptr;
  std::weak_ptr<const Module> cubin;
  // It has a wait loop, or makes a volatile or atomic store that another's wait loop could see.
  bool communicates = false;

  // Every launch uses the rest, so it lies together.
  HoldPolicy policy;
  KernelId id{};
  std::atomic<uint32_t> sites_taken{0};
  std::vector<Address> globals;
  const code::Binder binder{code};
};

class Kernels {
 public:
  Kernels(const Driver& driver, journal::Writer& journal, Modules& modules,
          Allocations& allocations)
      : driver_(driver), journal_(journal), modules_(modules), allocations_(allocations) {}

  // `handle` is a CUfunction or a CUkernel, and `symbol` its name if the caller has it. Takes no
  // lock once this thread has seen the handle.
  Kernel& Find(CUcontext context, CUfunction handle, const char* symbol)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    Slot& slot = cache_[absl::Hash<CUfunction>()(handle) % cache_.size()];
    const uint64_t generation = generation_.load(std::memory_order_acquire);
    for (const Cached& cached : slot) {
      if (cached.handle == handle && cached.context == context && cached.generation == generation)
          [[likely]]
        return *cached.kernel;
    }
    Kernel& kernel = FindByHandle(context, handle, symbol);
    const Cached found{
        .context = context, .handle = handle, .generation = generation, .kernel = &kernel};
    slot = {found, slot.front()};
    return kernel;
  }

  // The arguments of a launch, in either of the driver's two forms.
  code::Binding BindingOf(const Kernel& kernel, void** arguments, void** extra) const {
    return {.arguments = arguments,
            .packed = arguments == nullptr ? PackedIn(extra) : std::string_view(),
            .globals = kernel.globals,
            .pages = &allocations_.pages()};
  }

  // A driver before CUDA 12.3 cannot tell a handle's name, so the hooks note it when the program
  // looks a kernel up, or turns a CUkernel into a CUfunction.
  void NoteName(const void* handle, std::string name) ABSL_LOCKS_EXCLUDED(mutex_);
  // Empty if none was noted.
  std::string NotedName(const void* handle) ABSL_LOCKS_EXCLUDED(mutex_);

  // The driver may hand out an unloaded kernel's handle again.
  void ForgetHandles() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Cached {
    CUcontext context;
    CUfunction handle;
    uint64_t generation;
    Kernel* kernel;
  };
  // The newer comes first. With room for only one, a quarter of the 40 kernels of a training step
  // would displace each other, at the cost of a lock each time.
  using Slot = std::array<Cached, 2>;
  // It takes 4 KiB in each thread.
  static inline thread_local std::array<Slot, 64> cache_{};

  static std::string_view PackedIn(void** extra);
  Kernel& FindByHandle(CUcontext context, CUfunction handle, const char* symbol)
      ABSL_LOCKS_EXCLUDED(mutex_);
  Kernel& Resolve(CUcontext context, CUfunction handle, const char* symbol)
      ABSL_LOCKS_EXCLUDED(mutex_);
  KernelCode ReadCode(CUfunction function, const std::string& name,
                      const std::vector<std::shared_ptr<const Module>>& modules) const;
  Address FindGlobal(CUcontext context, CUmodule module, const std::string& name);

  const Driver& driver_;
  journal::Writer& journal_;
  Modules& modules_;
  Allocations& allocations_;
  // Grows whenever handles may have changed their meaning, which empties every thread's cache.
  std::atomic<uint64_t> generation_{1};
  Mutex mutex_{lock_level::kTable};
  std::deque<Kernel> all_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::pair<CUcontext, CUfunction>, Kernel*> by_handle_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::tuple<CUmodule, uint32_t, std::string>, Kernel*> by_name_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const void*, std::string> noted_names_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace replaycheck::inject
