// The part of process.h that is about the process's threads.
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/platform/descriptors_posix.h"
#include "common/platform/process.h"

namespace replaycheck::platform {
namespace {

constexpr const char* kThreadName = "rc-helper";
constexpr const char* kTasks = "/proc/self/task";

// The driver has "cuda-EvtHandlr", and "cuda" followed by eleven hexadecimal digits.
bool IsDriverThread(const std::string& name) {
  return name == "cuda-EvtHandlr" ||
         (name.starts_with("cuda") && name.size() == 15 &&
          name.find_first_not_of("0123456789abcdef", 4) == std::string::npos);
}

std::vector<uint32_t> AllThreads() {
  std::vector<uint32_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator task(kTasks, error), end; !error && task != end;
       task.increment(error)) {
    if (uint32_t id = 0; absl::SimpleAtoi(task->path().filename().string(), &id))
      threads.push_back(id);
  }
  return threads;
}

// Empty once it has ended.
std::string NameOfThread(uint32_t id) {
  std::string name;
  std::getline(std::ifstream(absl::StrCat(kTasks, "/", id, "/comm")), name);
  return name;
}

struct SystemCall {
  // A private futex with no time limit, as under a mutex or a condition variable.
  bool WaitsOnlyForThreads() const {
    const uint64_t operation = arguments[1] & ~uint64_t{FUTEX_CLOCK_REALTIME};
    const uint64_t time_limit = arguments[3];
    return number == SYS_futex && time_limit == 0 &&
           (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE);
  }
  // The threads of the driver and of CUPTI idle in these.
  bool WaitsForEvents() const {
#ifdef SYS_poll
    if (number == SYS_poll) return true;
#endif
    return number == SYS_futex || number == SYS_ppoll;
  }

  int64_t number = -1;
  std::array<uint64_t, 4> arguments{};
};

// Unset if the thread can run or waits for a page, or if the system does not tell.
std::optional<SystemCall> CallThatBlocks(uint32_t thread) {
  std::ifstream file(absl::StrCat(kTasks, "/", thread, "/syscall"));
  // The program may have set a locale in which numbers look different.
  file.imbue(std::locale::classic());
  SystemCall call;
  file >> call.number >> std::hex;
  for (uint64_t& argument : call.arguments) file >> argument;
  return file && call.number >= 0 ? std::optional(call) : std::nullopt;
}

// Such as those of a timer or of another process. The others end the program, or come from a
// thread's own instructions.
bool CatchesSignalsFromOutside() {
  constexpr std::array kOthers = {SIGINT, SIGTERM, SIGHUP,  SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,
                                  SIGFPE, SIGILL,  SIGTRAP, SIGSYS,  SIGPIPE, SIGXFSZ};
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (std::ranges::count(kOthers, signal) == 0 && sigaction(signal, nullptr, &action) == 0 &&
        action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
      return true;
  }
  return false;
}

// The kernel or a network card then writes to the process's memory with no thread running.
bool MayUseAsynchronousIo() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* queue : {"[io_uring]", "[aio]", "/dev/infiniband/"}) {
      if (absl::StrContains(line, queue)) return true;
    }
  }
  return !maps.eof();
}

}  // namespace

std::thread StartQuietThread(std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // A fault whose signal is blocked ends the process, and a journal that is cut raises this one.
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), kThreadName);
  return thread;
}

std::vector<uint32_t> ProgramThreads() {
  std::vector<uint32_t> threads = AllThreads();
  std::erase_if(threads, [](uint32_t id) {
    const std::string name = NameOfThread(id);
    return name.empty() || name == kThreadName || IsDriverThread(name);
  });
  return threads;
}

bool OthersAreParked(std::span<const uint32_t> tools) {
  const std::vector<uint32_t> threads = AllThreads();
  const auto is_parked = [&](uint32_t id) {
    if (id == ThreadId()) return true;
    const std::optional<SystemCall> call = CallThatBlocks(id);
    // A tool's thread that is awake may hold the very lock that the program's is waiting for.
    if (!call) return false;
    if (call->WaitsOnlyForThreads()) return true;
    const std::string name = NameOfThread(id);
    // A thread that a host function starts inherits the driver's name, which two then have.
    const bool is_drivers =
        IsDriverThread(name) && std::ranges::count(threads, name, NameOfThread) == 1;
    return name == kThreadName ||
           (call->WaitsForEvents() && (is_drivers || std::ranges::count(tools, id) != 0));
  };
  return !threads.empty() && !CatchesSignalsFromOutside() &&
         std::ranges::all_of(threads, is_parked) && !MayUseAsynchronousIo();
}

uint32_t ThreadCount() {
  // To look the path up takes several times as long as a launch, so the folder is kept open.
  struct OpenFolder {
    int descriptor = AboveStandardStreams(open(kTasks, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    bool is_open = fstat(descriptor, &status) == 0;
  };
  static const OpenFolder kFolder;
  struct stat tasks{};
  // A program that closes every descriptor may have given this number to a file of its own.
  const bool still_ours = kFolder.is_open && fstat(kFolder.descriptor, &tasks) == 0 &&
                          tasks.st_dev == kFolder.status.st_dev &&
                          tasks.st_ino == kFolder.status.st_ino;
  // A folder has two links, and one more for each folder in it.
  return still_ours || stat(kTasks, &tasks) == 0 ? tasks.st_nlink - 2 : 0;
}

uint64_t CpuTimeOf(uint32_t thread) {
  // The clock that pthread_getcpuclockid gives, for a thread that is known only by its id.
  constexpr uint32_t kScheduledTimeOfThread = 6;
  const auto clock = static_cast<clockid_t>((~thread << 3U) | kScheduledTimeOfThread);
  timespec used{};
  clock_gettime(clock, &used);
  return (static_cast<uint64_t>(used.tv_sec) * 1'000'000'000) + used.tv_nsec;
}

}  // namespace replaycheck::platform
