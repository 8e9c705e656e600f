#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "common/platform/child.h"
#include "common/platform/errno_posix.h"

namespace replaycheck::platform {

absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command) {
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  sigset_t handled;
  sigset_t before;
  sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&handled, number);
  }
  // While SIGCHLD is ignored, a child's status is thrown away.
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, &handled, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &before);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], nullptr, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return FromErrno(error);

  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int number = sigwaitinfo(&handled, &info);
    // The terminal sends its signals to the child as well.
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL) kill(pid, number);
  }
  for (const timespec now{}; sigtimedwait(&handled, nullptr, &now) > 0;) {
  }
  ChildResult result{.pid = static_cast<uint32_t>(pid), .status = WEXITSTATUS(status)};
  if (WIFSIGNALED(status)) {
    result.status = 128 + WTERMSIG(status);
    result.signal = strsignal(WTERMSIG(status));
  }
  return result;
}

}  // namespace replaycheck::platform
