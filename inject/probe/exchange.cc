#include "inject/probe/exchange.h"

#include <algorithm>

#include "common/platform/process.h"

namespace replaycheck::inject {
namespace {

constexpr size_t kMaxWatched = 16;

uint32_t Stored(const code::KnownStore& store) {
  return store.touch.size >= 4 ? store.value : store.value & ((1U << (8 * store.touch.size)) - 1);
}

}  // namespace

bool IsSignal(const Touch& touch, MemoryKind memory) {
  if (!touch.Has(kStrong) || !touch.Has(kWrites)) return false;
  // Counters and histograms in managed memory are everywhere, and are no message.
  return OnHost(memory) || (memory == MemoryKind::kManaged && touch.Exact() && !touch.Has(kAtomic));
}

Exchange::Exchange(WorkId work, const Conduct& conduct, const Context& context,
                   const Allocations& allocations, Inspector& inspector)
    : work_(work), conduct_(conduct), context_(context), inspector_(inspector) {
  for (const Touch& touch : conduct.touches) {
    if (!touch.Has(kPolls | kStrong)) continue;
    const MemoryKind memory = allocations.Classify(touch.address);
    const bool polled = touch.Has(kPolls) && HostCanWrite(memory) &&
                        !(touch.Has(kGuessed) && memory == MemoryKind::kPageable);
    if (!polled && !IsSignal(touch, memory)) continue;
    std::optional<Words> words = watched_.size() < kMaxWatched
                                     ? Words::Start(touch, context, allocations, inspector)
                                     : std::nullopt;
    // Without concurrent access, the host cannot touch managed memory under a kernel either.
    blind_ = blind_ || (!words && memory != MemoryKind::kManaged);
    if (!words) continue;
    signals_ = signals_ || IsSignal(touch, memory);
    watched_.push_back({.words = *words, .last = words->first});
  }
}

size_t Exchange::Writes(Address address) const {
  const Touch word{.address = address, .size = sizeof(uint32_t)};
  return std::ranges::count_if(conduct_.touches, [&](const Touch& touch) {
    return touch.Has(kWrites) && touch.Overlaps(word);
  });
}

std::vector<const code::KnownStore*> Exchange::StoresAt(Address address) const {
  std::vector<const code::KnownStore*> stores;
  for (const code::KnownStore& store : conduct_.stores) {
    if (store.touch.address == address) stores.push_back(&store);
  }
  return stores;
}

void Exchange::Examine(Watched& watched, const std::string& now, size_t offset) {
  const Words& words = watched.words;
  const uint32_t value = Words::WordAt(now, offset);
  const uint32_t first = Words::WordAt(words.first, offset);
  const uint32_t last = Words::WordAt(watched.last, offset);
  if (value == last) return;
  if (!watched.changed) watched.changed = Clock::now();
  const Address address = words.touch.address + offset;
  const auto stores = StoresAt(address);
  const size_t writes = Writes(address);
  const bool unknown_values =
      writes != stores.size() || (writes == 0 && words.touch.Has(kSelfWritten));
  const bool own = unknown_values || std::ranges::any_of(stores, [&](const auto* store) {
                     return Stored(*store) == value;
                   });
  // An atomic counts one way, so a return to the first value is the host's doing.
  const bool reset =
      words.touch.Has(kAtomic) && !words.touch.Has(kPolls) && writes == 1 && value == first;
  if (own && !reset) return;
  if (words.touch.Has(kPolls)) {
    if (!reply_) reply_ = words.Report(work_, Change::kReply, offset, value, platform::WallClock());
  } else if (!consumed_) {
    consumed_ = words.Report(work_, Change::kSignalConsumed, offset, value, platform::WallClock());
  }
}

void Exchange::Sample(bool with_managed) {
  for (Watched& watched : watched_) {
    // Each read of managed memory takes its page away from the kernel.
    if (watched.words.memory == MemoryKind::kManaged && !with_managed) continue;
    const std::optional<std::string> now =
        inspector_.Read(context_, watched.words.touch.address, watched.last.size());
    if (!now) continue;
    for (size_t offset = 0; offset < now->size(); offset += sizeof(uint32_t))
      Examine(watched, *now, offset);
    watched.last = *now;
  }
}

// The host can take a signal too quickly for it to be seen; it is then missing afterwards.
std::optional<WordChanged> Exchange::Overwritten(const Watched& watched) const {
  const Words& words = watched.words;
  const auto stores = StoresAt(words.touch.address);
  const uint32_t value = Words::WordAt(watched.last, 0);
  if (stores.size() != 1 || Writes(words.touch.address) != 1 || !stores[0]->certain ||
      (conduct_.flags & kHiddenWrites) != 0 || stores[0]->touch.size != words.touch.size ||
      value == Stored(*stores[0])) {
    return std::nullopt;
  }
  return words.Report(work_, words.touch.Has(kPolls) ? Change::kReply : Change::kSignalConsumed, 0,
                      value, platform::WallClock());
}

// The kernel asked for nothing, so there was no reply for its own store to hide.
bool Exchange::GaveUp(const Watched& watched, Clock::duration patience) const {
  const auto stores = StoresAt(watched.words.touch.address);
  return watched.words.touch.Has(kPolls) && watched.changed && stores.size() == 1 &&
         !stores[0]->certain && Stored(*stores[0]) == Words::WordAt(watched.last, 0) &&
         std::ranges::all_of(watched_, [&](const Watched& any) {
           return !any.changed || *any.changed - start_ > patience;
         });
}

std::optional<WordChanged> Exchange::Conclude(bool finished, bool other_threads,
                                              Clock::duration patience) {
  Sample(true);
  std::optional<WordChanged> unclear;
  std::optional<WordChanged> gave_up;
  for (const Watched& watched : watched_) {
    const Words& words = watched.words;
    if (const std::optional<WordChanged> change = finished ? Overwritten(watched) : std::nullopt) {
      std::optional<WordChanged>& slot = change->change == Change::kReply ? reply_ : consumed_;
      if (!slot) slot = change;
    }
    if (!finished || !OnHost(words.memory) || words.touch.Has(kGuessed)) continue;
    const auto stores = StoresAt(words.touch.address);
    const auto report = [&](Change change) {
      return words.Report(work_, change, 0, Words::WordAt(watched.last, 0), platform::WallClock());
    };
    if (GaveUp(watched, patience)) gave_up = report(Change::kGaveUp);
    if (!other_threads) continue;
    if (words.touch.Has(kPolls) && words.touch.Has(kSelfWritten)) {
      unclear = report(Change::kReplyHidden);
    } else if (!unclear && words.touch.Has(kWrites) &&
               (watched.changed ||
                (words.touch.Exact() && stores.empty() && !words.touch.Has(kAtomic)))) {
      unclear = report(Change::kSignalExposed);
    }
  }
  if (reply_) return reply_;
  if (consumed_) return consumed_;
  // The store with which it gives up can be an access of its own.
  return unclear && !(gave_up && gave_up->address == unclear->address) ? unclear : gave_up;
}

}  // namespace replaycheck::inject
