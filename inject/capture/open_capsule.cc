#include "inject/capture/open_capsule.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/capsule/request.h"
#include "common/platform/files.h"
#include "common/platform/process.h"
#include "common/platform/symbols.h"
#include "common/text/console.h"
#include "common/text/phrases.h"

namespace replaycheck::inject {
namespace {

constexpr size_t kLongestName = 48;

std::string ShortNameOf(const std::string& symbol) {
  return text::ShortName(platform::Demangle(symbol));
}

}  // namespace

std::string OpenCapsule::PathFor(const std::string& folder, const std::string& symbol, WorkId work,
                                 std::string_view node) {
  std::string name = ShortNameOf(symbol).substr(0, kLongestName);
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return absl::StrFormat("%s/%s-%u-%u%s", folder, name, platform::ProcessId(),
                         static_cast<uint64_t>(work), node);
}

bool OpenCapsule::Try(const Driver& driver, const std::function<absl::Status()>& step) {
  absl::Status status = absl::AbortedError("its context was destroyed");
  if (!context->destroyed) {
    const InContext inside(driver, context->handle);
    status = step();
  }
  if (!status.ok()) Refuse(std::string(status.message()));
  return status.ok();
}

absl::Status OpenCapsule::SaveAfter(const Driver& driver, const std::atomic<bool>& overtaken) {
  if (!snapshot) return absl::AbortedError("its work did not pause before it");
  float elapsed = 0;
  if (const CUresult result = driver.event_elapsed_time(&elapsed, start, end))
    return absl::AbortedError(absl::StrCat("it could not be timed: CUDA error ", result));
  if (absl::Status status = snapshot->SaveChanges(); !status.ok()) return status;
  return snapshot->Finish(static_cast<Time>(double{elapsed} * kMillisecond),
                          beside_others || overtaken);
}

bool OpenCapsule::Close(const Driver& driver) {
  CUresult result = CUDA_SUCCESS;
  Try(driver, [&] {
    result = driver.event_query(end);
    if (result == CUDA_ERROR_NOT_READY) return absl::OkStatus();
    if (result == CUDA_SUCCESS) return SaveAfter(driver, /*overtaken=*/false);
    return absl::AbortedError(absl::StrCat("it ended with CUDA error ", result));
  });
  return result != CUDA_ERROR_NOT_READY;
}

void OpenCapsule::Refuse(std::string_view why) {
  snapshot = nullptr;
  const std::string reason(why);
  // The disk may be full.
  if (!platform::WriteWhole(path + capsule::kRefusalEnding, symbol + '\0' + reason).ok())
    text::Complain(absl::StrCat("no capsule of ", ShortNameOf(symbol), ", as ", reason));
}

}  // namespace replaycheck::inject
