#include "common/model/waits.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace replaycheck::model {
namespace {

constexpr size_t kMaxUnproven = 64;
constexpr size_t kMaxStalls = 4096;
constexpr size_t kMaxCandidates = 64;
constexpr size_t kMaxPauses = 64;
constexpr size_t kMaxDependencies = 10'000;

bool Timed(WorkKind kind) {
  return IsLaunch(kind) || kind == WorkKind::kCopy || kind == WorkKind::kMemset;
}

}  // namespace

void Waits::Add(const WorkPtr& work) {
  while (!unproven_.empty() && order_.Complete(unproven_.front().waiter->position))
    unproven_.pop_front();
  const bool same_stream = only_stream_ == work->position.stream;
  for (Wait& wait : std::views::reverse(unproven_)) {
    // Only the next work on its own stream matters to a waiter.
    if (same_stream && wait.successor) break;
    Offer(wait, work, false);
  }
  for (Wait* stall : open_stalls_) {
    if (work->profiled && !stall->next_profiled) stall->next_profiled = work;
    Offer(*stall, work, true);
  }
  if (!work->waits) return;

  Wait wait{.waiter = work};
  for (const WorkPtr& writer : accesses_.WritersFor(*work)) {
    wait.earlier.push_back({.work = writer, .meeting = Meet(*work, *writer, memory_)});
    if (order_.Precedes(writer->position, work->position.stream) ||
        harmless_.size() > kMaxDependencies)
      continue;
    ++harmless_[{.kind = DependencyKind::kMemory,
                 .from = writer->position.stream,
                 .to = work->position.stream,
                 .from_kernel = writer->kernel,
                 .to_kernel = work->kernel}];
  }
  if (unproven_.size() == kMaxUnproven) {
    // A launch is held at once or never. A blocked stream shows only at a later launch.
    const auto launch =
        std::ranges::find_if(unproven_, [](const Wait& old) { return IsLaunch(old.waiter->kind); });
    unproven_.erase(launch == unproven_.end() ? unproven_.begin() : launch);
  }
  only_stream_ = unproven_.empty() || same_stream ? work->position.stream : StreamId{};
  unproven_.push_back(std::move(wait));
}

void Waits::Offer(Wait& wait, const WorkPtr& work, bool stalled) {
  const Position at = wait.waiter->position;

  if (work->position.stream == at.stream) {
    if (!wait.successor && Timed(work->kind)) wait.successor = work;
    if ((work->flags & kOverlapsPrevious) == 0 || work->position.index != at.index + 1) return;
  } else if (order_.Precedes(at, work->position.stream)) {
    return;
  }
  const Meeting meeting = Meet(*wait.waiter, *work, memory_);
  // A dependent launch is not promised to overlap, so a lock that both use is no wait for it.
  const bool shared_lock = work->position.stream == at.stream && meeting.poll.Has(kSelfWritten);
  if (!stalled && (meeting.reach < Reach::kNear || shared_lock)) return;
  if (!stalled && IsLaunch(wait.waiter->kind)) {
    pairs_.Add({.kind = PairKind::kUnheldWait,
                .first = wait.waiter,
                .second = work,
                .first_touch = meeting.poll,
                .reach = meeting.reach,
                .place = memory_.PlaceOf(meeting.poll.address, meeting.poll.size),
                .written_before = std::ranges::any_of(wait.earlier, [](const Candidate& earlier) {
                  return earlier.work->kind != WorkKind::kMemset;
                })});
    return;
  }
  // The work that ends a wait is among the last before its end, so the oldest of the weakest goes.
  if (wait.later.size() == kMaxCandidates) {
    wait.later.erase(std::ranges::min_element(
        wait.later, {}, [](const Candidate& candidate) { return candidate.meeting.reach; }));
  }
  wait.later.push_back({.work = work, .meeting = meeting});
}

void Waits::Forget(WorkId work) {
  if (!unproven_.empty() && unproven_.back().waiter->id == work) {
    unproven_.pop_back();
  } else {
    std::erase_if(unproven_, [&](const Wait& wait) { return wait.waiter->id == work; });
  }
}

void Waits::On(const Held& event) {
  if (event.phase == HoldPhase::kAfter && event.result == HoldResult::kFinished) Forget(event.work);
  AddPause(event.thread, {.start = event.start, .end = event.end, .by_probe = true});
}

Wait* Waits::FindStall(WorkId waiter) {
  const auto found = std::find_if(stalls_.rbegin(), stalls_.rend(),
                                  [&](const Wait& wait) { return wait.waiter->id == waiter; });
  return found == stalls_.rend() ? nullptr : &*found;
}

Wait* Waits::Promote(const Stalled& event, ThreadId launcher) {
  const auto found = std::ranges::find_if(
      unproven_, [&](const Wait& wait) { return wait.waiter->id == event.waiter; });
  if (found == unproven_.end() || stalls_.size() == kMaxStalls) {
    ++stalls_dropped_;
    return nullptr;
  }
  Wait& wait = stalls_.emplace_back(std::move(*found));
  unproven_.erase(found);
  wait.stall = event;
  wait.launcher = launcher;
  ForEachPart(*wait.waiter, [&](const Work& part) {
    for (const Touch& touch : part.touches) {
      if (!touch.Has(kPolls) || wait.polled.size() == kMaxCandidates) continue;
      wait.polled.push_back(memory_.PlaceOf(touch.address, touch.size));
      wait.self_written = wait.self_written || touch.Has(kSelfWritten);
    }
  });
  open_stalls_.push_back(&wait);
  return &wait;
}

void Waits::On(const Stalled& event, const WorkPtr& held) {
  Wait* wait = FindStall(event.waiter);
  if (wait == nullptr) wait = Promote(event, held->thread);
  if (wait == nullptr || held == wait->waiter) return;
  if (held->profiled && !wait->next_profiled) wait->next_profiled = held;
  if (IsMarker(held->kind) && !wait->marker) wait->marker = held;
}

void Waits::On(const WordChanged& event, const WorkPtr& work) {
  if (event.change == Change::kAfterStall) {
    if (Wait* wait = FindStall(event.work); wait != nullptr && !wait->change) wait->change = event;
    return;
  }
  if (!work) return;
  WorkPtr part = work;
  ForEachPart(*work, [&](const Work& node) {
    const bool uses_word = std::ranges::any_of(node.touches, [&](const Touch& touch) {
      return touch.Has(kPolls | kStrong) && touch.Covers(event.address);
    });
    if (work->nodes && uses_word && part == work) part = std::make_shared<Work>(work->Node(node));
  });
  Handshake& handshake =
      handshakes_[{part->kernel, event.change, work->range != 0, work->profiled}];
  if (handshake.count++ != 0) return;
  handshake.work = part;
  handshake.change = event.change;
  handshake.place = memory_.PlaceOf(event.address, sizeof event.after);
}

void Waits::On(const StallEnded& event) {
  Wait* wait = FindStall(event.waiter);
  if (wait == nullptr) return;
  if (wait->ended == 0 || event.time < wait->ended) wait->ended = event.time;
  std::erase(open_stalls_, wait);
}

void Waits::AddPause(ThreadId thread, Pause pause) {
  for (Wait* wait : open_stalls_) {
    if (wait->launcher != thread) continue;
    // Only the pauses around the release matter, and that is no later than the change.
    if (wait->change && pause.start > wait->change->time) continue;
    if (wait->pauses.size() == kMaxPauses) wait->pauses.erase(wait->pauses.begin() + 1);
    wait->pauses.push_back(pause);
  }
}

void Waits::On(const SyncBegan& event) { AddPause(event.thread, {.start = event.time}); }

void Waits::On(const SyncEnded& event) {
  for (Wait* wait : open_stalls_) {
    if (wait->launcher == event.thread && !wait->pauses.empty() && wait->pauses.back().end == 0) {
      wait->pauses.back().end = event.time;
    }
    if (order_.Complete(wait->waiter->position)) wait->ended = event.time;
  }
  std::erase_if(open_stalls_, [](const Wait* wait) { return wait->ended != 0; });
}

}  // namespace replaycheck::model
