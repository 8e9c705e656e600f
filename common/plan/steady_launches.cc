// An autotuner such as Triton's compiles one kernel name several times. It launches each variant in
// a loop, with an event before and after the launch to time it, and then goes on with one of them.
// All three signs must be there, so that a program's own benchmark is not taken for autotuning.
//
// XLA's autotuner tries kernels of any name. It is known by the kernels with which it prepares and
// checks each trial.
//
// cuDNN's benchmark mode runs the kernels of one algorithm to warm up, and then again between two
// events. It then does the same with the next algorithm.
#include "common/plan/steady_launches.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/match.h"
#include "common/journal/reader.h"

namespace replaycheck {
namespace {

// Between two trials, an autotuner empties the cache, and may restore a few of the arguments.
// Launches of one kernel in a row count as one, as Inductor empties the cache a hundred times.
constexpr uint64_t kMostLaunchesBetweenTrials = 8;
// A program that times two variants in turn, once each, is not choosing between them.
constexpr uint64_t kFewestTrialsOfVariant = 3;

bool ServesTunerOfXla(const std::string& symbol) {
  constexpr std::array kHelpers = {"RedzoneAllocatorKernel", "RepeatBufferKernel", "DelayKernel",
                                   "xla_fp_comparison"};
  return absl::StrContains(symbol, "stream_executor") &&
         std::ranges::any_of(kHelpers,
                             [&](const char* name) { return absl::StrContains(symbol, name); });
}

class CudnnTrials {
 public:
  void KernelSeen(KernelId id, const std::string& symbol) {
    if (absl::StrContains(symbol, "cudnn")) of_cudnn_.insert(id);
  }

  void Launched(WorkId work, KernelId kernel) {
    // An algorithm that works in tiles launches hundreds of kernels.
    constexpr size_t kMostLaunchesOfTrial = 4096;
    if (since_event_.size() == kMostLaunchesOfTrial) since_event_.pop_front();
    since_event_.push_back({.work = work, .kernel = kernel});
  }

  void EventRecorded() {
    Launches timed = std::exchange(since_event_, {});
    const Launches warm_up = std::exchange(before_event_, {});
    const bool is_trial =
        !timed.empty() && timed.size() <= warm_up.size() &&
        std::ranges::equal(timed, warm_up | std::views::drop(warm_up.size() - timed.size()), {},
                           &Launch::kernel, &Launch::kernel);
    if (!is_trial) {
      if (!warm_up.empty()) EndSearch();
      before_event_ = std::move(timed);
      return;
    }
    if (timed.size() != warm_up.size() || !search_) {
      EndSearch();
      search_ = {.period = {.first = warm_up[warm_up.size() - timed.size()].work}};
    }
    search_->period.last = timed.back().work;
    ++search_->trials;
    std::vector<KernelId> algorithm;
    for (const Launch& launch : timed) {
      algorithm.push_back(launch.kernel);
      search_->of_cudnn |= of_cudnn_.contains(launch.kernel);
    }
    search_->algorithms.insert(std::move(algorithm));
  }

  std::vector<Period> Finish() {
    EndSearch();
    return std::move(periods_);
  }

 private:
  struct Launch {
    WorkId work{};
    KernelId kernel{};
  };
  using Launches = std::deque<Launch>;
  // Trials with no other launch between them.
  struct Search {
    Period period;
    std::set<std::vector<KernelId>> algorithms;
    size_t trials = 0;
    bool of_cudnn = false;
  };

  void EndSearch() {
    // Some algorithms differ only in their arguments. But a training loop that records an event in
    // each step repeats the same kernels far more often.
    constexpr size_t kMostTrialsOfAlgorithm = 3;
    if (search_ && search_->of_cudnn && search_->algorithms.size() > 1 &&
        search_->trials <= kMostTrialsOfAlgorithm * search_->algorithms.size())
      periods_.push_back(search_->period);
    search_.reset();
  }

  absl::flat_hash_set<KernelId> of_cudnn_;
  Launches before_event_;
  Launches since_event_;
  std::optional<Search> search_;
  std::vector<Period> periods_;
};

class AutotuningFinder {
 public:
  void Apply(const Event& event) {
    std::visit([this](const auto& alternative) { On(alternative); }, event);
  }

  std::vector<Period> Finish() {
    Settle(/*followed_by_event=*/false);
    periods_.insert(periods_.end(), periods_of_xla_.begin(), periods_of_xla_.end());
    std::ranges::copy(cudnn_.Finish(), std::back_inserter(periods_));
    std::ranges::sort(periods_, {}, &Period::first);
    return std::move(periods_);
  }

 private:
  // The latest launches of one kernel name, for as long as they look like a search.
  struct Search {
    Period period;
    // The variants that have been timed.
    std::set<KernelId> tried;
    uint64_t trials = 0;
    // These two are of its latest launch.
    KernelId variant{};
    uint64_t launch_number = 0;
  };
  // It is not known yet whether an event follows it.
  struct Launch {
    WorkId work{};
    KernelId variant{};
    bool follows_event = false;
  };

  void On(const auto& /*other*/) {}
  void On(const KernelSeen& event) {
    search_of_[event.id] = &searches_[event.symbol];
    if (ServesTunerOfXla(event.symbol)) helpers_of_xla_.insert(event.id);
    cudnn_.KernelSeen(event.id, event.symbol);
  }
  void On(const EventRecorded& /*event*/) {
    Settle(/*followed_by_event=*/true);
    after_event_ = true;
    cudnn_.EventRecorded();
  }
  void On(const WorkIssued& event) {
    if (event.action.kind != WorkKind::kKernel || !search_of_.contains(event.action.kernel)) return;
    Settle(/*followed_by_event=*/false);
    latest_ = {.work = event.id,
               .variant = event.action.kernel,
               .follows_event = std::exchange(after_event_, false)};
    FollowXla(event);
    cudnn_.Launched(event.id, event.action.kernel);
  }

  void FollowXla(const WorkIssued& launch) {
    ++launches_since_helper_;
    if (!helpers_of_xla_.contains(launch.action.kernel)) return;
    if (periods_of_xla_.empty() || launches_since_helper_ > kMostLaunchesBetweenTrials)
      periods_of_xla_.push_back({.first = launch.id});
    periods_of_xla_.back().last = launch.id;
    launches_since_helper_ = 0;
  }

  void Settle(bool followed_by_event) {
    if (!latest_) return;
    const Launch launch = *std::exchange(latest_, std::nullopt);
    const bool timed = launch.follows_event && followed_by_event;
    Search& search = *search_of_[launch.variant];
    const bool was_tried = search.tried.contains(launch.variant);
    const bool is_near =
        search.launch_number != 0 && launches_ - search.launch_number <= kMostLaunchesBetweenTrials;
    const bool is_next_trial = timed && launch.variant == search.variant;
    if (!is_near || (was_tried && !is_next_trial)) {
      const bool compared_variants =
          search.tried.size() > 1 && search.trials >= kFewestTrialsOfVariant * search.tried.size();
      if (was_tried && compared_variants) periods_.push_back(search.period);
      search = {.period = {.first = launch.work}};
    }
    search.variant = launch.variant;
    if (std::exchange(previous_variant_, launch.variant) != launch.variant) ++launches_;
    search.launch_number = launches_;
    if (!timed) return;
    search.tried.insert(launch.variant);
    ++search.trials;
    search.period.last = launch.work;
  }

  absl::node_hash_map<std::string, Search> searches_;
  absl::flat_hash_map<KernelId, Search*> search_of_;
  std::optional<Launch> latest_;
  bool after_event_ = false;
  KernelId previous_variant_{};
  uint64_t launches_ = 0;
  std::vector<Period> periods_;

  absl::flat_hash_set<KernelId> helpers_of_xla_;
  uint64_t launches_since_helper_ = 0;
  std::vector<Period> periods_of_xla_;
  CudnnTrials cudnn_;
};

}  // namespace

std::vector<Period> FindAutotuning(std::string_view journal) {
  AutotuningFinder finder;
  journal::Reader().Finish(journal, [&](const Event& event) { finder.Apply(event); });
  return finder.Finish();
}

SteadyLaunches::SteadyLaunches(const ncu::Filter& filter, std::vector<Period> autotuning)
    : selector_(filter,
                [this](const std::string& symbol, const Action&) { kernels_.insert(symbol); }),
      autotuning_(std::move(autotuning)) {}

bool SteadyLaunches::Apply(const Event& event) {
  if (const auto* edge = std::get_if<WindowEdge>(&event); edge != nullptr && !edge->opens)
    window_closed_ = edge->time;
  if (!selector_.Apply(event)) return false;
  const auto& issued = std::get<WorkIssued>(event);
  if (window_closed_ && issued.time > *window_closed_) return false;
  const WorkId work = issued.id;
  while (next_ < autotuning_.size() && autotuning_[next_].last < work) ++next_;
  return next_ == autotuning_.size() || work < autotuning_[next_].first;
}

}  // namespace replaycheck
