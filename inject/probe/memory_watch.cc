#include "inject/probe/memory_watch.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace replaycheck::inject {
namespace {

constexpr uint64_t kPageSize = 4096;
// 8 MiB take 2 ms to read. A read of managed memory also moves its page to the host.
constexpr uint64_t kMostPinnedPages = 2048;
constexpr uint64_t kMostManagedPages = 256;
// Write-combined memory is a hundred times slower to read.
constexpr std::chrono::milliseconds kLongestSnapshot{20};

// A writer may be set going by the first launch, so two are watched, at the start of the run and
// after each change.
constexpr int64_t kFirstWatches = 2;
constexpr uint64_t kSoonAfterChange = 2;
// Any run gets this many further watches, which cost half a second at the default patience. Beyond
// them, each of the two kinds takes no more than 0.25% of the run.
constexpr int64_t kWatchesAfterChange = 8;
constexpr int64_t kRoutineWatches = 3;
constexpr int64_t kShareOfRun = 400;

}  // namespace

MemorySnapshot::MemorySnapshot(const Allocations& allocations, bool with_managed)
    : allocations_(allocations) {
  const Clock::time_point deadline = Clock::now() + kLongestSnapshot;
  std::vector<Allocated> all = allocations.HostVisible();
  // Small allocations are read whole, and the large ones share what is left.
  std::ranges::sort(all, {}, &Allocated::size);
  uint64_t pinned_left = kMostPinnedPages;
  uint64_t managed_left = with_managed ? kMostManagedPages : 0;
  for (size_t index = 0; index < all.size(); ++index) {
    const Allocated& allocation = all[index];
    uint64_t& left = allocation.kind == MemoryKind::kManaged ? managed_left : pinned_left;
    const uint64_t pages = (allocation.size + kPageSize - 1) / kPageSize;
    const uint64_t taken =
        std::min({pages, left, std::max<uint64_t>(left / (all.size() - index), 1)});
    left -= taken;
    for (uint64_t turn = 0; turn < taken && Clock::now() < deadline; ++turn) {
      // The first and the last page are both taken: counters tend to be at one end.
      const uint64_t offset = (taken == 1 ? 0 : turn * (pages - 1) / (taken - 1)) * kPageSize;
      const size_t size = std::min(kPageSize, allocation.size - offset);
      if (const std::optional<size_t> hash = HashOf(allocation.address + offset, size))
        pages_.push_back({.address = allocation.address + offset, .size = size, .hash = *hash});
    }
  }
}

std::optional<size_t> MemorySnapshot::HashOf(Address address, size_t size) const {
  std::array<char, kPageSize> bytes{};
  if (!HostCanWrite(allocations_.KindOf(address)) ||
      !allocations_.ReadOnHost(address, std::span(bytes).first(size)))
    return std::nullopt;
  return std::hash<std::string_view>()({bytes.data(), size});
}

Address MemorySnapshot::FindChange() const {
  const auto changed = std::ranges::find_if(pages_, [&](const Page& page) {
    return HashOf(page.address, page.size).value_or(page.hash) != page.hash;
  });
  return changed == pages_.end() ? 0 : changed->address;
}

bool MemoryWatchSchedule::HasReasonAndBudget(uint64_t launches_since_change) {
  const MutexLock lock(mutex_);
  if (watches_ < kFirstWatches) return true;
  const bool after_change = launches_since_change <= kSoonAfterChange;
  int64_t& made = after_change ? watches_after_change_ : routine_watches_;
  const int64_t allowed = (after_change ? kWatchesAfterChange : kRoutineWatches) +
                          (budget_.Elapsed() / (kShareOfRun * length_));
  if (made >= allowed) return false;
  // Threads that have not run since the last watch cannot have begun to write.
  const bool due = thread_generation_ != threads_.generation() || since_last_watch_->Any();
  if (due) ++made;
  return due;
}

void MemoryWatchSchedule::Watched(bool changed) {
  if (changed) found_ = true;
  std::vector<uint32_t> others = threads_.Others();
  const MutexLock lock(mutex_);
  ++watches_;
  thread_generation_ = threads_.generation();
  since_last_watch_.emplace(std::move(others));
}

}  // namespace replaycheck::inject
