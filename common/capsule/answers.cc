#include "common/capsule/answers.h"

#include <algorithm>
#include <deque>
#include <vector>

namespace replaycheck::capsule {
namespace {

// The changes that other work is known to have a part in.
Spans WrittenByOthers(Spans changes, const Manifest& manifest) {
  std::erase_if(changes, [&](const Span& change) {
    const MemoryAccess changed{.address = manifest.regions[change.region].address + change.offset,
                               .size = change.size};
    return std::ranges::none_of(manifest.writes_of_others,
                                [&](const MemoryAccess& write) { return write.Overlaps(changed); });
  });
  return changes;
}

// Leaves out each part that the kernel can do without, and halves each that it cannot.
absl::StatusOr<Spans> Fewest(const Spans& changes, int trials, Trial finishes) {
  struct Part {
    size_t first;
    size_t end;
  };
  std::vector<bool> given(changes.size(), true);
  const auto without = [&](Part part) {
    Spans spans;
    for (size_t i = 0; i < changes.size(); ++i) {
      if (given[i] && (i < part.first || i >= part.end)) spans.push_back(changes[i]);
    }
    return spans;
  };
  std::deque<Part> parts;
  const auto halve = [&](Part part) {
    const size_t middle = (part.first + part.end) / 2;
    if (middle != part.first)
      parts.insert(parts.end(),
                   {{.first = part.first, .end = middle}, {.first = middle, .end = part.end}});
  };
  for (halve({.first = 0, .end = changes.size()}); !parts.empty() && trials > 0; --trials) {
    const Part part = parts.front();
    parts.pop_front();
    const absl::StatusOr<bool> finished = finishes(without(part));
    if (!finished.ok()) return finished.status();
    if (*finished) {
      for (size_t i = part.first; i < part.end; ++i) given[i] = false;
    } else {
      halve(part);
    }
  }
  return without({});
}

}  // namespace

Spans WritableFromOutside(Spans changes, const Manifest& manifest) {
  std::erase_if(changes, [&](const Span& change) {
    return !manifest.regions[change.region].WritableFromOutside();
  });
  return changes;
}

Spans PolledAmong(const Spans& changes, const Manifest& manifest, bool own_too) {
  Spans polled;
  for (const Span& change : changes) {
    const Address start = manifest.regions[change.region].address + change.offset;
    for (const MemoryAccess& poll : manifest.polls) {
      const Address from = std::max(start, poll.address);
      const Address to = std::min(start + change.size, poll.address + poll.Reach());
      if ((own_too || poll.PollsOthers()) && from < to)
        polled.push_back(
            {.region = change.region, .offset = change.offset + (from - start), .size = to - from});
    }
  }
  return polled;
}

absl::StatusOr<Spans> FindAnswers(const Manifest& manifest, const Spans& changes, Trial finishes,
                                  Trial finishes_if_fed) {
  // A kernel that gives up its wait would also finish with no answer, so the polled words come
  // first.
  std::vector<Spans> guesses = {PolledAmong(changes, manifest, /*own_too=*/false)};
  if (!guesses[0].empty()) guesses.emplace_back();
  for (const Spans& guess : guesses) {
    const absl::StatusOr<bool> finished = finishes(guess);
    if (!finished.ok()) return finished.status();
    if (*finished) return guess;
  }
  int trials_left = kMaxTrials - static_cast<int>(guesses.size());
  std::vector<Spans> classes = {WrittenByOthers(changes, manifest),
                                WritableFromOutside(changes, manifest)};
  if (classes[0] == classes[1]) classes.pop_back();
  for (const Spans& suspects : classes) {
    if (suspects.empty() || suspects == changes) continue;
    --trials_left;
    const absl::StatusOr<bool> finished = finishes(suspects);
    if (!finished.ok()) return finished.status();
    if (*finished) return Fewest(suspects, trials_left, finishes);
  }
  // All changes include any counter of rounds that the kernel keeps, as collectives do. With that
  // in place from the start, it would wait for a round that never comes. So they are given late,
  // and only what is left of them must work from the start.
  absl::StatusOr<Spans> answers = Fewest(changes, trials_left - 1, finishes_if_fed);
  if (!answers.ok()) return answers;
  const absl::StatusOr<bool> finished = finishes(*answers);
  if (!finished.ok()) return finished.status();
  return *finished ? answers : NoFixedAnswer();
}

}  // namespace replaycheck::capsule
