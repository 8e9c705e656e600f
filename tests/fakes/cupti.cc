// A fake libcupti. Like the real one, it delivers only the callbacks and records that were enabled,
// and records out of order. These variables make it misbehave:
//   FAKE_CUPTI_FAIL=<function>  FAKE_CUPTI_TAKEN=1  FAKE_CUPTI_DROP=1  FAKE_CUPTI_VERSION=<number>
//   FAKE_CUPTI_DIES=1  FAKE_CUPTI_NEWER_CALLS=<names of driver calls that it knows besides>
//   FAKE_CUPTI_STAYS_OFF=1, for records that were switched off
// FAKE_CUPTI_ALL_OFF=<file> names a file that it creates when the last kind of record goes off.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <semaphore>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

#include "tests/fakes/system.h"
#include "tests/fakes/tool.h"

namespace {

using fake::kRecordSize;
static_assert(sizeof(CUpti_ActivityKernel9) <= kRecordSize);

CUpti_CallbackFunc subscriber = nullptr;
bool given_clock = false;
std::array<std::atomic<bool>, CUPTI_DRIVER_TRACE_CBID_SIZE> driver_enabled;
std::array<std::atomic<bool>, CUPTI_CBID_RESOURCE_SIZE> resource_enabled;
std::array<std::atomic<bool>, CUPTI_ACTIVITY_KIND_COUNT> kind_enabled;
std::atomic<bool> ever_disabled{false};
std::chrono::steady_clock::time_point kernels_off_at;
// The real CUPTI can lose all later kernels once all kinds of record have gone off together.
std::atomic<bool> loses_kernels{false};
CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
std::mutex& mutex = *new std::mutex;
std::vector<fake::Ran>& held_back = *new std::vector<fake::Ran>;

bool Fails(std::string_view function) {
  const char* failing = std::getenv("FAKE_CUPTI_FAIL");
  return failing != nullptr && function == failing;
}

template <class Record>
void Fill(const fake::Ran& work, uint8_t* at) {
  Record record{};
  record.kind = work.kind;
  record.correlationId = work.call;
  // Under WDDM its own clock counts from the machine's start.
  const uint64_t epoch =
      std::getenv("FAKE_BATCHES") != nullptr && !given_clock ? uint64_t{1} << 60U : 0;
  record.start = work.start - epoch;
  record.end = work.end - epoch;
  record.graphNodeId = work.node;
  record.streamId = work.stream;
  if constexpr (requires { record.copyKind; }) {
    record.copyKind =
        work.to_host ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
    record.bytes = work.bytes;
  }
  std::memcpy(at, &record, sizeof record);
}

// As with the real one, it bears the program's name.
void StartThread() {
  std::thread([] {
    std::ignore = std::binary_semaphore(0).try_acquire_for(std::chrono::hours(1));
  }).detach();
}

void Deliver() {
  while (!held_back.empty()) {
    uint8_t* buffer = nullptr;
    size_t size = 0;
    size_t most = 0;
    request_buffer(&buffer, &size, &most);
    size_t used = 0;
    for (; !held_back.empty() && used + kRecordSize <= size;
         used += kRecordSize, held_back.pop_back()) {
      const fake::Ran& work = held_back.back();
      if (work.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        Fill<CUpti_ActivityKernel9>(work, buffer + used);
      if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY) Fill<CUpti_ActivityMemcpy5>(work, buffer + used);
      if (work.kind == CUPTI_ACTIVITY_KIND_MEMSET) Fill<CUpti_ActivityMemset4>(work, buffer + used);
    }
    complete_buffer(nullptr, 0, buffer, size, used);
  }
}

const fake::Tool kTool = {
    .callback =
        [](CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* info) {
          if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED)
            StartThread();
          const bool enabled = domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver_enabled.at(id)
                                                                    : resource_enabled.at(id);
          if (enabled) subscriber(nullptr, domain, id, info);
        },
    .ran =
        [](const fake::Ran& work) {
          if (!kind_enabled.at(work.kind)) return;
          if (loses_kernels && work.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) return;
          const std::scoped_lock lock(mutex);
          held_back.push_back(work);
          if (held_back.size() == 1000) Deliver();
        }};

}  // namespace

#define FAIL_IF_ASKED() \
  if (Fails(__func__)) return CUPTI_ERROR_UNKNOWN

FAKE_API CUptiResult cuptiGetVersion(uint32_t* version) {
  FAIL_IF_ASKED();
  const char* text = std::getenv("FAKE_CUPTI_VERSION");
  *version = text != nullptr ? std::strtoul(text, nullptr, 10) : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** text) {
  FAIL_IF_ASKED();
  *text = "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback,
                                    void* /*data*/) {
  FAIL_IF_ASKED();
  if (std::getenv("FAKE_CUPTI_TAKEN") != nullptr || subscriber != nullptr)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber = callback;
  StartThread();
  fakeAttachTool(&kTool);
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  fakeAttachTool(nullptr);
  subscriber = nullptr;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*handle*/,
                                         CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  FAIL_IF_ASKED();
  if (domain == CUPTI_CB_DOMAIN_STATE) {
    if (std::getenv("FAKE_CUPTI_DIES") == nullptr) return CUPTI_SUCCESS;
    const CUpti_StateData state{.notification = {.result = CUPTI_ERROR_UNKNOWN, .message = ""}};
    subscriber(nullptr, domain, id, &state);
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    resource_enabled.at(id) = enable != 0;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_INVALID) {
    for (std::atomic<bool>& enabled : driver_enabled) enabled = enable != 0;
  } else if (id < driver_enabled.size()) {
    driver_enabled.at(id) = enable != 0;
  } else {
    // The real one refuses a call that is newer than the driver.
    const char* name = nullptr;
    cuptiGetCallbackName(domain, id, &name);
    if (fake::Symbol(fake::Load(fake::kDriver), name) == nullptr)
      return CUPTI_ERROR_INVALID_PARAMETER;
  }
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, uint32_t id,
                                          const char** name) {
  FAIL_IF_ASKED();
  static const std::map<uint32_t, const char*> kNames = {
      {CUPTI_DRIVER_TRACE_CBID_INVALID, "INVALID"},
#include "callback_names.inc"
  };
  static const auto* const kNewer = [] {
    auto* names = new std::vector<std::string>;
    const char* text = std::getenv("FAKE_CUPTI_NEWER_CALLS");
    std::istringstream words(text == nullptr ? "" : text);
    for (std::string word; words >> word;) names->push_back(word);
    return names;
  }();
  if (id >= CUPTI_DRIVER_TRACE_CBID_SIZE && id - CUPTI_DRIVER_TRACE_CBID_SIZE < kNewer->size()) {
    *name = (*kNewer)[id - CUPTI_DRIVER_TRACE_CBID_SIZE].c_str();
    return CUPTI_SUCCESS;
  }
  const auto found = kNames.find(id);
  if (found == kNames.end()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->second;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  FAIL_IF_ASKED();
  *id = fakeNodeId(node);
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                                    CUpti_BuffersCallbackCompleteFunc complete) {
  FAIL_IF_ASKED();
  request_buffer = request;
  complete_buffer = complete;

  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc /*clock*/) {
  FAIL_IF_ASKED();
  given_clock = true;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  FAIL_IF_ASKED();
  // It serialises kernels.
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) std::abort();
  if (ever_disabled && std::getenv("FAKE_CUPTI_STAYS_OFF") != nullptr) return CUPTI_ERROR_UNKNOWN;
  kind_enabled.at(kind) = true;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  FAIL_IF_ASKED();
  ever_disabled = true;
  kind_enabled.at(kind) = false;
  const auto now = std::chrono::steady_clock::now();
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) kernels_off_at = now;
  if (std::ranges::any_of(kind_enabled, std::identity())) return CUPTI_SUCCESS;
  if (now - kernels_off_at < std::chrono::milliseconds(1)) loses_kernels = true;
  if (const char* path = std::getenv("FAKE_CUPTI_ALL_OFF")) std::ofstream(path).put('\n');
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used,
                                                CUpti_Activity** record) {
  FAIL_IF_ASKED();
  uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + kRecordSize;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                                       size_t* dropped) {
  FAIL_IF_ASKED();
  *dropped = std::getenv("FAKE_CUPTI_DROP") != nullptr ? 1 : 0;
  return CUPTI_SUCCESS;
}

FAKE_API CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  FAIL_IF_ASKED();
  const std::scoped_lock lock(mutex);
  Deliver();
  return CUPTI_SUCCESS;
}
