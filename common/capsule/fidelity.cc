#include "common/capsule/fidelity.h"

#include <algorithm>
#include <string_view>

#include "common/capsule/answers.h"

namespace replaycheck::capsule {
namespace {

constexpr size_t kComparedWord = 4;
// Most memory is equal, and is passed over in pieces of this size.
constexpr size_t kComparedPage = 4096;
// Sums in another order differ in about as many words each time, but not in the same ones.
constexpr uint64_t kSpreadOfNoise = 4;
// This many bytes are data, and not only flags.
constexpr uint64_t kLeastData = 4096;

std::string_view WordAt(std::string_view bytes, size_t offset) {
  return bytes.substr(offset, kComparedWord);
}

// The words in which the states differ, and for which `counts` holds.
Spans DifferencesWhere(const State& one, const State& other, const auto& counts) {
  Spans spans;
  for (uint32_t region = 0; region < one.size(); ++region) {
    const std::string_view first = one[region];
    const std::string_view second = other[region];
    for (size_t page = 0; page < first.size(); page += kComparedPage) {
      if (first.substr(page, kComparedPage) == second.substr(page, kComparedPage)) continue;
      const size_t end = std::min(page + kComparedPage, first.size());
      for (size_t offset = page; offset < end; offset += kComparedWord) {
        const std::string_view word = WordAt(first, offset);
        if (word == WordAt(second, offset) || !counts(region, offset)) continue;
        if (spans.empty() || spans.back().region != region ||
            spans.back().offset + spans.back().size != offset)
          spans.push_back({.region = region, .offset = offset});
        spans.back().size += word.size();
      }
    }
  }
  return spans;
}

std::vector<uint64_t> BytesByRegion(const Spans& spans, size_t regions) {
  std::vector<uint64_t> bytes(regions);
  for (const Span& span : spans) bytes[span.region] += span.size;
  return bytes;
}

// The words that a replay has changed, and that the real launch left as it found them.
Spans WrittenOnlyAlone(const Original& original, const State& replayed) {
  return DifferencesWhere(original.after, replayed, [&](uint32_t region, size_t offset) {
    return WordAt(original.after[region], offset) == WordAt(original.before[region], offset);
  });
}

bool Covers(const Spans& spans, uint32_t region, size_t offset) {
  return std::ranges::any_of(spans, [&](const Span& span) {
    return span.region == region && offset - span.offset < span.size;
  });
}

// A kernel that draws its work from a counter finds none if that has its last value. All that it
// should have written then passes for answers.
bool DidNoOtherWork(const Original& original, const Answers& answers, const Spans& polled,
                    const State& replayed) {
  const auto is_own = [&](uint32_t region, size_t offset) {
    return !Covers(answers.spans, region, offset);
  };
  return BytesIn(answers.spans) > BytesIn(polled) &&
         DifferencesWhere(original.before, replayed, is_own).empty();
}

// The polled words that were given as answers, and that the replay has changed further, as a
// barrier's counter. Others have a part in their values, so no replay can match those.
Spans ChangedAnswers(const Manifest& manifest, const Original& original, const Answers& answers,
                     const State& replayed) {
  const Spans polled = PolledAmong(answers.spans, manifest, /*own_too=*/true);
  if (polled.empty() || DidNoOtherWork(original, answers, polled, replayed)) return {};
  return DifferencesWhere(original.after, replayed, [&](uint32_t region, size_t offset) {
    return WordAt(replayed[region], offset) != WordAt(original.before[region], offset) &&
           Covers(polled, region, offset);
  });
}

// Whether the replay has made some of the real launch's changes to memory that only the GPU writes.
bool ReproducedOutput(const Manifest& manifest, const Original& original, const Answers& answers,
                      const State& replayed) {
  const auto is_reproduced = [&](uint32_t region, size_t offset) {
    return !manifest.regions[region].WritableFromOutside() &&
           WordAt(replayed[region], offset) == WordAt(original.after[region], offset) &&
           !Covers(answers.spans, region, offset);
  };
  return !DifferencesWhere(original.before, original.after, is_reproduced).empty();
}

// Whoever answers the kernel in a region can also clear its requests there, as NCCL's proxy does
// with the sizes of what it has sent.
bool HasListener(size_t index, const Manifest& manifest, const Original& original,
                 const Answers& answers, const State& replayed) {
  const Region& region = manifest.regions[index];
  if (!region.WritableFromOutside()) return false;
  if (answers.cuts_waits) return true;
  // A kernel that keeps its output beside its flags would have wrong output excused.
  return std::ranges::count(answers.spans, index, &Span::region) != 0 &&
         region.kind != MemoryKind::kManaged &&
         ReproducedOutput(manifest, original, answers, replayed);
}

// Whether data came from outside, and the real launch wrote more than is left of that data.
bool InputWasReused(const Manifest& manifest, const Original& original, const Spans& answers) {
  uint64_t input = 0;
  for (const Span& span : answers)
    input += manifest.regions[span.region].WritableFromOutside() ? span.size : 0;
  if (input < kLeastData) return false;
  const auto is_output = [&](uint32_t region, size_t /*offset*/) {
    return !manifest.regions[region].WritableFromOutside();
  };
  return BytesIn(DifferencesWhere(original.before, original.after, is_output)) > input;
}

}  // namespace

Spans Differences(const State& one, const State& other) {
  return DifferencesWhere(one, other, [](uint32_t /*region*/, size_t /*offset*/) { return true; });
}

Spans Unwritten(const Original& original, const State& replayed) {
  return DifferencesWhere(original.after, replayed, [&](uint32_t region, size_t offset) {
    return WordAt(replayed[region], offset) == WordAt(original.before[region], offset);
  });
}

Spans LeftAlone(const Original& original, const State& replayed, const State& with_unwritten) {
  return DifferencesWhere(original.after, replayed, [&](uint32_t region, size_t offset) {
    return WordAt(replayed[region], offset) == WordAt(original.before[region], offset) &&
           WordAt(with_unwritten[region], offset) == WordAt(original.after[region], offset);
  });
}

uint64_t BytesIn(const Spans& spans) {
  uint64_t bytes = 0;
  for (const Span& span : spans) bytes += span.size;
  return bytes;
}

Likeness Compare(const Manifest& manifest, const Original& original, const Answers& answers,
                 const State& first, const State& second) {
  const size_t regions = manifest.regions.size();
  const Spans differences = Differences(original.after, first);
  const std::vector<uint64_t> differing = BytesByRegion(differences, regions);
  const std::vector<uint64_t> unwritten = BytesByRegion(Unwritten(original, first), regions);
  const std::vector<uint64_t> shared_words =
      BytesByRegion(ChangedAnswers(manifest, original, answers, first), regions);
  // Where waits are cut, two replays that differ show a lock that no longer holds.
  const std::vector<uint64_t> noise =
      BytesByRegion(answers.cuts_waits ? Spans() : Differences(first, second), regions);
  const std::vector<uint64_t> surplus = BytesByRegion(WrittenOnlyAlone(original, first), regions);
  // A replay that does nothing must not pass for one whose neighbours did all the writing.
  const bool wrote = first != original.before;
  const bool other_input = wrote && !answers.cuts_waits && BytesIn(differences) >= kLeastData &&
                           InputWasReused(manifest, original, answers.spans);

  Likeness likeness{.differing_bytes = BytesIn(differences)};
  for (size_t i = 0; i < regions; ++i) {
    if (differing[i] == 0) continue;
    const Region& region = manifest.regions[i];
    // A cut loop may have been the one that does the work, so what it leaves undone is no one
    // else's.
    const bool open_to_others = region.WritableFromOutside() ||
                                (!answers.cuts_waits && (manifest.waits || manifest.beside_others));
    Fidelity fidelity = Fidelity::kUnfaithful;
    if (differing[i] <= kSpreadOfNoise * noise[i]) {
      fidelity = Fidelity::kAsTwoReplays;
    } else if (wrote && open_to_others &&
               differing[i] - unwritten[i] - shared_words[i] <= kSpreadOfNoise * noise[i]) {
      fidelity = Fidelity::kOthersWrote;
    } else if (surplus[i] < kLeastData && differing[i] == unwritten[i] + surplus[i] &&
               HasListener(i, manifest, original, answers, first)) {
      fidelity = Fidelity::kFlagsLeft;
    } else if (other_input && original.before[i] != original.after[i]) {
      fidelity = Fidelity::kOtherInput;
    }
    if (fidelity <= likeness.fidelity) continue;
    likeness.fidelity = fidelity;
    likeness.example = region.address + std::ranges::find(differences, i, &Span::region)->offset;
  }
  return likeness;
}

}  // namespace replaycheck::capsule
