// What the fake program can do only on Linux.
#include <fcntl.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <semaphore.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "tests/fakes/program.h"

namespace fake {
namespace {

template <bool kExec>
bool Fork() {
  const bool before = Mechanisms().at("plain")();
  const pid_t child = fork();
  if (child == 0 && kExec) execl("/proc/self/exe", "child", "consumer_first", nullptr);
  if (child == 0) {
    nvtxRangePushA("in the child");
    std::exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return before && status == 0 && Mechanisms().at("plain")();
}

// Children use the loader, while a thread has the library capture its stack for one hold after
// another. FAKE_FORKS says how many.
bool ForkBesideLaunches() {
  const uint64_t out = DeviceWords();
  const uint64_t flag = PinnedWords();
  Word(flag + kFlag) = 1;
  const std::jthread launching([=](const std::stop_token& stop) {
    for (int kernel = 0; !stop.stop_requested(); kernel = (kernel + 1) % 2000) {
      Launch(("kernel_" + std::to_string(kernel)).c_str(), nullptr, {out, 0});
      Launch("waits_volatile", nullptr, {out, flag});
      cuCtxSynchronize();
    }
  });
  const char* forks = std::getenv("FAKE_FORKS");
  for (long left = forks != nullptr ? std::strtol(forks, nullptr, 10) : 1; left > 0; --left) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 0; }, nullptr));
    }
    int status = 1;
    waitpid(child, &status, 0);
    if (status != 0) return false;
  }
  return true;
}

// The only other thread sleeps with no time limit, but a timer's signal wakes it to write.
bool SignalWakesWriter() {
  const uint64_t words = PinnedWords();
  static sem_t ticks;
  sem_init(&ticks, 0, 0);
  std::jthread writer([=](const std::stop_token& stop) {
    while (!stop.stop_requested()) Word(words) += static_cast<int>(sem_wait(&ticks) == 0);
  });
  if (std::signal(SIGALRM, [](int) { sem_post(&ticks); }) == SIG_ERR) return false;
  const itimerval period{.it_interval = {.tv_usec = 400'000}, .it_value = {.tv_usec = 400'000}};
  setitimer(ITIMER_REAL, &period, nullptr);
  const uint64_t out = DeviceWords();
  Launch("runs_signal", nullptr, {out, 1});
  return Finish(out);
}

// As a daemon does, it closes every descriptor, and its own files take their numbers. The journal
// then has to grow, and a forked child has to keep those files.
bool ClosesDescriptors() {
  constexpr int kDescriptors = 32;
  const uint64_t out = DeviceWords();
  Launch("runs_signal", nullptr, {out, 1});
  const int log = open("log", O_RDWR | O_CREAT, 0600);
  for (int descriptor = STDERR_FILENO + 1; descriptor < kDescriptors; ++descriptor)
    dup2(log, descriptor);
  const pid_t child = fork();
  if (child == 0) {
    for (int descriptor = STDERR_FILENO + 1; descriptor < kDescriptors; ++descriptor) {
      if (fcntl(descriptor, F_GETFD) < 0) _exit(1);
    }
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  for (int launch = 0; launch < 5000; ++launch) Launch("runs_signal", nullptr, {out, 1});
  return status == 0 && Finish(out) && lseek(log, 0, SEEK_END) == 0;
}

// Its own fault, on a mapped file that is too short.
bool BusError() {
  Mechanisms().at("plain")();
  const int file = open("short", O_RDWR | O_CREAT, 0600);
  *static_cast<volatile char*>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, file, 0)) = 1;
  return true;
}

}  // namespace

Scenarios OfThisSystem() {
  Scenarios scenarios = {{"fork", Fork<false>},
                         {"fork_and_exec", Fork<true>},
                         {"fork_beside_launches", ForkBesideLaunches},
                         {"signal_wakes_writer", SignalWakesWriter},
                         {"closes_descriptors", ClosesDescriptors},
                         {"bus_error", BusError}};
  scenarios.merge(LookUps());
  scenarios.merge(Peers());
  scenarios.merge(Novelties());
  scenarios.merge(SavedLaunches());
  return scenarios;
}

}  // namespace fake

// Stands in for the C library's, so that the disk is full at FAKE_DISK_BYTES.
extern "C" int posix_fallocate(int descriptor, off_t offset, off_t length) {
  const char* limit = std::getenv("FAKE_DISK_BYTES");
  if (limit != nullptr && offset + length > std::strtol(limit, nullptr, 10)) return ENOSPC;
  return ftruncate(descriptor, offset + length) == 0 ? 0 : errno;
}
