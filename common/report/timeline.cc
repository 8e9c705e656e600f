#include "common/report/timeline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/report/document.h"
#include "common/report/escape.h"

namespace replaycheck::report {
namespace {

constexpr int kWidth = 440;
constexpr int kLabels = 92;
constexpr int kLane = 34;

// Times are in eighths of a microsecond, so that steps fit between any two.
struct Bar {
  std::string name;
  // With no thread, it is a store from outside.
  std::string thread;
  std::string lane;
  bool waits = false;
  uint64_t called = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  const char* style = "work";
};

std::vector<Bar> BarsOf(const Document& finding) {
  std::vector<Bar> bars;
  std::map<uint64_t, size_t> threads;
  uint64_t last = 0;
  for (const Document& party : finding.at("parties")) {
    if (!party.contains("stream") || !party.contains("called_us")) continue;
    Bar bar{.name = NameOf(party),
            .thread = absl::StrCat(
                "thread ",
                threads.try_emplace(party.value("thread", 0U), threads.size() + 1).first->second),
            .lane = party.value("in_graph", false)
                        ? absl::StrCat("graph node ", bars.size() + 1)
                        : absl::StrCat("stream ", party.value("stream", 0U)),
            .waits = party.at("role") == "waits" || party.at("role") == "signals",
            .called = 8 * party.at("called_us").get<uint64_t>()};
    bar.start = std::max(8 * party.value("started_us", uint64_t{0}), bar.called + 1);
    bar.end = std::max(8 * party.value("ended_us", uint64_t{0}), bar.start + 1);
    last = std::max(last, bar.end);
    bars.push_back(bar);
  }
  if (bars.empty() || !bars[0].waits) return bars;
  // A wait ends after all else that is shown.
  bars[0].end = last + 3;
  const std::string rule = TextAt(finding, "rule");
  const bool has_writer = std::ranges::any_of(
      finding.at("parties"), [](const Document& party) { return party.at("role") == "writes"; });
  if (has_writer) return bars;
  std::string lane = rule == "waits-for-launcher" ? bars[0].thread : "host";
  if (rule == "waits-for-peer") lane = "peer";
  bars.push_back({.name = rule == "signals-host" ? "acts" : "store",
                  .lane = lane,
                  .called = last + 1,
                  .start = last + 1,
                  .end = last + 2});
  return bars;
}

// Each piece of work waits for the one before it.
std::vector<Bar> UnderNcu(std::vector<Bar> bars, const std::string& rule,
                          const std::string& outcome) {
  std::vector<Bar*> order;
  order.reserve(bars.size());
  for (Bar& bar : bars) order.push_back(&bar);
  std::ranges::stable_sort(order, {}, &Bar::called);
  const bool repeats = rule == "waits-for-host-thread" || rule == "signals-host";
  uint64_t now = 0;
  bool stuck = false;
  for (Bar* bar : order) {
    bar->called = now++;
    bar->start = now++;
    bar->end = now++;
    if (stuck && repeats) bar->name += outcome == "hang" ? ", once" : ", each pass";
    if (stuck && !repeats) {
      bar->style = "never";
      bar->name += bar->thread.empty() ? ": never made" : ": never runs";
    }
    if (!bar->waits || (outcome != "hang" && !repeats) || std::exchange(stuck, true)) continue;
    bar->style = "stuck";
    bar->name += outcome == "hang" ? " never ends" : " runs once for each pass";
    bar->end = 3 * bars.size() + 1;
  }
  return bars;
}

std::string Figure(const std::string& title, const std::vector<Bar>& bars, bool signals) {
  std::vector<std::string> lanes;
  std::set<uint64_t> times;
  for (const auto lane : {&Bar::thread, &Bar::lane}) {
    for (const Bar& bar : bars) {
      if (!(bar.*lane).empty() && std::ranges::count(lanes, bar.*lane) == 0)
        lanes.push_back(bar.*lane);
      times.insert({bar.called, bar.start, bar.end});
    }
  }
  const auto x = [&](uint64_t time) {
    return kLabels + 8 +
           static_cast<int>((kWidth - kLabels - 16) *
                            std::distance(times.begin(), times.find(time)) / std::ssize(times));
  };
  const auto y = [&](const std::string& lane) {
    return (kLane * static_cast<int>(std::ranges::find(lanes, lane) - lanes.begin())) + 24;
  };
  std::string svg;
  std::string labels;
  std::string words;
  for (const std::string& lane : lanes)
    absl::StrAppendFormat(&svg, R"(<text y="%d">%s</text><path class="lane" d="M%d %dH%d"/>)",
                          y(lane) + 4, lane, kLabels, y(lane), kWidth);
  for (const Bar& bar : bars) {
    constexpr size_t kLongest = 44;
    const std::string name = bar.name.size() <= kLongest
                                 ? bar.name
                                 : "..." + bar.name.substr(bar.name.size() - kLongest);
    const bool late = x(bar.start) > kWidth / 2;
    if (!bar.thread.empty()) {
      absl::StrAppendFormat(
          &svg,
          R"(<path class="call" d="M%d %dL%d %d"/><circle class="%s" cx="%d" cy="%d" r="4"/>)",
          x(bar.called), y(bar.thread), x(bar.start), y(bar.lane), bar.style, x(bar.called),
          y(bar.thread));
    }
    absl::StrAppendFormat(&svg, R"(<rect class="%s" x="%d" y="%d" width="%d" height="10" rx="3"/>)",
                          bar.style, x(bar.start), y(bar.lane) - 5, x(bar.end) - x(bar.start));
    absl::StrAppendFormat(&labels, R"(<text class="name" x="%d" y="%d" text-anchor="%s">%s</text>)",
                          late ? x(bar.end) : x(bar.start) + 6, y(bar.lane) - 9,
                          late ? "end" : "start", ForHtml(name));
    absl::StrAppend(&words, " ", bar.lane, ": ", bar.name, ".");
  }
  if (bars.size() > 1) {
    // Between two sides of a race it shows which went first.
    const bool from_front = bars[0].waits ? signals : bars.front().start < bars.back().start;
    const Bar& from = from_front ? bars.front() : bars.back();
    const Bar& to = from_front ? bars.back() : bars.front();
    absl::StrAppendFormat(&svg,
                          R"svg(<path class="arrow" d="M%d %dL%d %d" marker-end="url(#head)"/>)svg",
                          x(from.end), y(from.lane), x(to.waits ? to.end : to.start),
                          y(to.lane) + (y(from.lane) > y(to.lane) ? 6 : -6));
  }
  return absl::StrFormat(
      R"(<figure><figcaption>%s</figcaption><svg role="img" aria-label="%s" viewBox="0 0 %d %d">%s</svg></figure>)",
      title, ForHtml(title + "." + words), kWidth, (kLane * lanes.size()) + 4, svg + labels);
}

}  // namespace

std::string Timelines(const Document& finding) {
  const std::vector<Bar> bars = BarsOf(finding);
  const std::string rule = TextAt(finding, "rule");
  if (bars.size() < 2) return "";
  const bool signals = rule == "signals-host";
  return R"(<div class="pair">)" + Figure("As it ran", bars, signals) +
         Figure("Under ncu", UnderNcu(bars, rule, TextAt(finding.at("outcomes"), "kernel")),
                signals) +
         "</div>";
}

}  // namespace replaycheck::report
