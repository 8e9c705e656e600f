#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <memory>
#include <tuple>
#include <utility>

#include "common/platform/mappings_posix.h"
#include "common/platform/process.h"

namespace replaycheck::platform {
namespace {

std::vector<std::string> CommandLineOf(const std::string& process) {
  std::vector<std::string> words;
  std::ifstream file("/proc/" + process + "/cmdline");
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

}  // namespace

uint32_t ProcessId() { return getpid(); }

uint32_t ThreadId() { return syscall(SYS_gettid); }

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> CommandLine() { return CommandLineOf("self"); }

std::vector<std::string> Arguments(int count, char** words) { return {words + 1, words + count}; }

std::vector<std::vector<std::string>> AncestorCommandLines() {
  constexpr size_t kMaxDepth = 64;
  std::vector<std::vector<std::string>> lines;
  for (pid_t next = getppid(); next != 0 && lines.size() < kMaxDepth;) {
    const std::string process = std::to_string(std::exchange(next, 0));
    lines.push_back(CommandLineOf(process));
    std::ifstream status("/proc/" + process + "/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("PPid:\t")) next = std::stoi(line.substr(line.find('\t') + 1));
    }
  }
  return lines;
}

std::string ExecutablePath() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).string();
}

std::optional<std::string> GetVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

void SetVariable(const std::string& name, const std::string& value) {
  setenv(name.c_str(), value.c_str(), 1);
}

void UnsetVariable(const std::string& name) { unsetenv(name.c_str()); }

[[gnu::hot]] uint64_t WallClock() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return (static_cast<uint64_t>(now.tv_sec) * 1'000'000'000) + now.tv_nsec;
}

void Pause(std::chrono::microseconds length) { std::this_thread::sleep_for(length); }

bool ReadOwnMemory(uint64_t address, void* to, size_t size) {
  const iovec local{.iov_base = to, .iov_len = size};
  const iovec remote{.iov_base = reinterpret_cast<void*>(address), .iov_len = size};
  return std::cmp_equal(process_vm_readv(getpid(), &local, 1, &remote, 1, 0), size);
}

void FaultIn(void* bytes, size_t size) {
  // MADV_POPULATE_WRITE, which older headers lack. Before Linux 5.14 the call fails, to no harm.
  constexpr int kPopulateForWriting = 23;
  const auto page = static_cast<size_t>(getpagesize());
  if (std::align(page, page, bytes, size) != nullptr)
    madvise(bytes, size / page * page, kPopulateForWriting);
}

void OccupyPage(uint64_t address) {
  std::ignore =
      mmap(reinterpret_cast<void*>(address), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void HideFromForks(void* pages, size_t size) { madvise(pages, size, MADV_DONTFORK); }

std::optional<std::string> SharedMappingAt(uint64_t address) {
  const std::optional<Mapping> mapping = MappingAt(address);
  if (!mapping || !mapping->shared) return std::nullopt;
  return mapping->device + " " + mapping->inode;
}

void RewindInput() {
  static const off_t kStart = lseek(STDIN_FILENO, 0, SEEK_CUR);
  if (kStart >= 0) lseek(STDIN_FILENO, kStart, SEEK_SET);
}

void Terminate() { kill(getpid(), SIGTERM); }

void OnFork(void (*action)()) { pthread_atfork(nullptr, nullptr, action); }

bool OnExit(void (*orderly)(uint32_t), void (* /*last*/)()) {
  const auto run = [](int status, void* action) {
    reinterpret_cast<void (*)(uint32_t)>(action)(static_cast<uint8_t>(status));
  };
  return on_exit(run, reinterpret_cast<void*>(orderly)) == 0;
}

}  // namespace replaycheck::platform
