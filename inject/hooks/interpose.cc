#include "inject/hooks/interpose.h"

#include <atomic>
#include <filesystem>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "common/platform/imports.h"
#include "common/platform/library.h"
#include "inject/hooks/cupti_clients.h"
#include "inject/hooks/source.h"
#include "inject/hooks/thunks.h"
#include "inject/support/injection_setup.h"
#include "inject/support/this_thread.h"

namespace replaycheck::inject::hooks {
namespace {

// Runtimes that can do without CUPTI find its functions with this.
constexpr std::string_view kLookUp = "dlsym";

constinit std::atomic<bool> watches_loads{false};

bool IsInDriver(void* function) {
  return std::filesystem::path(platform::LibraryOf(function))
      .filename()
      .string()
      .starts_with("libcuda.so");
}

bool IsRecorded(std::string_view call) {
  // The name has no version. The table may have only the second, such as cuMemAlloc_v2 for
  // cuMemAlloc.
  return FindCall(call).row != nullptr &&
         (FindCall(call).followed || FindCall(absl::StrCat(call, "_v2")).followed);
}

// The program asks for a name with no version or suffix, and the driver picks the function. So the
// row is found by the name under which the driver exports that function.
int AroundGetProcAddress(const Hook& hook, const Arguments& arguments) {
  const int result = hook.Forward(arguments);
  auto* found = reinterpret_cast<void**>(arguments[1]);
  if (result != 0 || own_calls || found == nullptr || *found == nullptr) return result;
  try {
    const std::string name = platform::ExportedName(*found);
    if (void* thunk = Interpose(name.c_str(), *found)) *found = thunk;
    if (name.empty() && IsRecorded(reinterpret_cast<const char*>(arguments[0])))
      HookSource::NoteMissedCalls();
  } catch (const std::exception&) {
    HookSource::NoteMissedCalls();
  }
  return result;
}

decltype(Hook::around) AroundOf(std::string_view name) {
  if (!name.starts_with("cu")) return nullptr;
  if (const auto around = cupti_clients::AroundOf(name)) return around;
  if (!GetInjectionSetup().hooks) return nullptr;
  if (name == "cuGetProcAddress" || name == "cuGetProcAddress_v2") return AroundGetProcAddress;
  return HookSource::AroundOf(name);
}

// Resolves a lazy import as the loader would at its first call. The importer's own dependencies may
// not be global.
void* ResolveImport(const char* name) {
  if (void* global = platform::Library::Process().Symbol(name)) return global;
  const std::string_view owner =
      cupti_clients::AroundOf(name) != nullptr ? "libcupti.so" : "libcuda.so";
  std::vector<std::string> owners = platform::LoadedLibraries();
  std::erase_if(owners, [&](const std::string& path) {
    return !std::filesystem::path(path).filename().string().starts_with(owner);
  });
  if (owners.size() != 1) return nullptr;
  const absl::StatusOr<platform::Library> library = platform::Library::Loaded(owners[0]);
  return library.ok() ? library->Symbol(name) : nullptr;
}

}  // namespace

void* Interpose(const char* name, void* function) {
  const auto around = function == nullptr ? nullptr : AroundOf(name);
  if (around == nullptr) return nullptr;
  const CallMatch match = FindCall(name);
  // Other libraries, such as cuFile, name their functions as the driver does.
  if (!match.followed && !IsInDriver(function)) return nullptr;
  return ThunkFor({.around = around, .real = function, .name = name, .match = match});
}

void RedirectImports() {
  static auto* const imports = new platform::Imports(
      {.object = [](std::string_view path) { return !GetInjectionSetup().IsToolLibrary(path); },
       .function =
           [](std::string_view name) { return name == kLookUp || AroundOf(name) != nullptr; },
       .replace =
           [](const char* name, void* target) {
             void* function = target != nullptr ? target : ResolveImport(name);
             if constexpr (!platform::kWindows) {
               if (name == kLookUp) return LookUpInPlaceOf(function);
             }
             return Interpose(name, function);
           }});
  const OwnCalls own;
  imports->Redirect();
}

void WatchLoads() {
  RedirectImports();
  watches_loads = true;
}

bool WatchesLoads() { return watches_loads; }

void StopWatchingLoads() { watches_loads = false; }

}  // namespace replaycheck::inject::hooks
