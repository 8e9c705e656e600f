#include "inject/hooks/cupti_clients.h"

#include <cupti.h>

#include <atomic>

#include "inject/probe/gpu_reader.h"
#include "inject/recorder/guarded.h"
#include "inject/support/injection_setup.h"

namespace replaycheck::inject::cupti_clients {
namespace {

constinit std::atomic<const char*> first_claim{nullptr};
constinit std::atomic<journal::Writer*> claims_journal{nullptr};
constinit std::atomic<Recorder*> hidden_recorder{nullptr};
constinit std::atomic<bool> shares{false};
constinit std::atomic<bool> any_refused{false};

// Whether it takes something that only one client can have.
bool TakesRecords(std::string_view name) {
  return name.starts_with("cuptiSubscribe") || name.starts_with("cuptiActivityDisable") ||
         name == "cuptiActivityRegisterCallbacks" ||
         name == "cuptiActivityRegisterTimestampCallback" || name == "cuptiFinalize";
}

// Whether ncu, as the only client, makes it fail.
bool ClashesWithNcu(std::string_view name) {
  // A client calls cuptiActivityGet... for each record, long after it has been noticed.
  return name.starts_with("cupti") && !name.starts_with("cuptiGet") &&
         !name.starts_with("cuptiActivityGet");
}

int AroundClaim(const hooks::Hook& hook, const Arguments& arguments) {
  const int result = hook.Forward(arguments);
  const char* none = nullptr;
  const bool first = first_claim.compare_exchange_strong(none, hook.name);
  const bool first_refusal = result != 0 && !any_refused.exchange(true);
  journal::Writer* journal = claims_journal;
  if (journal == nullptr) return result;
  Guarded(*journal, [&] {
    if (first || first_refusal)
      journal->Append(CuptiUsed{.call = hook.name, .refused = result != 0});
    if (shares && result == 0 && TakesRecords(hook.name))
      journal->Append(EvidenceLost{std::string("the program's own CUPTI client took the records") +
                                   kCuptiClashAdvice});
  });
  return result;
}

// Every version of a copy's record starts with the same members.
bool IsCopyOfProbe(const CUpti_Activity& record) {
  Recorder* recorder = hidden_recorder;
  if (recorder == nullptr || record.kind != CUPTI_ACTIVITY_KIND_MEMCPY) return false;
  const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy5&>(record);
  return copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH &&
         copy.bytes <= GpuReader::kLargestRead && recorder->ProbeOwnsStream(copy.streamId);
}

// The third argument points to the last record on entry, and to the next one on return.
int AroundNextRecord(const hooks::Hook& hook, const Arguments& arguments) {
  const auto* record = reinterpret_cast<CUpti_Activity* const*>(arguments[2]);
  int result = hook.Forward(arguments);
  while (result == CUPTI_SUCCESS && IsCopyOfProbe(**record)) result = hook.Forward(arguments);
  return result;
}

}  // namespace

decltype(hooks::Hook::around) AroundOf(std::string_view name) {
  if (name == "cuptiActivityGetNextRecord") return AroundNextRecord;
  return ClashesWithNcu(name) ? AroundClaim : nullptr;
}

void ReportTo(journal::Writer& journal, bool sharing) {
  shares = sharing;
  claims_journal = &journal;
  if (const char* call = first_claim)
    journal.Append(CuptiUsed{.call = call, .refused = any_refused});
}

void HideCopiesOf(Recorder& recorder) { hidden_recorder = &recorder; }

void Disarm() {
  claims_journal = nullptr;
  hidden_recorder = nullptr;
}

}  // namespace replaycheck::inject::cupti_clients
