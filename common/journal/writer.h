// Appends events to a memory-mapped journal, from any thread. What has been appended survives the
// death of the process.
//
// The whole capacity is mapped at the start, so records never move. A thread reserves its record
// with one compare-and-swap, and stores the checksum last: a reader that finds it right has the
// whole record. Only the growth of the file takes a lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include "absl/container/fixed_array.h"
#include "absl/status/statusor.h"
#include "common/journal/format.h"
#include "common/platform/files.h"
#include "common/platform/mutex.h"

namespace replaycheck::journal {

// Room for the closing events and for the start of a run. It is also the least that the file grows
// by.
inline constexpr uint64_t kMinCapacity = uint64_t{64} << 10U;

class Writer {
 public:
  static absl::StatusOr<std::unique_ptr<Writer>> Create(const std::string& path, uint64_t capacity);

  // Does nothing once the journal has stopped.
  template <class T>
  void Append(const T& event) {
    if (!stopped()) Write(event, /*closing=*/false);
  }
  void Append(const WorkIssued& work);

  // Takes no more events from Append. A reason, if given, is journalled as lost evidence.
  void Stop(const std::string& reason = "");
  // Stops after an internal failure. It never throws, even with no memory left.
  void StopAfter(const std::exception& failure) noexcept;
  bool failed() const { return failed_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

  // For the few events that must follow a stop. Space is kept back for them.
  template <class T>
  void AppendClosing(const T& event) {
    Write(event, /*closing=*/true);
  }

  // Allocates the disk space for the next records and touches their pages, so that the program's
  // threads take no page fault there. Only one thread may call it, and not during Close.
  void PrepareAhead();

  // Cuts the file to its contents. Nothing can be appended afterwards.
  void Close() ABSL_LOCKS_EXCLUDED(growing_);

  // False once someone else has cut or overwritten the file. What it held is then gone.
  bool Intact() const { return contents().starts_with(kMagic); }

  // All that has been reserved so far; the last records may be unfinished.
  std::string_view contents() const;
  platform::MappedFile& file() { return *file_; }

 private:
  explicit Writer(std::unique_ptr<platform::MappedFile> file) : file_(std::move(file)) {}

  template <class T>
  void Write(const T& event, bool closing) {
    // All but the events with long strings or lists fit on the stack.
    constexpr size_t kRoomOnStack = 1024;
    absl::FixedArray<char, kRoomOnStack> buffer(RoomFor(event));
    char* end = Encode(event, buffer.data());
    std::memset(end, 0, kWord);
    Store(TypeOf<T>(), {buffer.data(), PaddedToWords(end - buffer.data())}, closing);
  }

  // `payload` is padded to whole words.
  void Store(size_t type, std::string_view payload, bool closing);
  char* Reserve(uint64_t size, bool closing);
  // Grows the file for a record. If that cannot be done, it stops the journal and returns false.
  [[gnu::cold]] bool MakeRoom(uint64_t needed, uint64_t record_size, bool closing);
  absl::Status Grow(uint64_t needed) ABSL_LOCKS_EXCLUDED(growing_);

  std::unique_ptr<platform::MappedFile> file_;
  char* const data_ = file_->data();
  std::atomic<bool> stopped_{false};
  std::atomic<bool> failed_{false};
  // The length of the file. It is changed only under `growing_`.
  std::atomic<uint64_t> allocated_{0};
  // Guards the length of the file.
  platform::Mutex growing_{platform::LockLevel::kInnermost};
  // How far PrepareAhead has touched the pages.
  uint64_t prepared_ = 0;
  // The end of the last reserved record, with the top bit set once the file is closed. Every record
  // changes it, so it has a cache line of its own.
  alignas(64) std::atomic<uint64_t> used_{kFileHeaderSize};
};

}  // namespace replaycheck::journal
