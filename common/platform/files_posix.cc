#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/platform/descriptors_posix.h"
#include "common/platform/errno_status.h"
#include "common/platform/files.h"
#include "common/platform/truncation_posix.h"

namespace replaycheck::platform {
namespace {

// A closed pipe or a limit on file size must not kill the target.
class QuietSignals {
 public:
  QuietSignals() {
    sigemptyset(&quiet_);
    sigaddset(&quiet_, SIGPIPE);
    sigaddset(&quiet_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &quiet_, &before_);
  }
  QuietSignals(const QuietSignals&) = delete;
  QuietSignals& operator=(const QuietSignals&) = delete;
  ~QuietSignals() {
    const int error = errno;
    const timespec now{};
    if (error == EPIPE || error == EFBIG) sigtimedwait(&quiet_, nullptr, &now);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    errno = error;
  }

 private:
  sigset_t quiet_{};
  sigset_t before_{};
};

bool WriteAll(int descriptor, std::string_view text) {
  const QuietSignals quiet;
  errno = 0;
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

absl::Status WriteFile(const std::string& path, int flags, std::string_view contents) {
  const int descriptor =
      AboveStandardStreams(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (descriptor < 0) return FromErrno();
  absl::Status status = WriteAll(descriptor, contents) ? absl::OkStatus() : FromErrno();
  if (close(descriptor) != 0) status.Update(FromErrno());
  return status;
}

// For such as /dev/stdout. Opening that path would empty a file that the output is redirected to.
std::optional<int> DescriptorNamed(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    int descriptor = 0;
    if (path.starts_with(folder) &&
        absl::SimpleAtoi(std::string(path.substr(folder.size())), &descriptor))
      return descriptor;
  }
  return std::nullopt;
}

int DescriptorOf(Output output) { return output == Output::kError ? STDERR_FILENO : STDOUT_FILENO; }

}  // namespace

struct MappedFile::State {
  // A program that closes every descriptor may have given this number to a file of its own.
  bool IsOurs(int candidate) const {
    struct stat status{};
    return fstat(candidate, &status) == 0 && status.st_dev == file.st_dev &&
           status.st_ino == file.st_ino;
  }
  // Opens the file again if need be. The mapping keeps its lock meanwhile.
  bool RegainDescriptor() {
    if (IsOurs(descriptor)) return true;
    const int again = AboveStandardStreams(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (again < 0) return false;
    if (!IsOurs(again)) {
      close(again);
      return false;
    }
    descriptor = again;
    return true;
  }

  int descriptor = -1;
  struct stat file{};
  // Absolute, as the program may change its folder. Empty for a file that is only read.
  std::string path;
};

MappedFile::MappedFile() : state_(std::make_unique<State>()) {}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  std::unique_ptr<MappedFile> file(new MappedFile);
  const int descriptor = file->state_->descriptor =
      open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat& status = file->state_->file;
  if (descriptor < 0 || fstat(descriptor, &status) != 0) return FromErrno();
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError("it is not a regular file");
  if (status.st_size == 0) return file;
  void* data = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return FromErrno();
  file->data_ = static_cast<char*>(data);
  file->size_ = status.st_size;
  return file;
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Create(const std::string& path,
                                                               uint64_t capacity) {
  std::unique_ptr<MappedFile> file(new MappedFile);
  const int descriptor = file->state_->descriptor =
      AboveStandardStreams(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (descriptor < 0 || fstat(descriptor, &file->state_->file) != 0) return FromErrno();
  std::error_code error;
  file->state_->path = std::filesystem::absolute(path, error);
  // Some network file systems have no locks; that is no reason to refuse.
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::AlreadyExistsError("another process is writing it");
  }
  if (ftruncate(descriptor, 0) != 0) return FromErrno();
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) {
    capacity = std::min<uint64_t>(capacity, limit.rlim_cur);
  }
  void* data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return FromErrno();
  file->data_ = static_cast<char*>(data);
  file->size_ = capacity;
  GuardAgainstTruncation({file->data_, capacity});
  return file;
}

MappedFile::~MappedFile() { Abandon(); }

void MappedFile::Abandon() {
  StopGuarding(data_);
  if (data_ != nullptr) munmap(data_, size_);
  if (state_->IsOurs(state_->descriptor)) close(state_->descriptor);
  data_ = nullptr;
  state_->descriptor = -1;
}

bool MappedFile::HasWriter() const {
  if (flock(state_->descriptor, LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(state_->descriptor, LOCK_UN);
  return false;
}

absl::Status MappedFile::Allocate(uint64_t length) const {
  if (!state_->RegainDescriptor())
    return absl::FailedPreconditionError(
        "the program closed its descriptor, and it cannot be opened again");
  struct stat status{};
  fstat(state_->descriptor, &status);
  const off_t more = static_cast<off_t>(length) - status.st_size;
  int error = EINTR;
  while (more > 0 && error == EINTR)
    error = posix_fallocate(state_->descriptor, status.st_size, more);
  return more <= 0 || error == 0 ? absl::OkStatus() : FromErrno(error);
}

void MappedFile::Truncate(uint64_t length) const {
  // On failure the file keeps a tail of zeros, which readers accept.
  if (state_->RegainDescriptor())
    std::ignore = ftruncate(state_->descriptor, static_cast<off_t>(length));
}

// The add is atomic, so a store that another thread makes meanwhile is kept. The thread sanitizer
// cannot know that.
#ifdef __clang__
__attribute__((disable_sanitizer_instrumentation))
#endif
void MappedFile::Prefault(uint64_t offset) const {
  __atomic_fetch_add(reinterpret_cast<volatile uint32_t*>(data_ + offset), 0, __ATOMIC_RELAXED);
}

void MappedFile::Evict(uint64_t offset, uint64_t length) const {
  madvise(data_ + offset, length, MADV_DONTNEED);
}

absl::StatusOr<std::string> ReadInput() {
  std::string bytes;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(STDIN_FILENO, piece.data(), piece.size())) != 0;) {
    if (size < 0 && errno != EINTR) return FromErrno();
    bytes.append(piece.data(), std::max<ssize_t>(size, 0));
  }
  return bytes;
}

absl::Status WriteWhole(const std::string& path, std::string_view contents) {
  if (const std::optional<int> descriptor = DescriptorNamed(path))
    return WriteAll(*descriptor, contents) ? absl::OkStatus() : FromErrno();
  // A device, a pipe or a link has to stay what it is.
  if (struct stat status{}; lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return WriteFile(path, O_TRUNC, contents);
  }
  const std::string draft = absl::StrCat(path, ".", getpid(), ".tmp");
  absl::Status status = WriteFile(draft, O_TRUNC, contents);
  if (status.ok() && std::rename(draft.c_str(), path.c_str()) != 0) status = FromErrno();
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status AppendToFile(const std::string& path, std::string_view contents) {
  return WriteFile(path, O_APPEND, contents);
}

absl::StatusOr<std::string> MakeTemporaryFile(std::string_view prefix) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) return FromErrno(error.value());
  std::string path = (folder / prefix).string() + "XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return FromErrno();
  close(descriptor);
  return path;
}

bool Write(Output output, std::string_view text) {
  return WriteAll(DescriptorOf(output), text) || errno == EPIPE;
}

std::optional<uint32_t> OwnerOf(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

bool IsTerminal(Output output) { return isatty(DescriptorOf(output)) != 0; }

size_t TerminalWidth(Output output) {
  winsize size{};
  return ioctl(DescriptorOf(output), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

}  // namespace replaycheck::platform
