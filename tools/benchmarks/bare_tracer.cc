// The least that a CUPTI tracer can do: launch callbacks, and the kinds of record that
// BARE_TRACER_RECORDS names (kernel, copy, peer, memset). It throws them all away. The kinds that
// BARE_TRACER_STOPS names are switched off again after the first launches. With
// BARE_TRACER_ALL_CALLS, it also has callbacks for the other frequent calls that replaycheck
// follows. With BARE_TRACER_NOTES, it keeps the least that any journal needs of each call.
#include <cupti.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace {

constexpr size_t kBufferSize = size_t{512} << 10U;
constexpr auto kLaunchCalls = std::to_array<CUpti_CallbackId>(
    {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
     CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch});
// Two for each launch. Every benchmark makes more in its warm-up.
std::atomic<int> callbacks_before_stop = 8;

// It has no kernel arguments, and so says nothing of the memory that a launch uses.
struct Note {
  std::chrono::system_clock::rep time;
  CUpti_CallbackId call;
  cuLaunchKernel_params launch;
};
// They are overwritten in turn, which costs less than any file. Nothing reads them, so the
// attribute keeps the compiler from dropping the stores.
[[gnu::used]] std::array<Note, 1024> notes;

// A tracer that is not running would make a false baseline.
void Must(CUptiResult result) {
  if (result != CUPTI_SUCCESS) std::abort();
}

void SwitchRecords(const char* variable, decltype(&cuptiActivityEnable) change) {
  constexpr std::array kKinds = {std::pair("kernel", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
                                 std::pair("copy", CUPTI_ACTIVITY_KIND_MEMCPY),
                                 std::pair("peer", CUPTI_ACTIVITY_KIND_MEMCPY2),
                                 std::pair("memset", CUPTI_ACTIVITY_KIND_MEMSET)};
  const char* names = std::getenv(variable);
  for (const auto& [name, kind] : kKinds) {
    if (names != nullptr && std::string_view(names).find(name) != std::string_view::npos)
      Must(change(kind));
  }
}

void EnableOtherCalls(CUpti_SubscriberHandle subscriber) {
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"cuMemcpy", "cuMemset", "cuEventRecord", "cuEventQuery", "cuEventSynchronize",
       "cuEventDestroy", "cuStreamWaitEvent", "cuStreamQuery", "cuStreamSynchronize",
       "cuCtxSynchronize", "cuKernelGetFunction"});
  for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    const char* name = nullptr;
    if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS ||
        name == nullptr)
      continue;
    const auto has_call = [=](std::string_view family) {
      return std::string_view(name).starts_with(family);
    };
    // CUPTI refuses a call that is newer than the driver.
    if (std::ranges::any_of(kFamilies, has_call))
      cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void OnCall(void* /*data*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
            const void* /*info*/) {
  if (callbacks_before_stop.load(std::memory_order_relaxed) <= 0 ||
      std::ranges::count(kLaunchCalls, id) == 0)
    return;
  if (--callbacks_before_stop == 0) SwitchRecords("BARE_TRACER_STOPS", cuptiActivityDisable);
}

void NoteCall(void* data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* info) {
  OnCall(data, domain, id, info);
  const auto& call = *static_cast<const CUpti_CallbackData*>(info);
  if (call.callbackSite != CUPTI_API_ENTER) return;
  Note& note = notes[call.correlationId % notes.size()];
  note.time = std::chrono::system_clock::now().time_since_epoch().count();
  note.call = id;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
    note.launch = *static_cast<const cuLaunchKernel_params*>(call.functionParams);
}

void OnBufferWanted(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = new uint8_t[kBufferSize];
  *size = kBufferSize;
  *most_records = 0;
}

void OnBufferFilled(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                    size_t /*used*/) {
  delete[] buffer;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  const bool keeps_notes = std::getenv("BARE_TRACER_NOTES") != nullptr;
  Must(cuptiSubscribe(&subscriber, keeps_notes ? NoteCall : OnCall, nullptr));
  for (const CUpti_CallbackId id : kLaunchCalls)
    Must(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  if (std::getenv("BARE_TRACER_ALL_CALLS") != nullptr) EnableOtherCalls(subscriber);
  const char* records = std::getenv("BARE_TRACER_RECORDS");
  if (records == nullptr || *records == '\0') return 1;
  Must(cuptiActivityRegisterCallbacks(OnBufferWanted, OnBufferFilled));
  SwitchRecords("BARE_TRACER_RECORDS", cuptiActivityEnable);
  return 1;
}
