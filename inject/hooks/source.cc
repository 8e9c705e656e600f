#include "inject/hooks/source.h"

#include <atomic>

#include "common/code/image.h"
#include "common/ncu/range_calls.h"
#include "common/platform/files.h"
#include "inject/hooks/interpose.h"
#include "inject/recorder/guarded.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject::hooks {
namespace {

constinit std::atomic<HookSource*> hook_source{nullptr};
constinit std::atomic<bool> missed_calls{false};
constinit std::atomic<bool> initialised{false};

template <class T>
T As(uint64_t word) {
  return reinterpret_cast<T>(word);
}

}  // namespace

decltype(Hook::around) HookSource::AroundOf(std::string_view name) {
  if (name == "cuInit") return AroundInit;
  if (name == "cuProfilerStart" || name == "cuProfilerStop") return AroundMarker;
  if (name == "cuModuleLoad" || name == "cuLibraryLoadFromFile") return Around<nullptr, LoadedFile>;
  if (name.starts_with("cuModuleLoad") || name == "cuLibraryLoadData")
    return Around<nullptr, Loaded>;
  if (name == "cuModuleUnload" || name == "cuLibraryUnload") return Around<Unloading, nullptr>;
  if (name == "cuModuleGetFunction" || name == "cuLibraryGetKernel")
    return Around<nullptr, LookedUp>;
  if (name == "cuKernelGetFunction") return Around<nullptr, Converted>;
  if (name.starts_with("cuCtxDestroy")) return Around<Destroying, nullptr>;
  if (name == "cuDevicePrimaryCtxRetain") return Around<nullptr, Retained>;
  if (name.starts_with("cuDevicePrimaryCtxReset")) return Around<Resetting, nullptr>;
  if (name.starts_with("cuDevicePrimaryCtxRelease")) return Around<nullptr, Released>;
  return FindCall(name).row != nullptr ? Around<nullptr, nullptr> : nullptr;
}

void HookSource::Start() { hook_source = this; }

void HookSource::Disarm() { hook_source = nullptr; }

void HookSource::NoteMissedCalls() { missed_calls = true; }

void HookSource::Flush() {
  if (missed_calls || ThunksRanOut())
    journal_.Append(EvidenceLost{"some driver calls were made past the hooks; use --source cupti"});
}

int HookSource::AroundInit(const Hook& hook, const Arguments& arguments) {
  if (own_calls) return hook.Forward(arguments);
  const OwnCalls own;
  const int result = hook.Forward(arguments);
  if (result != CUDA_SUCCESS) return result;
  OnDriverStarted();
  initialised = true;
  return result;
}

// The program's own markers would start and end the ranges that are inserted.
int HookSource::AroundMarker(const Hook& hook, const Arguments& arguments) {
  const HookSource* self = hook_source;
  if (self != nullptr && !own_calls && self->recorder_.ranges().inserts_ranges())
    return CUDA_SUCCESS;
  return Around<nullptr, nullptr>(hook, arguments);
}

template <HookSource::Step kBefore, HookSource::Step kAfter>
int HookSource::Around(const Hook& hook, const Arguments& arguments) {
  if (own_calls) return hook.Forward(arguments);
  // What the driver or a profiler calls meanwhile is not the program's either.
  const OwnCalls own;
  if (HookSource* self = hook_source.load(std::memory_order_acquire)) {
    if (!self->journal_.stopped()) return self->Trace(hook, arguments, kBefore, kAfter);
  }
  const int result = hook.Forward(arguments);
  // CUDA was started before the hooks were in place, as by a constructor of a linked library.
  if (result == CUDA_SUCCESS && !initialised.exchange(true)) {
    NoteMissedCalls();
    OnDriverStarted();
  }
  return result;
}

int HookSource::Trace(const Hook& hook, const Arguments& arguments, Step before, Step after) {
  const CallRow* row = hook.match.row;
  Arguments params;
  Call call{.params = params.data(), .per_thread = hook.match.per_thread, .name = hook.name};
  Guarded(journal_, [&] {
    driver_.ctx_get_current(&call.context);
    if (row != nullptr && row->pack != nullptr) row->pack(arguments, params.data());
    if (recorder_.ranges().InRange() &&
        ncu::SupportInRange(hook.name) != ncu::RangeSupport::kAccepted)
      recorder_.ranges().NoteCallInRange(hook.name);
    if (row != nullptr && row->enter != nullptr) row->enter(recorder_, call);
    if (before != nullptr) before(*this, call, arguments);
  });
  const int result = hook.Forward(arguments);
  call.result = static_cast<CUresult>(result);
  Guarded(journal_, [&] {
    if (after != nullptr && call.ok()) after(*this, call, arguments);
    if (row != nullptr && row->exit != nullptr) row->exit(recorder_, call);
  });
  return result;
}

void HookSource::Loaded(HookSource& self, const Call& call, const Arguments& arguments) {
  self.loads_.Loaded(*As<void**>(arguments[0]), call.context,
                     code::ImageAt(As<const void*>(arguments[1])));
  // A library that links the driver loads its kernels before it launches them.
  RedirectImports();
}

void HookSource::LoadedFile(HookSource& self, const Call& call, const Arguments& arguments) {
  const auto file = platform::MappedFile::Open(As<const char*>(arguments[1]));
  self.loads_.Loaded(*As<void**>(arguments[0]), call.context, file.ok() ? (*file)->bytes() : "");
}

void HookSource::LookedUp(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  self.recorder_.kernels().NoteName(*As<void**>(arguments[0]), As<const char*>(arguments[2]));
}

void HookSource::Converted(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  Kernels& kernels = self.recorder_.kernels();
  kernels.NoteName(*As<void**>(arguments[0]), kernels.NotedName(As<void*>(arguments[1])));
}

void HookSource::Unloading(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  self.loads_.Unloading(As<void*>(arguments[0]));
}

void HookSource::EndContext(CUcontext context) {
  if (context != nullptr) recorder_.ContextDestroying(context);
}

void HookSource::Destroying(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  self.EndContext(As<CUcontext>(arguments[0]));
}

void HookSource::Retained(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  const MutexLock lock(self.mutex_);
  self.primary_[static_cast<CUdevice>(arguments[1])] = *As<CUcontext*>(arguments[0]);
}

void HookSource::Resetting(HookSource& self, const Call& /*call*/, const Arguments& arguments) {
  MutexLock lock(self.mutex_);
  CUcontext context = self.primary_[static_cast<CUdevice>(arguments[0])];
  lock.Unlock();
  self.EndContext(context);
}

// A primary context ends with its last release.
void HookSource::Released(HookSource& self, const Call& call, const Arguments& arguments) {
  unsigned flags = 0;
  int in_use = 1;
  self.driver_.primary_ctx_get_state(static_cast<CUdevice>(arguments[0]), &flags, &in_use);
  if (in_use == 0) Resetting(self, call, arguments);
}

}  // namespace replaycheck::inject::hooks
