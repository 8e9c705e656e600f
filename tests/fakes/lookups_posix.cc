// The other ways in which a program reaches the driver, and programs with a CUPTI client.
#include <cupti.h>
#include <dlfcn.h>

#include "tests/fakes/program.h"
#include "tests/fakes/tool.h"

namespace fake {
namespace {

template <class Function>
Function* Find(const char* library, const char* name) {
  return reinterpret_cast<Function*>(
      dlsym(library == nullptr ? RTLD_DEFAULT : dlopen(library, RTLD_NOW), name));
}

#define IN_CUPTI(function) Find<decltype(function)>("libcupti.so.13", #function)

bool WithLauncher(decltype(cuLaunchKernel)* function) {
  launcher = function;
  return Mechanisms().at("consumer_first")();
}

// As the runtime does.
bool ByProcAddress() {
  void* function = nullptr;
  Find<decltype(cuGetProcAddress)>("libcuda.so.1", "cuGetProcAddress_v2")(
      "cuLaunchKernel", &function, CUDA_VERSION, 0, nullptr);
  return WithLauncher(reinterpret_cast<decltype(cuLaunchKernel)*>(function));
}

// The program has its own posix_fallocate, and the C library's comes next.
bool OtherLookUps() {
  const bool next = dlsym(RTLD_NEXT, "posix_fallocate") ==
                        dlsym(dlopen("libc.so.6", RTLD_NOW), "posix_fallocate") &&
                    dlsym(RTLD_NEXT, "dlsym") == dlsym(RTLD_DEFAULT, "dlsym");
  const bool absent = dlsym(RTLD_DEFAULT, "cuMemAllocPitch_v2") == nullptr && dlerror() != nullptr;
  const bool present = dlsym(RTLD_DEFAULT, "cuInit") != nullptr && dlerror() == nullptr;
  return next && absent && present && Mechanisms().at("plain")();
}

bool OwnClient() {
  StartCuda();
  CUpti_SubscriberHandle handle = nullptr;
  const auto subscribe = IN_CUPTI(cuptiSubscribe);
  return Mechanisms().at("plain")() &&
         subscribe(
             &handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr) ==
             CUPTI_SUCCESS;
}

// It makes two copies, around a launch whose pointers the probe reads with copies of its own.
bool OwnRecords() {
  static size_t in_buffers = 0;
  static size_t read = 0;
  CUstream stream = NewStream();
  CUpti_SubscriberHandle handle = nullptr;
  IN_CUPTI(cuptiSubscribe)(
      &handle, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  IN_CUPTI(cuptiActivityRegisterCallbacks)(
      [](uint8_t** buffer, size_t* size, size_t* /*most_records*/) {
        alignas(8) static std::array<uint8_t, 64 * kRecordSize> room;
        *buffer = room.data();
        *size = room.size();
      },
      [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
        in_buffers += used / kRecordSize;
        CUpti_Activity* record = nullptr;
        while (IN_CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_SUCCESS) ++read;
      });
  IN_CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY);
  const auto download = [&] {
    cuMemcpyDtoHAsync(reinterpret_cast<void*>(PinnedWords()), DeviceWords(), sizeof(int), stream);
    cuStreamSynchronize(stream);
  };
  download();
  const bool right = Mechanisms().at("behind_pointer")();
  download();
  IN_CUPTI(cuptiActivityFlushAll)(0);
  return right && in_buffers > 2 && read == 2;
}

// It never subscribes, and would end the program if this call failed.
bool OwnClock() {
  StartCuda();
  const auto use_clock = IN_CUPTI(cuptiActivityRegisterTimestampCallback);
  return use_clock([] { return uint64_t{1}; }) == CUPTI_SUCCESS && Mechanisms().at("plain")();
}

// FAKE_PLUGIN links the driver and CUPTI, and is loaded once CUDA has started.
bool Plugin() {
  StartCuda();
  launcher = Find<decltype(cuLaunchKernel)>(FAKE_PLUGIN, "PluginLaunch");
  return Mechanisms().at("consumer_first")();
}

bool LinkedClient() {
  const auto subscribe = Find<bool()>(FAKE_PLUGIN, "PluginSubscribe");
  return Mechanisms().at("plain")() && subscribe();
}

}  // namespace

Scenarios LookUps() {
  return {{"by_handle",
           [] {
             return WithLauncher(Find<decltype(cuLaunchKernel)>("libcuda.so.1", "cuLaunchKernel"));
           }},
          {"by_default_scope",
           [] { return WithLauncher(Find<decltype(cuLaunchKernel)>(nullptr, "cuLaunchKernel")); }},
          {"by_proc_address", ByProcAddress},
          {"by_plugin", Plugin},
          {"other_look_ups", OtherLookUps},
          {"own_client", OwnClient},
          {"own_records", OwnRecords},
          {"own_clock", OwnClock},
          {"linked_client", LinkedClient}};
}

}  // namespace fake
