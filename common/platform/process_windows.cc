#include <algorithm>
#include <array>
#include <atomic>
#include <clocale>
#include <cstdlib>
#include <utility>

#include "common/platform/imports.h"
#include "common/platform/library.h"
#include "common/platform/process.h"
#include "common/platform/win32.h"
#include "common/platform/words.h"

namespace replaycheck::platform {
namespace {

#ifdef _MSC_VER
// Its std::filesystem reads narrow paths as the locale says. The C runtime is this module's own.
const char* const kUtf8Paths = std::setlocale(LC_CTYPE, ".UTF8");
#endif

using ExitFunction = void(WINAPI*)(UINT);

std::atomic<void (*)(uint32_t)> before_exit{nullptr};
std::array<std::atomic<ExitFunction>, 2> real_exits{};

template <size_t kWhich>
void WINAPI ExitHook(UINT status) {
  if (!IsSystemError(status)) before_exit.load()(status);
  std::get<kWhich>(real_exits).load()(status);
}

// The second is what the first calls, and so catches modules that are loaded later. A slot that
// another tool has taken is left to it.
void* ReplaceExit(const char* name, void* target) {
  const size_t which = std::string_view(name) == "ExitProcess" ? 0 : 1;
  if (target != reinterpret_cast<void*>(real_exits[which].load())) return nullptr;
  return reinterpret_cast<void*>(which == 0 ? ExitHook<0> : ExitHook<1>);
}

ExitFunction FindExit(const char* library, const char* name) {
  ExitFunction function = nullptr;
  if (const absl::StatusOr<Library> loaded = Library::Loaded(library); loaded.ok())
    loaded->Find(name, function);
  return function;
}

}  // namespace

uint32_t ProcessId() { return GetCurrentProcessId(); }

uint32_t ThreadId() { return GetCurrentThreadId(); }

std::string HostName() {
  return Filled([](wchar_t* buffer, DWORD size) {
    return GetComputerNameExW(ComputerNameDnsHostname, buffer, &size) != 0 ? size : 0;
  });
}

std::vector<std::string> CommandLine() { return SplitForWindows(Narrow(GetCommandLineW())); }

std::vector<std::string> Arguments(int /*count*/, char** /*words*/) {
  std::vector<std::string> words = CommandLine();
  if (!words.empty()) words.erase(words.begin());
  return words;
}

std::vector<std::vector<std::string>> AncestorCommandLines() { return {}; }

std::string ExecutablePath() { return PathOf(nullptr); }

std::optional<std::string> GetVariable(const std::string& name) {
  std::string value = Filled([&](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(Wide(name).c_str(), buffer, size);
  });
  return value.empty() ? std::nullopt : std::optional(std::move(value));
}

// This sets the process's variable, and the C runtime's copy, which NVTX reads.
void SetVariable(const std::string& name, const std::string& value) {
  _wputenv_s(Wide(name).c_str(), Wide(value).c_str());
}

void UnsetVariable(const std::string& name) { SetVariable(name, ""); }

uint64_t WallClock() {
  // In steps of 100 ns from 1601.
  constexpr uint64_t kUnixEpoch = 116'444'736'000'000'000;
  FILETIME now{};
  GetSystemTimePreciseAsFileTime(&now);
  return ((uint64_t{now.dwHighDateTime} << 32U | now.dwLowDateTime) - kUnixEpoch) * 100;
}

// An ordinary sleep lasts until the system's next tick, which can be 15 ms away.
void Pause(std::chrono::microseconds length) {
  constexpr DWORD kHighResolution = 2;
  const Handle timer(CreateWaitableTimerExW(nullptr, nullptr, kHighResolution, TIMER_ALL_ACCESS));
  LARGE_INTEGER due{};
  due.QuadPart = -10 * length.count();
  if (timer && SetWaitableTimer(timer.get(), &due, 0, nullptr, nullptr, FALSE) != 0) {
    WaitForSingleObject(timer.get(), INFINITE);
  } else {
    std::this_thread::sleep_for(length);
  }
}

std::thread StartQuietThread(std::function<void()> body) { return std::thread(std::move(body)); }

// Every process has threads of the system's pool, which may or may not run the program's code.
std::vector<uint32_t> ProgramThreads() { return {}; }

bool OthersAreParked(std::span<const uint32_t> /*tools*/) { return false; }

uint32_t ThreadCount() { return 0; }

uint64_t CpuTimeOf(uint32_t /*thread*/) { return 0; }

bool ReadOwnMemory(uint64_t address, void* to, size_t size) {
  return ReadProcessMemory(GetCurrentProcess(), reinterpret_cast<const void*>(address), to, size,
                           nullptr) != 0;
}

void FaultIn(void* /*bytes*/, size_t /*size*/) {}

void OccupyPage(uint64_t /*address*/) {}

void HideFromForks(void* /*pages*/, size_t /*size*/) {}

std::optional<std::string> SharedMappingAt(uint64_t address) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(reinterpret_cast<const void*>(address), &region, sizeof region);
  return region.Type == MEM_MAPPED ? std::optional<std::string>("") : std::nullopt;
}

void RewindInput() {
  HANDLE input = GetStdHandle(STD_INPUT_HANDLE);
  if (GetFileType(input) != FILE_TYPE_DISK) return;
  static const LARGE_INTEGER kStart = [&] {
    LARGE_INTEGER position{};
    SetFilePointerEx(input, {}, &position, FILE_CURRENT);
    return position;
  }();
  SetFilePointerEx(input, kStart, nullptr, FILE_BEGIN);
}

void Terminate() { TerminateProcess(GetCurrentProcess(), kEndedStatus); }

void OnFork(void (* /*action*/)()) {}

// A DLL's atexit runs as it is detached, when the other threads are dead.
bool OnExit(void (*orderly)(uint32_t), void (*last)()) {
  Library::Loaded(LibraryOf(static_cast<const void*>(&before_exit))).IgnoreError();
  before_exit = orderly;
  real_exits[0] = FindExit("kernel32.dll", "ExitProcess");
  real_exits[1] = FindExit("ntdll.dll", "RtlExitUserProcess");
  Imports({.object = [](std::string_view) { return true; },
           .function =
               [](std::string_view name) {
                 return name == "ExitProcess" || name == "RtlExitUserProcess";
               },
           .replace = ReplaceExit})
      .Redirect();
  return std::atexit(last) == 0;
}

}  // namespace replaycheck::platform
