#include <atomic>
#include <filesystem>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/platform/child.h"
#include "common/platform/machine.h"
#include "common/platform/process.h"
#include "common/platform/tree.h"
#include "common/platform/win32.h"
#include "common/platform/words.h"

namespace replaycheck::platform {
namespace {

std::atomic<bool> console_interrupted{false};

// The console sends its Ctrl-C to the child as well.
BOOL WINAPI NoteInterruption(DWORD /*event*/) {
  console_interrupted = true;
  return TRUE;
}

std::vector<std::string> ListIn(const char* variable, const char* otherwise) {
  return absl::StrSplit(GetVariable(variable).value_or(otherwise), ';', absl::SkipEmpty());
}

// As cmd.exe does. CreateProcess would know only .exe, and look beside this command first.
std::optional<std::filesystem::path> FindProgram(const std::string& name) {
  const std::filesystem::path given(name);
  std::vector<std::string> folders;
  if (!given.has_parent_path()) folders = ListIn("PATH", "");
  if (given.has_parent_path() || NeedCurrentDirectoryForExePathW(given.c_str()) != 0)
    folders.emplace(folders.begin());
  std::vector<std::string> endings = ListIn("PATHEXT", ".COM;.EXE;.BAT;.CMD");
  if (given.has_extension()) endings.emplace(endings.begin());
  for (std::string& folder : folders) {
    std::erase(folder, '"');
    for (const std::string& ending : endings) {
      const std::filesystem::path path = std::filesystem::path(folder) / (name + ending);
      if (std::error_code error; std::filesystem::is_regular_file(path, error))
        return std::filesystem::absolute(path, error);
    }
  }
  return std::nullopt;
}

struct Invocation {
  std::string program;
  std::string line;
};

absl::StatusOr<Invocation> InvocationOf(const std::vector<std::string>& command) {
  const std::optional<std::filesystem::path> path = FindProgram(command[0]);
  if (!path) return FromLastError(ERROR_FILE_NOT_FOUND);
  const std::string ending = absl::AsciiStrToLower(path->extension().string());
  const bool batch = ending == ".bat" || ending == ".cmd";
  std::string line = batch ? QuoteForCmd(path->string()) : QuoteForWindows(command[0]);
  for (size_t i = 1; i < command.size(); ++i)
    line += " " + (batch ? QuoteForCmd(command[i]) : QuoteForWindows(command[i]));
  if (!batch) return Invocation{.program = path->string(), .line = line};
  if (line.find_first_of("\r\n") != std::string::npos)
    return absl::InvalidArgumentError("a batch file cannot be given a line break");
  return Invocation{.program = SystemFolder() + "\\cmd.exe",
                    .line = "cmd.exe /d /v:off /s /c \"" + line + "\""};
}

Handle OpenForChild(const std::string& path, DWORD access) {
  SECURITY_ATTRIBUTES inherited{.nLength = sizeof inherited, .bInheritHandle = TRUE};
  return Own(CreateFileW(Wide(path).c_str(), access,
                         FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, &inherited,
                         OPEN_EXISTING, 0, nullptr));
}

// A job object, whose processes end with this one however it dies.
class Job : public Tree {
 public:
  absl::Status Start(const Invocation& invocation, const std::string& output) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    // Without the second, a program that asks to start a process outside its job would fail.
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    if (!job_ || SetInformationJobObject(job_.get(), JobObjectExtendedLimitInformation, &limits,
                                         sizeof limits) == 0)
      return FromLastError();
    const Handle nothing = output.empty() ? nullptr : OpenForChild("NUL", GENERIC_READ);
    const Handle file = output.empty() ? nullptr : OpenForChild(output, GENERIC_WRITE);
    if (!output.empty() && !file) return FromLastError();
    STARTUPINFOW startup{.cb = sizeof startup,
                         .dwFlags = STARTF_USESTDHANDLES,
                         .hStdInput = file ? nothing.get() : GetStdHandle(STD_INPUT_HANDLE),
                         .hStdOutput = file ? file.get() : GetStdHandle(STD_OUTPUT_HANDLE),
                         .hStdError = file ? file.get() : GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION started{};
    // It is held until it is in the job, so that no child of it can escape.
    if (CreateProcessW(Wide(invocation.program).c_str(), Wide(invocation.line).data(), nullptr,
                       nullptr, TRUE, CREATE_SUSPENDED, nullptr, nullptr, &startup, &started) == 0)
      return FromLastError();
    root_.reset(started.hProcess);
    const Handle thread(started.hThread);
    if (AssignProcessToJobObject(job_.get(), root_.get()) == 0) {
      absl::Status status = FromLastError();
      TerminateProcess(root_.get(), kEndedStatus);
      return status;
    }
    ResumeThread(thread.get());
    return absl::OkStatus();
  }

  HANDLE root() const { return root_.get(); }

  bool Step() override {
    constexpr DWORD kMoment = 50;
    if (exited_) Sleep(kMoment / 5);
    exited_ = WaitForSingleObject(root_.get(), kMoment) == WAIT_OBJECT_0;
    return !exited_ || Alive() != 0;
  }

  size_t End() override {
    const size_t alive = Alive();
    TerminateJobObject(job_.get(), kEndedStatus);
    // One that is stuck in the driver cannot be waited for.
    const auto deadline = std::chrono::steady_clock::now() + (5 * kGrace);
    while (Step() && std::chrono::steady_clock::now() < deadline) {
    }
    return alive;
  }

  bool exited() const override { return exited_; }
  bool interrupted() const override { return console_interrupted; }

 private:
  size_t Alive() const {
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts{};
    QueryInformationJobObject(job_.get(), JobObjectBasicAccountingInformation, &counts,
                              sizeof counts, nullptr);
    return counts.ActiveProcesses;
  }

  Handle job_{CreateJobObjectW(nullptr, nullptr)};
  Handle root_;
  bool exited_ = false;
};

}  // namespace

absl::StatusOr<ChildResult> RunChild(const std::vector<std::string>& command,
                                     const Supervision& supervision) {
  const absl::StatusOr<Invocation> invocation = InvocationOf(command);
  if (!invocation.ok()) return invocation.status();
  console_interrupted = false;
  SetConsoleCtrlHandler(NoteInterruption, TRUE);
  const absl::Cleanup restore = [] { SetConsoleCtrlHandler(NoteInterruption, FALSE); };
  Job job;
  if (absl::Status status = job.Start(*invocation, supervision.output); !status.ok()) return status;
  ChildResult result = Supervise(job, supervision);
  DWORD status = kEndedStatus;
  if (job.exited()) GetExitCodeProcess(job.root(), &status);
  result.pid = GetProcessId(job.root());
  result.status = static_cast<int>(status);
  if (IsSystemError(status)) result.signal = absl::StrFormat("error 0x%08X of Windows", status);
  return result;
}

bool CtrlCInterruptedAnyChild() { return false; }

void ReplaceProcess(const std::vector<std::string>& /*command*/) {}

}  // namespace replaycheck::platform
