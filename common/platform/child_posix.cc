#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "common/platform/child.h"
#include "common/platform/errno_status.h"
#include "common/platform/signal_witness_posix.h"
#include "common/platform/tree.h"

namespace replaycheck::platform {
namespace {

using Clock = std::chrono::steady_clock;

bool ctrl_c_interrupted_any_child = false;

std::vector<pid_t> Descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    std::string stat;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &pid) ||
        !std::getline(std::ifstream(entry->path() / "stat"), stat, '\0')) {
      continue;
    }
    char state = 0;
    pid_t parent = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
    children.emplace(parent, pid);
  }
  std::vector<pid_t> found = {getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

bool IsIgnored(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// These ask the whole command to end, and not only the program.
constexpr std::array kInterruptions = {SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

// SIGCHLD, and the signals that are passed on to the program. Those of job control must act on this
// process, and those of a fault may be about its own code.
sigset_t HandledSignals() {
  sigset_t handled;
  sigfillset(&handled);
  for (const int number : {SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&handled, number);
  for (const int number : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
    sigdelset(&handled, number);
  return handled;
}

// What the program would have started with, had it been run directly.
struct SignalSettings {
  sigset_t mask{};
  bool ignores_children = false;
};

// It points into `words`.
std::vector<char*> ArgvOf(std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

absl::StatusOr<pid_t> Spawn(std::vector<std::string> words, const SignalSettings& signals,
                            const std::string& output) {
  const std::vector<char*> argv = ArgvOf(words);
  std::array<int, 2> report{};
  if (pipe2(report.data(), O_CLOEXEC) != 0) return FromErrno();
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (signals.ignores_children) std::ignore = std::signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
    if (!output.empty()) {
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
      dup2(open(output.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
      dup2(STDOUT_FILENO, STDERR_FILENO);
    }
    execvp(argv[0], argv.data());
    const int error = errno;
    std::ignore = write(report[1], &error, sizeof error);
    _exit(1);
  }
  int error = errno;
  close(report[1]);
  const bool failed = pid < 0 || read(report[0], &error, sizeof error) > 0;
  close(report[0]);
  if (!failed) return pid;
  if (pid > 0) waitpid(pid, nullptr, 0);
  return FromErrno(error);
}

// Orphans become this process's children.
class Family : public Tree {
 public:
  Family(pid_t root, const sigset_t& handled) : root_(root), handled_(handled) {}

  const std::optional<int>& status() const { return status_; }
  bool exited() const override { return status_.has_value(); }
  bool interrupted() const override { return interrupted_; }

  bool group_had_ctrl_c() const { return group_had_ctrl_c_; }

  // It passes signals on.
  bool Step() override {
    TakeSignal({.tv_nsec = 50'000'000});
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) != 0;) {
      if (pid < 0) return false;
      if (pid != root_) continue;
      status_ = status;
      // The signal that ended it may have come here only just now.
      TakeSignal({});
      witness_.Dismiss();
    }
    return true;
  }

  // They get their grace again after SIGTERM.
  size_t End() override {
    std::vector<pid_t> alive = Descendants();
    std::erase(alive, witness_.pid());
    for (const pid_t pid : alive) kill(pid, SIGTERM);
    // One that is stuck in the driver, or is another user's, cannot be waited for.
    for (const Clock::time_point start = Clock::now();
         Step() && Clock::now() < start + (5 * kGrace);) {
      if (Clock::now() < start + kGrace) continue;
      for (const pid_t pid : Descendants()) kill(pid, SIGKILL);
    }
    return alive.size();
  }

 private:
  void TakeSignal(const timespec& patience) {
    siginfo_t info{};
    const int number = sigtimedwait(&handled_, &info, &patience);
    // A failed write of this process raises SIGPIPE or SIGXFSZ, which is not the program's.
    if (number <= 0 || number == SIGCHLD || info.si_pid == getpid()) return;
    // Under nohup, for one, the signal is ignored.
    if (std::ranges::count(kInterruptions, number) != 0 && !IsIgnored(number)) interrupted_ = true;
    const bool to_group = witness_.AlsoGot(number);
    if (to_group && number == SIGINT) group_had_ctrl_c_ = true;
    const bool reached_program = to_group && getpgid(root_) == getpgrp();
    if (!status_ && !reached_program) kill(root_, number);
  }

  pid_t root_;
  sigset_t handled_;
  SignalWitness witness_;
  std::optional<int> status_;
  bool interrupted_ = false;
  bool group_had_ctrl_c_ = false;
};

}  // namespace

absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command,
                                     const Supervision& supervision) {
  const sigset_t handled = HandledSignals();
  SignalSettings before;
  // While SIGCHLD is ignored, a child's status is thrown away.
  before.ignores_children = std::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
  pthread_sigmask(SIG_BLOCK, &handled, &before.mask);
  const absl::Cleanup unblock = [&] {
    for (const timespec now{}; sigtimedwait(&handled, nullptr, &now) > 0;) {
    }
    pthread_sigmask(SIG_SETMASK, &before.mask, nullptr);
    if (before.ignores_children) std::ignore = std::signal(SIGCHLD, SIG_IGN);
  };
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const absl::StatusOr<pid_t> pid = Spawn(command, before, supervision.output);
  if (!pid.ok()) return pid.status();

  Family tree(*pid, handled);
  ChildResult result = Supervise(tree, supervision);
  result.pid = static_cast<uint32_t>(*pid);
  const int status = tree.status().value_or(SIGKILL);
  result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  if (WIFSIGNALED(status)) result.signal = std::string("a signal: ") + strsignal(WTERMSIG(status));
  result.ended_by_ctrl_c =
      tree.group_had_ctrl_c() && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  if (tree.group_had_ctrl_c() && !IsIgnored(SIGINT)) ctrl_c_interrupted_any_child = true;
  return result;
}

bool CtrlCInterruptedAnyChild() { return ctrl_c_interrupted_any_child; }

void ReplaceProcess(const std::vector<std::string>& command) {
  std::vector<std::string> words = command;
  execv(words[0].c_str(), ArgvOf(words).data());
}

}  // namespace replaycheck::platform
