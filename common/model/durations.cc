#include "common/model/durations.h"

#include <algorithm>

namespace replaycheck::model {
namespace {

// These bound a kernel to 128 KiB. Further classes all count as one.
constexpr size_t kMaxClasses = 256;
constexpr size_t kMaxClassSamples = 32;

// Of two middle values it takes the lower, as a disturbance only ever adds time.
Time Median(std::vector<Time> samples) {
  const auto middle = samples.begin() + static_cast<ptrdiff_t>((samples.size() - 1) / 2);
  std::ranges::nth_element(samples, middle);
  return *middle;
}

// Two kinds of launch can share a class, and their median alone would stand for only one of them.
double MeanNear(Time median, const std::vector<Time>& samples) {
  // Another process's turn on the GPU adds far more than this.
  constexpr Time kWidestFactor = 3;
  double total = 0;
  double count = 0;
  for (const Time sample : samples) {
    if (sample > median * kWidestFactor || sample * kWidestFactor < median) continue;
    total += static_cast<double>(sample);
    ++count;
  }
  return total / count;
}

// Steps of the golden ratio fall evenly on each phase of a loop, whatever its period. Every nth
// launch could always fall on the same.
uint32_t TicketOf(uint64_t launch) { return static_cast<uint32_t>(launch * 0x9E3779B9U); }

}  // namespace

void Durations::Add(uint64_t launch_class, Time length) {
  longest_ = std::max(longest_, length);
  if (classes_.size() >= kMaxClasses && !classes_.contains(launch_class)) launch_class = 0;
  Class& own = classes_[launch_class];
  const uint32_t ticket = TicketOf(own.launches++);
  if (ticket > own.highest_ticket) return;
  own.samples.push_back({.ticket = ticket, .length = length});
  if (own.samples.size() < kMaxClassSamples) return;
  own.highest_ticket /= 2;
  std::erase_if(own.samples, [&](const Sample& each) { return each.ticket > own.highest_ticket; });
}

Times Durations::Summarise() const {
  Times times{.longest = longest_};
  double total = 0;
  // The launches of the classes, by their medians.
  absl::btree_map<Time, uint64_t> launches;
  for (const auto& [key, own] : classes_) {
    std::vector<Time> lengths;
    lengths.reserve(own.samples.size());
    for (const Sample& sample : own.samples) lengths.push_back(sample.length);
    const Time median = Median(lengths);
    launches[median] += own.launches;
    total += MeanNear(median, lengths) * static_cast<double>(own.launches);
    times.launches += own.launches;
  }
  times.typical = total / static_cast<double>(std::max<uint64_t>(times.launches, 1));
  uint64_t shorter = 0;
  for (const auto& [median, count] : launches) {
    if (2 * shorter < times.launches) times.median = median;
    shorter += count;
  }
  return times;
}

}  // namespace replaycheck::model
