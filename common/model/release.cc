#include "common/model/release.h"

#include <algorithm>
#include <tuple>

namespace replaycheck::model {
namespace {

// How soon an effect must follow its cause. It allows for the probe's own sampling.
constexpr Time kPrompt = 5 * kMillisecond;
constexpr Time kForever = Extent::kForever;

bool Follows(Time cause, Time effect) {
  return effect + (kPrompt / 10) >= cause && effect <= cause + kPrompt;
}

class Explainer {
 public:
  explicit Explainer(const Wait& stall) : stall_(stall), waiter_(*stall.waiter) {
    if (stall.ended != 0) end_ = stall.ended;
    // A graph's times cover only the nodes that have been reported so far.
    if (waiter_.ran && !waiter_.nodes) end_ = std::min(end_, waiter_.ran->end);
    // The probe sees the end of the stream, so it can report a change that came after the waiter's.
    if (stall.change && (end_ == kForever || stall.change->time <= end_ + kPrompt))
      change_ = stall.change->time;
  }

  Release Run() {
    out_.waiter = waiter_;
    ForEachPart(waiter_, [&](const Work& node) {
      const bool polls_it = stall_.change && std::ranges::any_of(node.touches, [&](const Touch& t) {
                              return t.Has(kPolls) && t.Covers(stall_.change->address);
                            });
      if (waiter_.nodes && node.waits && (polls_it || out_.waiter.nodes))
        out_.waiter = waiter_.Node(node);
    });
    out_.place = PlaceOf(stall_.change ? stall_.change->address : 0);
    out_.time = std::min(end_, change_);
    if (WasNotWaiting()) return Answer(Releaser::kNothing, Confidence::kConfirmed);
    if (const std::optional<Confidence> confidence = FindLaterWork()) {
      return Answer(Releaser::kLaterWork, *confidence);
    }
    if (waiter_.kind == WorkKind::kHostFunction || waiter_.kind == WorkKind::kSemaphoreWait) {
      return ByTimeAlone();
    }
    if (change_ != kForever && HostCanWrite(stall_.change->memory) && !stall_.self_written) {
      return ByHost(change_);
    }
    return Unchanged();
  }

 private:
  Release Answer(Releaser releaser, Confidence confidence) {
    out_.releaser = releaser;
    out_.confidence = confidence;
    return out_;
  }

  std::optional<Place> PlaceOf(Address address) const {
    if (stall_.polled.empty()) return std::nullopt;
    const auto found = std::ranges::find_if(stall_.polled, [&](const Place& place) {
      return Touch{.address = place.address, .size = place.size}.Covers(address);
    });
    if (found == stall_.polled.end()) return stall_.polled.front();
    Place place = *found;
    if (place.size == 0 && stall_.change) {
      place.address = address;
      place.size = sizeof stall_.change->after;
    }
    return place;
  }

  // The probe sees a whole stream, which other work can keep busy.
  bool WasNotWaiting() const {
    if (end_ <= stall_.stall.time) return true;
    const WorkPtr& next = stall_.successor;
    if (!IsLaunch(waiter_.kind) && next && next->ran && next->ran->start < stall_.stall.time)
      return true;
    return std::ranges::any_of(stall_.earlier, [&](const Candidate& earlier) {
      const Work& work = *earlier.work;
      return work.ran && work.ran->end > stall_.stall.time &&
             earlier.meeting.reach >= Reach::kNear && out_.time <= work.ran->end + kPrompt &&
             !StartedAfterLaterWork(work);
    });
  }

  // In a chain of waits, earlier work may itself have been released by later work.
  bool StartedAfterLaterWork(const Work& work) const {
    return std::ranges::any_of(stall_.later, [&](const Candidate& later) {
      return later.meeting.reach >= Reach::kNear && later.work->ran &&
             later.work->ran->start < work.ran->end;
    });
  }

  std::optional<Confidence> Judge(const Candidate& candidate) const {
    const Work& work = *candidate.work;
    const Span ran = work.ran.value_or(Span{.start = work.issued, .end = work.issued});
    if (ran.start > end_ && end_ != kForever && ran.start - end_ > kPrompt / 10)
      return std::nullopt;
    const auto prompt = [&](Time effect) {
      return effect != kForever && (Follows(ran.start, effect) || Follows(ran.end, effect));
    };
    const bool changed = change_ != kForever && change_ + (kPrompt / 10) >= ran.start;
    const bool from_outside = changed && !stall_.self_written;
    const bool host_could = stall_.change && HostCanWrite(stall_.change->memory);
    if (candidate.meeting.reach >= Reach::kNear) {
      if (from_outside || prompt(change_) || prompt(end_)) return Confidence::kConfirmed;
      if (!stall_.stall.watched && !stall_.self_written && end_ != kForever)
        return Confidence::kLikely;
      return std::nullopt;
    }
    // Device memory that its waiter does not write can only have been changed by other work.
    if (from_outside && !host_could && !PollsPeer()) return Confidence::kConfirmed;
    if (candidate.meeting.reach != Reach::kNone && !(from_outside && host_could) &&
        (prompt(change_) || prompt(end_)) && (changed || !stall_.stall.watched)) {
      return Confidence::kLikely;
    }
    return std::nullopt;
  }

  std::optional<Confidence> FindLaterWork() {
    std::optional<std::tuple<Confidence, Reach>> best;
    for (const Candidate& candidate : stall_.later) {
      const std::optional<Confidence> confidence = Judge(candidate);
      // Among equals, the last to run is the one that the waiter needed.
      if (!confidence || std::tuple(*confidence, candidate.meeting.reach) < best) continue;
      const Meeting& meeting = candidate.meeting;
      best = {*confidence, meeting.reach};
      out_.writer = meeting.writer_node != nullptr ? candidate.work->Node(*meeting.writer_node)
                                                   : *candidate.work;
      if (meeting.waiter_node != nullptr) out_.waiter = waiter_.Node(*meeting.waiter_node);
      if (!stall_.change) out_.place = PlaceOf(meeting.poll.address);
      out_.time = candidate.work->called;
    }
    return best ? std::optional(std::get<Confidence>(*best)) : std::nullopt;
  }

  bool PollsPeer() const {
    return std::ranges::any_of(
        stall_.polled, [](const Place& p) { return p.allocation && p.allocation->Shared(); });
  }

  bool FollowsHold(Time time) const {
    return std::ranges::any_of(stall_.pauses, [&](const Pause& pause) {
      return pause.by_probe && time >= pause.end && time <= pause.end + kPrompt;
    });
  }

  bool LauncherPaused(Time time) const {
    return std::ranges::any_of(stall_.pauses, [&](const Pause& pause) {
      return time > pause.start + kPrompt && (pause.end == 0 || time < pause.end);
    });
  }

  Release ByHost(Time time) {
    if (FollowsHold(time)) return Answer(Releaser::kLauncher, Confidence::kConfirmed);
    if (LauncherPaused(time)) return Answer(Releaser::kOtherThread, Confidence::kLikely);
    return stall_.stall.other_threads == 0 ? Answer(Releaser::kLauncher, Confidence::kConfirmed)
                                           : Answer(Releaser::kSomeThread, Confidence::kLikely);
  }

  // There is no word to watch, so only the moment of its end speaks.
  Release ByTimeAlone() {
    if (end_ == kForever) return Answer(Releaser::kNever, Confidence::kPossible);
    if (FollowsHold(end_)) return Answer(Releaser::kLauncher, Confidence::kConfirmed);
    const bool at_next_call = std::ranges::any_of(stall_.pauses, [&](const Pause& pause) {
      return !pause.by_probe && Follows(pause.start, end_);
    });
    return at_next_call ? Answer(Releaser::kLauncher, Confidence::kLikely)
                        : Answer(Releaser::kUnclear, Confidence::kPossible);
  }

  // Nothing outside the waiter was seen to change what it polls.
  Release Unchanged() {
    const bool host_could =
        std::ranges::any_of(stall_.polled, [](const Place& p) { return HostCanWrite(p.kind()); });
    const bool unseen = !stall_.stall.watched || stall_.self_written;
    if (end_ == kForever)
      return Answer(Releaser::kNever, unseen ? Confidence::kPossible : Confidence::kLikely);
    if (unseen && (host_could || !stall_.stall.watched)) {
      if (FollowsHold(out_.time)) return Answer(Releaser::kLauncher, Confidence::kLikely);
      if (host_could) return Answer(Releaser::kUnclear, Confidence::kPossible);
    }
    // On a busy machine the probe can see the very change that ended the wait only well after it.
    if (stall_.change && change_ == kForever && !stall_.self_written && (host_could || PollsPeer()))
      return Answer(Releaser::kUnclear, Confidence::kPossible);
    const bool suspects = std::ranges::any_of(stall_.later, [&](const Candidate& later) {
      const Reach enough = stall_.stall.watched ? Reach::kNear : Reach::kHidden;
      return later.meeting.reach >= enough && later.work->issued < end_;
    });
    if ((unseen && suspects) || (change_ != kForever && !stall_.self_written) ||
        !IsLaunch(waiter_.kind)) {
      return Answer(Releaser::kUnclear, Confidence::kPossible);
    }
    return Answer(Releaser::kNothing, Confidence::kConfirmed);
  }

  const Wait& stall_;
  const Work& waiter_;
  Time end_ = kForever;
  Time change_ = kForever;
  Release out_;
};

}  // namespace

Release ExplainRelease(const Wait& stall) { return Explainer(stall).Run(); }

}  // namespace replaycheck::model
