#include "inject/probe/thread_tracker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "inject/support/this_thread.h"

namespace replaycheck::inject {

void ThreadTracker::DriverStarted() {
  constexpr size_t kCuptiThreads = 2;
  std::vector<uint32_t> appeared = platform::ProgramThreads();
  std::erase_if(appeared, [&](uint32_t id) { return std::ranges::count(first_, id) != 0; });
  // Other threads of the program may have been starting their own meanwhile.
  if (first_.size() > 1 && appeared.size() != kCuptiThreads) return;
  const MutexLock lock(mutex_);
  tools_ = std::move(appeared);
}

void ThreadTracker::EnterNewThread() {
  // A program that has just started one thread for its GPU work is likely to start the next soon.
  constexpr int32_t kMarksAfterNewThread = 64;
  marks_left_ = kMarksAfterNewThread;
  List();
}

bool ThreadTracker::Check() {
  if (platform::ThreadCount() != count_with_tools_.load(std::memory_order_relaxed)) return List();
  last_to_check_.store(Number(ThisThread()), std::memory_order_relaxed);
  return false;
}

void ThreadTracker::Recount() { Check(); }

void ThreadTracker::JournalCount() {
  if (marks_left_.load(std::memory_order_relaxed) > 0) --marks_left_;
  if (Check()) return;
  const MutexLock lock(mutex_);
  if (count_ != 0) journal_.Append(ThreadsCounted{.count = count_});
}

bool ThreadTracker::List() {
  MutexLock lock(mutex_);
  const uint32_t count_with_tools = platform::ThreadCount();
  // Threads that start or end together queue here, and the first makes the list for them all.
  if (count_with_tools_.exchange(count_with_tools) == count_with_tools &&
      std::ranges::binary_search(listed_, Number(ThisThread()))) {
    last_to_check_ = Number(ThisThread());
    return false;
  }
  std::vector<uint32_t> now = platform::ProgramThreads();
  for (const uint32_t tool : tools_) std::erase(now, tool);
  std::ranges::sort(now);
  const uint32_t last_to_check = last_to_check_.exchange(Number(ThisThread()));
  if (now == listed_) return false;
  ThreadsCounted event{.count = static_cast<uint32_t>(now.size())};
  for (const uint32_t id : now) {
    if (std::ranges::binary_search(listed_, id)) continue;
    event.appeared.push_back(ThreadId{id});
    std::erase(ended_, id);
  }
  std::ranges::set_difference(listed_, now, std::back_inserter(ended_));
  // If one thread ends and another starts, the number stays the same, so a new thread may be older
  // than the last check. The thread that made that check was alive for it, so it cannot be the one
  // that was replaced.
  event.may_have_replaced = std::ranges::any_of(listed_, [&](uint32_t id) {
    return id != last_to_check && !std::ranges::binary_search(now, id);
  });
  if (!event.appeared.empty()) ++generation_;
  journal_.Append(event);
  count_ = event.count;
  listed_ = std::move(now);
  const std::vector<ThreadId> retired = RetireOldest();
  lock.Unlock();
  for (const ThreadId id : retired) streams_.ThreadEnded(id);
  return true;
}

std::vector<ThreadId> ThreadTracker::RetireOldest() {
  // A listing can miss a live thread while another exits, and the work of a thread can outlive it.
  // Both are over by the time that this many more have ended.
  constexpr size_t kEndedBeforeRetirement = 1024;
  std::vector<ThreadId> retired;
  for (; ended_.size() > kEndedBeforeRetirement; ended_.pop_front())
    journal_.Append(ThreadRetired{retired.emplace_back(ThreadId{ended_.front()})});
  return retired;
}

std::vector<uint32_t> ThreadTracker::Others() {
  Check();
  const MutexLock lock(mutex_);
  std::vector<uint32_t> others = listed_;
  std::erase(others, Number(ThisThread()));
  return others;
}

bool ThreadTracker::OthersAreParked() {
  MutexLock lock(mutex_);
  const std::vector<uint32_t> tools = tools_;
  lock.Unlock();
  return platform::OthersAreParked(tools);
}

uint64_t CpuUse::Total() const {
  uint64_t total = 0;
  for (const uint32_t thread : threads_) total += platform::CpuTimeOf(thread);
  return total;
}

}  // namespace replaycheck::inject
