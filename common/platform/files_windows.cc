#include <algorithm>
#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "common/platform/files.h"
#include "common/platform/win32.h"

namespace replaycheck::platform {
namespace {

// Views start at multiples of this.
constexpr uint64_t kGranule = uint64_t{64} << 10U;

uint64_t InGranules(uint64_t length) { return (length + kGranule - 1) / kGranule * kGranule; }
DWORD High(uint64_t number) { return static_cast<DWORD>(number >> 32U); }
DWORD Low(uint64_t number) { return static_cast<DWORD>(number); }

Handle OpenShared(const std::string& path, DWORD access, DWORD creation) {
  return Own(CreateFileW(Wide(path).c_str(), access,
                         FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, creation,
                         FILE_ATTRIBUTE_NORMAL, nullptr));
}

// A lock keeps others from the bytes that it covers, so this one lies past the end of any file.
OVERLAPPED LockedByte() {
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30U;
  return place;
}

bool IsLockedOut(HANDLE file, DWORD flags) {
  OVERLAPPED place = LockedByte();
  return LockFileEx(file, flags | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) == 0 &&
         GetLastError() == ERROR_LOCK_VIOLATION;
}

// Others allocate from the bottom up, and so leave this range alone while a view replaces a part.
char* ReserveAt(char* address, uint64_t length) {
  return static_cast<char*>(
      VirtualAlloc(address, length, MEM_RESERVE | MEM_TOP_DOWN, PAGE_NOACCESS));
}

bool WriteAll(HANDLE file, std::string_view text) {
  for (DWORD written = 0; !text.empty(); text.remove_prefix(written)) {
    const DWORD size = Low(std::min<uint64_t>(text.size(), 1U << 30U));
    if (WriteFile(file, text.data(), size, &written, nullptr) == 0 || written == 0) return false;
  }
  return true;
}

absl::Status WriteTo(const std::string& path, DWORD access, DWORD creation,
                     std::string_view contents) {
  const Handle file = OpenShared(path, access, creation);
  return file && WriteAll(file.get(), contents) ? absl::OkStatus() : FromLastError();
}

HANDLE HandleOf(Output output) {
  return GetStdHandle(output == Output::kError ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE);
}

}  // namespace

// A view cannot reach past the end of its file, so a growing file has one for each piece, side by
// side in a range that is reserved for it.
struct MappedFile::State {
  Handle file;
  std::vector<char*> views;
  uint64_t mapped = 0;
  char* reserved = nullptr;
};

MappedFile::MappedFile() : state_(std::make_unique<State>()) {}
MappedFile::~MappedFile() { Abandon(); }

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  std::unique_ptr<MappedFile> file(new MappedFile);
  State& state = *file->state_;
  state.file = OpenShared(path, GENERIC_READ, OPEN_EXISTING);
  if (!state.file) return FromLastError();
  LARGE_INTEGER size{};
  if (GetFileType(state.file.get()) != FILE_TYPE_DISK ||
      GetFileSizeEx(state.file.get(), &size) == 0)
    return absl::InvalidArgumentError("it is not a regular file");
  if (size.QuadPart == 0) return file;
  const Handle mapping(CreateFileMappingW(state.file.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  void* view = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size.QuadPart) : nullptr;
  if (view == nullptr) return FromLastError();
  file->data_ = state.views.emplace_back(static_cast<char*>(view));
  file->size_ = size.QuadPart;
  return file;
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Create(const std::string& path,
                                                               uint64_t capacity) {
  std::unique_ptr<MappedFile> file(new MappedFile);
  State& state = *file->state_;
  state.file = OpenShared(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
  if (!state.file) return FromLastError();
  if (IsLockedOut(state.file.get(), LOCKFILE_EXCLUSIVE_LOCK))
    return absl::AlreadyExistsError("another process is writing it");
  if (SetEndOfFile(state.file.get()) == 0) return FromLastError();
  file->data_ = state.reserved = ReserveAt(nullptr, InGranules(capacity));
  if (file->data_ == nullptr) return FromLastError();
  file->size_ = capacity;
  return file;
}

void MappedFile::Abandon() {
  for (const char* view : state_->views) UnmapViewOfFile(view);
  if (state_->reserved != nullptr) VirtualFree(state_->reserved, 0, MEM_RELEASE);
  *state_ = {};
  data_ = nullptr;
}

bool MappedFile::HasWriter() const {
  if (IsLockedOut(state_->file.get(), 0)) return true;
  OVERLAPPED place = LockedByte();
  UnlockFileEx(state_->file.get(), 0, 1, 0, &place);
  return false;
}

absl::Status MappedFile::Allocate(uint64_t length) const {
  State& state = *state_;
  length = InGranules(length);
  if (length <= state.mapped) return absl::OkStatus();
  // This takes the disk space.
  const Handle mapping(CreateFileMappingW(state.file.get(), nullptr, PAGE_READWRITE, High(length),
                                          Low(length), nullptr));
  if (!mapping) return FromLastError();
  state.views.reserve(state.views.size() + 1);
  if (state.reserved != nullptr) VirtualFree(state.reserved, 0, MEM_RELEASE);
  state.reserved = nullptr;
  void* view = MapViewOfFileEx(mapping.get(), FILE_MAP_WRITE, High(state.mapped), Low(state.mapped),
                               length - state.mapped, data_ + state.mapped);
  if (view == nullptr) return FromLastError();
  state.views.push_back(static_cast<char*>(view));
  state.mapped = length;
  if (length < size_) state.reserved = ReserveAt(data_ + length, InGranules(size_) - length);
  return absl::OkStatus();
}

// Windows cuts no file that is mapped. It keeps a tail of zeros, which readers accept.
void MappedFile::Truncate(uint64_t /*length*/) const {}

void MappedFile::Prefault(uint64_t offset) const {
  InterlockedExchangeAdd(reinterpret_cast<volatile LONG*>(data_ + offset), 0);
}

// On pages that are not locked, this is its documented effect. A call takes only one view.
void MappedFile::Evict(uint64_t offset, uint64_t length) const {
  for (uint64_t at = offset; at < offset + length; at += kGranule)
    VirtualUnlock(data_ + at, kGranule);
}

absl::StatusOr<std::string> ReadInput() {
  std::string bytes;
  std::array<char, 4096> piece{};
  for (DWORD size = 0;; bytes.append(piece.data(), size)) {
    if (ReadFile(GetStdHandle(STD_INPUT_HANDLE), piece.data(), Low(piece.size()), &size, nullptr) ==
            0 &&
        GetLastError() != ERROR_BROKEN_PIPE)
      return FromLastError();
    if (size == 0) return bytes;
  }
}

absl::Status WriteWhole(const std::string& path, std::string_view contents) {
  // A device, a pipe or a link has to stay what it is.
  const auto is_link = [&] {
    const DWORD attributes = GetFileAttributesW(Wide(path).c_str());
    return attributes != INVALID_FILE_ATTRIBUTES &&
           (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
  };
  if (path.starts_with(R"(\\.\)")) return WriteTo(path, GENERIC_WRITE, OPEN_EXISTING, contents);
  if (is_link()) return WriteTo(path, GENERIC_WRITE, CREATE_ALWAYS, contents);
  const std::string draft = absl::StrCat(path, ".", GetCurrentProcessId(), ".tmp");
  absl::Status status = WriteTo(draft, GENERIC_WRITE, CREATE_ALWAYS, contents);
  // A reader or a virus scanner can have either file open for a moment.
  constexpr int kTries = 20;
  for (int tried = 1; status.ok() && MoveFileExW(Wide(draft).c_str(), Wide(path).c_str(),
                                                 MOVEFILE_REPLACE_EXISTING) == 0;
       ++tried) {
    if (tried == kTries) status = FromLastError();
    Sleep(10);
  }
  if (!status.ok()) DeleteFileW(Wide(draft).c_str());
  return status;
}

absl::Status AppendToFile(const std::string& path, std::string_view contents) {
  return WriteTo(path, FILE_APPEND_DATA, OPEN_ALWAYS, contents);
}

absl::StatusOr<std::string> MakeTemporaryFile(std::string_view prefix) {
  const std::string folder =
      Filled([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); });
  for (std::random_device random;;) {
    std::string path = absl::StrCat(folder, prefix, absl::Hex(random()));
    if (OpenShared(path, GENERIC_WRITE, CREATE_NEW)) return path;
    if (GetLastError() != ERROR_FILE_EXISTS) return FromLastError();
  }
}

std::optional<uint32_t> OwnerOf(const std::string& /*path*/) { return std::nullopt; }

void SetCutFileHandler(CutFileHandler /*handler*/) {}

bool Write(Output output, std::string_view text) {
  DWORD ignored = 0;
  if (GetConsoleMode(HandleOf(output), &ignored) == 0) {
    return WriteAll(HandleOf(output), text) || GetLastError() == ERROR_NO_DATA ||
           GetLastError() == ERROR_BROKEN_PIPE;
  }
  // The console's code page is the program's to choose.
  const std::wstring wide = Wide(text);
  return WriteConsoleW(HandleOf(output), wide.data(), Low(wide.size()), &ignored, nullptr) != 0;
}

bool IsTerminal(Output output) {
  DWORD mode = 0;
  return GetConsoleMode(HandleOf(output), &mode) != 0 &&
         (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

size_t TerminalWidth(Output output) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(HandleOf(output), &screen) == 0) return 0;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

}  // namespace replaycheck::platform
