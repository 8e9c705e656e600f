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

// False, too, once it has ended.
bool IsProgramThread(uint32_t id) {
  std::string name;
  return std::getline(std::ifstream(absl::StrCat(kTasks, "/", id, "/comm")), name) &&
         name != kThreadName && !IsDriverThread(name);
}

struct SystemCall {
  // A private futex with no time limit, as under a mutex or a condition variable.
  bool WaitsOnlyForThreads() const {
    const uint64_t operation = arguments[1] & ~uint64_t{FUTEX_CLOCK_REALTIME};
    const uint64_t time_limit = arguments[3];
    return number == SYS_futex && time_limit == 0 &&
           (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE);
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
  std::erase_if(threads, [](uint32_t id) { return !IsProgramThread(id); });
  return threads;
}

bool OthersAreParked(std::span<const uint32_t> tools) {
  const std::vector<uint32_t> threads = AllThreads();
  return !threads.empty() && std::ranges::all_of(threads, [&](uint32_t id) {
    if (id == ThreadId()) return true;
    const std::optional<SystemCall> call = CallThatBlocks(id);
    // A tool's thread that is awake may hold the very lock that the program's is waiting for.
    if (!call) return false;
    return call->WaitsOnlyForThreads() || std::ranges::count(tools, id) != 0 ||
           !IsProgramThread(id);
  });
}

uint32_t ThreadCount() {
  // To look the path up takes several times as long as a launch, so the folder is kept open.
  struct Kept {
    int descriptor = AboveStandardStreams(open(kTasks, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status{};
    bool is_open = fstat(descriptor, &status) == 0;
  };
  static const Kept kKept;
  struct stat tasks{};
  // A program that closes every descriptor may have given this number to a file of its own.
  const bool still_ours = kKept.is_open && fstat(kKept.descriptor, &tasks) == 0 &&
                          tasks.st_dev == kKept.status.st_dev &&
                          tasks.st_ino == kKept.status.st_ino;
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
