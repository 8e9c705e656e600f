// Files and their mappings.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace replaycheck::platform {

// A file mapped for reading, or a new one mapped for writing.
class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const std::string& path);
  // Starts an empty file that can grow to `capacity`, or to the process's limit on file size.
  // Fails with AlreadyExists while another process is writing it. If someone cuts the file, the
  // mapping turns to zeros.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Create(const std::string& path,
                                                            uint64_t capacity);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  char* data() const { return data_; }
  uint64_t size() const { return size_; }
  std::string_view bytes() const { return {data_, size_}; }

  // Whether the process that created it still has it.
  bool HasWriter() const;

  // These two are for one thread at a time.
  // Takes disk space for the first `length` bytes, so that writing them cannot fault.
  absl::Status Allocate(uint64_t length) const;
  // Gives back the disk space past `length`, where the system can.
  void Truncate(uint64_t length) const;
  // Makes the page at `offset` ready for writing, and changes nothing in it.
  void Prefault(uint64_t offset) const;
  // Drops a range from the process's resident memory. Its contents stay.
  void Evict(uint64_t offset, uint64_t length) const;
  // In a forked child: lets go of the parent's file.
  void Abandon();

 private:
  struct State;
  MappedFile();

  std::unique_ptr<State> state_;
  char* data_ = nullptr;
  uint64_t size_ = 0;
};

absl::StatusOr<std::string> ReadWhole(const std::string& path);
// All of standard input, byte for byte.
absl::StatusOr<std::string> ReadInput();
// A reader of a regular file sees the old contents or the new, never a part.
absl::Status WriteWhole(const std::string& path, std::string_view contents);
absl::Status AppendToFile(const std::string& path, std::string_view contents);
// Makes a new empty file in the folder for temporary files.
absl::StatusOr<std::string> MakeTemporaryFile(std::string_view prefix);

// The number of the user who owns it.
std::optional<uint32_t> OwnerOf(const std::string& path);

// `handler` is called with the file's path, when a page of a MappedFile is read that someone has
// cut from the file. It must not return. Windows lets nobody cut such a file.
using CutFileHandler = void (*)(const std::string& path);
void SetCutFileHandler(CutFileHandler handler);

enum class Output : uint8_t { kStandard, kError };
// Unbuffered, and never raises a signal. False if the text is lost, unless its reader has left.
bool Write(Output output, std::string_view text);
bool IsTerminal(Output output);
// In characters; zero if it is no terminal.
size_t TerminalWidth(Output output);

}  // namespace replaycheck::platform
