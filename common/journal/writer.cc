#include "common/journal/writer.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/journal/compact_work.h"
#include "common/platform/prefetch.h"

namespace replaycheck::journal {
namespace {

// In `used_`, so that a reservation and Close cannot both succeed.
constexpr uint64_t kClosed = uint64_t{1} << 63U;
// Always allocated beyond the ordinary records, so that a full disk still takes the closing events:
// the reason for the stop, the source lines of findings, and the end of the run.
constexpr uint64_t kKeptBack = uint64_t{16} << 10U;
// The file doubles until it grows by this much. A larger step would keep a launch waiting for the
// disk, and leave more unused space in the journal of a killed run.
constexpr uint64_t kLargestChunk = uint64_t{8} << 20U;

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> Writer::Create(const std::string& path, uint64_t capacity) {
  auto file = platform::MappedFile::Create(path, std::max(capacity, kMinCapacity));
  if (!file.ok()) return file.status();
  std::unique_ptr<Writer> writer(new Writer(std::move(*file)));
  if (absl::Status status = writer->Grow(kKeptBack + kFileHeaderSize); !status.ok()) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored)) std::filesystem::remove(path, ignored);
    return status;
  }
  char* header = writer->file_->data();
  kMagic.copy(header, kMagic.size());
  std::memcpy(header + kMagic.size(), &kVersion, sizeof kVersion);
  return writer;
}

bool Writer::MakeRoom(uint64_t needed, uint64_t record_size, bool closing) {
  if (record_size > kMaxRecordSize) {
    if (!closing) Stop("an event was larger than a record's limit of 4 MiB");
    return false;
  }
  const absl::Status status = Grow(needed);
  if (!status.ok() && !closing)
    Stop(absl::StrCat("the journal could not grow: ", status.message()));
  return status.ok();
}

inline char* Writer::Reserve(uint64_t size, bool closing) {
  REPLAYCHECK_ASSERT(size % kWord == 0);
  uint64_t start = used_.load(std::memory_order_relaxed);
  do {
    if (start >= kClosed) return nullptr;
    const uint64_t needed = start + size + (closing ? 0 : kKeptBack);
    const bool fits =
        size <= kMaxRecordSize && needed <= allocated_.load(std::memory_order_acquire);
    if (!fits && !MakeRoom(needed, size, closing)) return nullptr;
  } while (!used_.compare_exchange_weak(start, start + size, std::memory_order_relaxed));
  return data_ + start;
}

[[gnu::hot]] void Writer::Store(size_t type, std::string_view payload, bool closing) {
  const uint64_t size = sizeof(RecordHeader) + payload.size();
  char* record = Reserve(size, closing);
  if (record == nullptr) return;
  const uint32_t tag = RecordHeader::Tag(type, size);
  auto* header = reinterpret_cast<RecordHeader*>(record);
  std::atomic_ref(header->tag).store(tag, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Checksummer sum(tag);
  for (size_t at = 0; at < payload.size(); at += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, &payload[at], kWord);
    std::memcpy(record + sizeof(RecordHeader) + at, &word, kWord);
    sum.Add(word);
  }
  std::atomic_ref(header->checksum).store(sum.Result(), std::memory_order_release);
  // The next record's memory is in no cache, and the driver's first lock would wait for it.
  platform::Prefetch(record + size + platform::kCacheLine);
  platform::Prefetch(record + size + (2 * platform::kCacheLine));
}

[[gnu::hot]] void Writer::Append(const WorkIssued& work) {
  if (stopped()) return;
  if (CompactWork compact; compact.From(work)) [[likely]] {
    Store(kCompactWorkType, compact.payload(), /*closing=*/false);
  } else {
    Write(work, /*closing=*/false);
  }
}

absl::Status Writer::Grow(uint64_t needed) {
  const platform::MutexLock lock(growing_);
  const uint64_t allocated = allocated_.load(std::memory_order_relaxed);
  if (needed <= allocated) return absl::OkStatus();
  if (needed > file_->size()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it reached its size limit of ", file_->size() >> 10U, " KiB"));
  }
  const uint64_t chunk = std::clamp(allocated, kMinCapacity, kLargestChunk);
  const uint64_t length = std::min(std::max(needed, allocated + chunk), file_->size());
  if (absl::Status status = file_->Allocate(length); !status.ok()) return status;
  allocated_.store(length, std::memory_order_release);
  return absl::OkStatus();
}

void Writer::Stop(const std::string& reason) {
  if (!stopped_.exchange(true) && !reason.empty()) AppendClosing(EvidenceLost{reason});
}

void Writer::StopAfter(const std::exception& failure) noexcept {
  try {
    Stop(absl::StrCat("replaycheck failed inside the program: ", failure.what()));
  } catch (const std::exception&) {
    stopped_ = true;
  }
  failed_ = true;
}

void Writer::PrepareAhead() {
  constexpr uint64_t kPage = 4096;
  const uint64_t used = contents().size();
  const uint64_t end = used + std::min(used, kLargestChunk / 4);
  if (stopped() || used < kKeptBack || !Grow(end + kKeptBack).ok()) return;
  for (prepared_ = std::max(prepared_, used - (used % kPage) + kPage); prepared_ < end;
       prepared_ += kPage) {
    file_->Prefault(prepared_);
  }
}

void Writer::Close() {
  Stop();
  const platform::MutexLock lock(growing_);
  const uint64_t used = used_.fetch_or(kClosed) & ~kClosed;
  if (Intact()) file_->Truncate(used);
}

std::string_view Writer::contents() const { return {file_->data(), used_.load() & ~kClosed}; }

}  // namespace replaycheck::journal
