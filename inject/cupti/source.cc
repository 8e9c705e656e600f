#include "inject/cupti/source.h"

#include <bit>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/doctor/scheduling.h"
#include "common/ncu/range_calls.h"
#include "common/platform/process.h"
#include "inject/recorder/guarded.h"
#include "inject/support/injection_setup.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject {
namespace {

// Room for some thousand records. CUPTI keeps a buffer until it is full, so a larger one would
// delay the times that the analysis waits for, and lose more of them in a killed run.
constexpr size_t kBufferSize = size_t{512} << 10U;

std::atomic<CuptiSource*> active{nullptr};

// The upper half of CUPTI's id of a node is its graph's, and differs between a graph and its
// executable copy. So only the lower half is kept, plus one, as zero means no node.
uint32_t TraceId(uint64_t node) { return node == 0 ? 0 : static_cast<uint32_t>(node) + 1; }

bool IsTimed(std::string_view call) {
  return call.starts_with("cuLaunch") || call.starts_with("cuGraphLaunch") ||
         call.starts_with("cuMemcpy") || call.starts_with("cuMemset");
}

// CUPTI's header packs its records in a way that depends on the compiler. This checks that it did.
static_assert(offsetof(CUpti_ActivityKernel9, start) == 16 &&
              offsetof(CUpti_ActivityKernel9, correlationId) == 92);

// Later versions of these records only add members, up to the last release that KnownRecords
// allows.
template <class Record>
WorkRan TimesOf(const CUpti_Activity* activity) {
  const auto& record = *reinterpret_cast<const Record*>(activity);
  return {.call = CallId{record.correlationId},
          .start = record.start,
          .end = record.end,
          .node = TraceId(record.graphNodeId)};
}

}  // namespace

absl::Status CuptiSource::Start() {
  // The first id is no call's. To disable it would disable them all.
  callbacks_.emplace_back();
  for (CUpti_CallbackId id = 1; id < kCallbackLimit; ++id) {
    const char* name = nullptr;
    const bool named =
        cupti_.get_callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS &&
        name != nullptr;
    Callback& callback = callbacks_.emplace_back();
    if (!named) continue;
    callback = {.name = name,
                .match = FindCall(name),
                .matters_in_range =
                    IsPublicCall(name) && ncu::SupportInRange(name) != ncu::RangeSupport::kAccepted,
                .is_timed = IsTimed(name)};
    if (!callback.match.known && id >= CUPTI_DRIVER_TRACE_CBID_SIZE)
      Log(absl::StrCat("the driver call ", name, " is not known"));
  }
  recorder_.ranges().SetListener([this](bool inside) { EnableRangeCalls(inside); });
  recorder_.graphs().reader().UseTraceIds([this](CUgraphNode node) {
    uint64_t id = 0;
    return cupti_.get_graph_node_id(node, &id) == CUPTI_SUCCESS ? TraceId(id) : 0;
  });
  active = this;
  const CUptiResult result = cupti_.subscribe(&subscriber_, OnCallback, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    journal_.Append(CuptiUsed{.call = "cuptiSubscribe"});
    return absl::AlreadyExistsError(
        absl::StrCat("CUPTI is taken by another profiler in this process", kCuptiClashAdvice));
  }
  if (result != CUPTI_SUCCESS)
    return absl::UnavailableError("CUPTI did not start: " + cupti_.Explain(result));
  if (absl::Status status = EnableCallbacks(); !status.ok()) {
    active = nullptr;
    cupti_.unsubscribe(subscriber_);
    return status;
  }
  EnableTimes();
  return absl::OkStatus();
}

// CUPTI refuses the callbacks of calls that are newer than the driver, which no program can make.
CUptiResult CuptiSource::EnableCall(CUpti_CallbackId id, bool enable) {
  const CUptiResult result =
      cupti_.enable_callback(enable ? 1 : 0, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
  return result == CUPTI_SUCCESS || driver_.Exports(callbacks_[id].name.c_str()) ? result
                                                                                 : CUPTI_SUCCESS;
}

absl::Status CuptiSource::EnableCallbacks() {
  CUptiResult result = CUPTI_SUCCESS;
  bool any = false;
  for (CUpti_CallbackId id = 0; id < callbacks_.size() && result == CUPTI_SUCCESS; ++id) {
    if (callbacks_[id].match.row == nullptr) continue;
    result = EnableCall(id, true);
    any = true;
  }
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
        CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
    if (result == CUPTI_SUCCESS)
      result = cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
  // The CUPTI of CUDA 12.0 lacks this one.
  cupti_.enable_callback(1, subscriber_, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  if (!any) return absl::UnavailableError("CUPTI did not name its callbacks");
  return result == CUPTI_SUCCESS
             ? absl::OkStatus()
             : absl::UnavailableError("CUPTI refused a callback: " + cupti_.Explain(result));
}

void CuptiSource::Lose(const std::string& what, CUptiResult result) {
  journal_.Append(EvidenceLost{absl::StrCat(what, ": ", cupti_.Explain(result))});
}

void CuptiSource::EnableTimes() {
  if (!cupti_.KnownRecords()) {
    journal_.Append(
        EvidenceLost{absl::StrCat("CUPTI version ", cupti_.version,
                                  " is newer than this replaycheck, so its times were not read")});
    return;
  }
  // With Windows' driver, CUPTI's own clock counts from the machine's start, and could not be
  // compared with the probe's.
  if (doctor::HasWindowsDriver(doctor::System()) &&
      (cupti_.register_clock == nullptr ||
       cupti_.register_clock(platform::WallClock) != CUPTI_SUCCESS)) {
    journal_.Append(EvidenceLost{"CUPTI refused the clock for its times"});
    return;
  }
  CUptiResult result = cupti_.register_buffers(OnBufferWanted, OnBufferFilled);
  timed_ = result == CUPTI_SUCCESS;
  // CUPTI_ACTIVITY_KIND_KERNEL would serialise kernels, and hang the very programs of interest.
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET}) {
    if (result == CUPTI_SUCCESS) result = cupti_.enable_activity(kind);
  }
  if (result != CUPTI_SUCCESS) Lose("CUPTI gave no times for the GPU's work", result);
  timing_ = timed_;
}

// Launches cost more for as long as any kind is on. But if all go off and on together, beside
// launches, CUPTI may give no further record of a kernel (measured with CUDA 13.0). So the last
// kind is switched apart from the others, and between launches. Copies between GPUs are that kind,
// as they are the rarest.
bool CuptiSource::SwitchLastKind(bool on) {
  if (last_kind_on_ == on) {
    busy_moments_ = 0;
    return true;
  }
  const auto change = [&] {
    (on ? cupti_.enable_activity : cupti_.disable_activity)(CUPTI_ACTIVITY_KIND_MEMCPY2);
    last_kind_on_ = on;
    busy_moments_ = 0;
  };
  // Each try delays other threads. Switching off only saves time, so its tries get rarer.
  ++busy_moments_;
  if (on || std::has_single_bit(busy_moments_)) quiet_.Run(change);
  // A call may never return, and to wait for it would lose the times for certain.
  constexpr uint32_t kMostTries = 50;
  if (on && busy_moments_ >= kMostTries) change();
  return last_kind_on_ == on;
}

void CuptiSource::SetTiming(bool on) {
  if (!timed_) return;
  // Copies between GPUs come on first, and go off one call after the other kinds.
  if ((on || !timing_) && !SwitchLastKind(on)) return;
  if (std::exchange(timing_, on) == on) return;
  journal_.Append(TimingChanged{on});
  // A failure needs no report, as the analyser sees which launches have no times.
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET})
    (on ? cupti_.enable_activity : cupti_.disable_activity)(kind);
  Log(on ? "timing kernels again" : "no longer timing kernels");
}

void CuptiSource::EndTiming() {
  if (!timed_) return;
  last_kind_on_ = false;
  SetTiming(false);
  cupti_.disable_activity(CUPTI_ACTIVITY_KIND_MEMCPY2);
}

void CuptiSource::EnableRangeCalls(bool enable) {
  for (CUpti_CallbackId id = 0; id < callbacks_.size(); ++id) {
    if (!callbacks_[id].matters_in_range || callbacks_[id].match.row != nullptr) continue;
    if (const CUptiResult result = EnableCall(id, enable); result != CUPTI_SUCCESS)
      return Lose("CUPTI refused a callback", result);
  }
}

void CuptiSource::Disarm() { active = nullptr; }

[[gnu::hot]] void CuptiSource::OnCallback(void* /*data*/, CUpti_CallbackDomain domain,
                                          CUpti_CallbackId id, const void* info) {
  CuptiSource* self = active.load(std::memory_order_acquire);
  if (self == nullptr || (own_calls && domain == CUPTI_CB_DOMAIN_DRIVER_API)) return;
  if (self->journal_.stopped()) [[unlikely]] {
    if (!own_calls) WorkRecorder::AbandonCall();
    return;
  }
  const OwnCalls own;
  Guarded(self->journal_, [&] {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < kCallbackLimit && !self->counts_costs_)
        [[likely]] {
      self->OnCall(id, *static_cast<const CUpti_CallbackData*>(info));
    } else {
      self->OnAnyEvent(domain, id, info);
    }
  });
}

[[gnu::noinline]] void CuptiSource::OnAnyEvent(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                               const void* info) {
  const Time start = platform::WallClock();
  const bool call = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < kCallbackLimit;
  if (call) OnCall(id, *static_cast<const CUpti_CallbackData*>(info));
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    OnResource(id, static_cast<const CUpti_ResourceData*>(info));
  if (domain == CUPTI_CB_DOMAIN_STATE)
    Lose("CUPTI stopped after an error",
         static_cast<const CUpti_StateData*>(info)->notification.result);
  if (counts_costs_) costs_[call ? id : 0].Add(platform::WallClock() - start);
}

[[gnu::always_inline]] inline void CuptiSource::OnCall(CUpti_CallbackId id,
                                                       const CUpti_CallbackData& info) {
  const Callback& callback = callbacks_[id];
  const bool entering = info.callbackSite == CUPTI_API_ENTER;
  if (entering && callback.matters_in_range && recorder_.ranges().InRange()) [[unlikely]]
    recorder_.ranges().NoteCallInRange(callback.name);
  const CallRow* row = callback.match.row;
  if (row == nullptr) return;
  if (callback.is_timed) entering ? quiet_.Enter() : QuietMoment::Leave();
  const Handler handler = entering ? row->enter : row->exit;
  if (handler == nullptr) return;
  handler(recorder_, {.params = info.functionParams,
                      .context = info.context,
                      .id = CallId{info.correlationId},
                      .per_thread = callback.match.per_thread,
                      .symbol = info.symbolName,
                      .result = entering ? CUDA_SUCCESS
                                         : *static_cast<const CUresult*>(info.functionReturnValue),
                      .name = callback.name.c_str()});
}

void CuptiSource::OnResource(CUpti_CallbackId id, const CUpti_ResourceData* data) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) return recorder_.DriverStarted();
  const CUpti_ResourceData& info = *data;
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
    return recorder_.ContextDestroying(info.context);
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(info.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && module->pCubin != nullptr) {
    recorder_.modules().CubinLoaded(module->moduleId, info.context,
                                    {module->pCubin, module->cubinSize});
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    recorder_.modules().CubinUnloading(module->moduleId);
    recorder_.modules().ForgetKernelHandles();
  }
}

// With no buffer, CUPTI drops the records, and says so with the next one.
void CuptiSource::OnBufferWanted(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = new (std::nothrow) uint8_t[kBufferSize];
  *size = *buffer == nullptr ? 0 : kBufferSize;
  *most_records = 0;
}

void CuptiSource::OnBufferFilled(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                                 size_t /*size*/, size_t used) {
  const absl::Cleanup release = [buffer] { delete[] buffer; };
  if (CuptiSource* self = active) Guarded(self->journal_, [&] { self->ReadRecords(buffer, used); });
}

void CuptiSource::ReadRecords(uint8_t* buffer, size_t used) {
  if (recorder_.window().waiting()) return;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (used != 0 && (result = cupti_.next_record(buffer, used, &record)) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      journal_.Append(TimesOf<CUpti_ActivityKernel9>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      journal_.Append(TimesOf<CUpti_ActivityMemcpy5>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
      journal_.Append(TimesOf<CUpti_ActivityMemcpyPtoP4>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
      journal_.Append(TimesOf<CUpti_ActivityMemset4>(record));
  }
  // CUPTI ends a buffer with INVALID_KIND at the record of work that is still running.
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED && result != CUPTI_ERROR_INVALID_KIND)
    Lose("CUPTI's times could not be read", result);
  size_t dropped = 0;
  if (cupti_.dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped != 0) {
    journal_.Append(EvidenceLost{"CUPTI dropped the times of some of the GPU's work"});
  }
}

void CuptiSource::LogCosts() const {
  for (size_t id = 0; id < callbacks_.size(); ++id) {
    const Cost& cost = costs_[id];
    if (cost.count == 0) continue;
    Log(absl::StrCat(id == 0 ? "modules and contexts" : callbacks_[id].name, ": ",
                     cost.count.load(), " callbacks took ", cost.time / kMicrosecond,
                     " us, of which ", cost.quick / kMicrosecond, " us in those under 20 us"));
  }
}

void CuptiSource::Flush() {
  LogCosts();
  if (!timed_) return;
  const CUptiResult result = cupti_.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (result != CUPTI_SUCCESS) Lose("CUPTI did not hand over its last times", result);
}

}  // namespace replaycheck::inject
