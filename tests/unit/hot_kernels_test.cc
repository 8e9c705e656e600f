#include "common/analysis/hot_kernels.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "common/model/durations.h"
#include "common/model/timing_schedule.h"
#include "common/plan/chosen_steps.h"
#include "common/plan/profile_text.h"
#include "tests/unit/run_builder.h"

namespace replaycheck::testing {
namespace {

class TimedRun : public RunBuilder {
 public:
  void Kernel(const std::string& name, Time microseconds, uint32_t blocks = 1,
              uint32_t variant = 0) {
    Runs(LaunchVariant(name, variant, blocks), microseconds * kMicrosecond);
    Wait(microseconds * kMicrosecond);
  }
  // As Triton's do_bench times one variant. Inductor first empties the cache many times.
  void Benchmark(const std::string& name, uint32_t variant, int first_clearings = 0) {
    for (int i = 0; i < 5; ++i) Kernel(name, 900, variant, variant);
    for (int i = 0; i < first_clearings; ++i) Kernel("clear_cache", 500);
    for (int i = 0; i < 20; ++i) {
      Kernel("clear_cache", 500);
      Add(EventRecorded{.event = EventId{1}, .stream = kFirst, .thread = kMain});
      Kernel(name, 900, variant, variant);
      Add(EventRecorded{.event = EventId{2}, .stream = kFirst, .thread = kMain});
    }
  }
  HotKernels Hottest(size_t count) {
    Finish();
    return HotKernelsOf(journal(), ncu::Filter(), count);
  }
};

std::multiset<Time> MicrosecondsOf(const HotKernels& hot) {
  std::multiset<Time> times;
  for (const ChosenLaunch& launch : hot.launches) times.insert(launch.duration / kMicrosecond);
  return times;
}

TEST_CASE("Launches that take turns at two durations both count, and wild times do not") {
  const int period = GENERATE(2, 3, 4, 8);
  model::Durations durations;
  constexpr int kLaunches = 1200;
  for (int launch = 0; launch < kLaunches; ++launch) {
    const Time usual = launch % period == 0 ? 4500 : 2300;
    durations.Add(1, launch % 50 == 7 ? 2'000'000 : usual);
  }
  const double mean = 2300 + (2200.0 / period);
  CHECK(std::abs((durations.Summarise().typical / mean) - 1) < 0.08);
}

TEST_CASE("An autotuner's trials neither rank nor get chosen") {
  const uint32_t winner = GENERATE(1U, 3U);
  const int first_clearings = GENERATE(0, 100);
  TimedRun run;
  for (const uint32_t variant : {1, 2, 3}) run.Benchmark("tuned", variant, first_clearings);
  for (int step = 0; step < 5; ++step) {
    run.Kernel("tuned", 100, winner, winner);
    run.Kernel("other", 50);
  }
  const HotKernels hot = run.Hottest(2);
  CHECK(hot.autotuned);
  CHECK(MicrosecondsOf(hot) == std::multiset<Time>{50, 100});
  CHECK(hot.shares.at("tuned") > 0.6);
  CHECK(hot.shares.at("other") > 0.3);
}

TEST_CASE("XLA's trials are known by the kernels around them") {
  const std::string check = "_ZN15stream_executor3gpu26RedzoneAllocatorKernelImplEPhhmPm";
  TimedRun run;
  for (int compilation = 0; compilation < 2; ++compilation) {
    for (const char* candidate : {"gemm_a", "gemm_b", "gemm_c"}) {
      run.Kernel(check, 30);
      run.Kernel(candidate, 2000);
      run.Kernel(check, 30);
    }
    for (int step = 0; step < 10; ++step) run.Kernel("gemm_b", 70);
  }
  const HotKernels hot = run.Hottest(3);
  CHECK(hot.autotuned);
  CHECK(MicrosecondsOf(hot) == std::multiset<Time>{70});
}

TEST_CASE("cuDNN's trials are each warmed up and then timed, and differ") {
  const std::string library = GENERATE("cudnn", "mine");
  const bool differ = GENERATE(true, false);
  TimedRun run;
  const EventRecorded event{.event = EventId{1}, .stream = kFirst, .thread = kMain};
  for (int layer = 0; layer < 2; ++layer) {
    run.Kernel("activation", 5);
    for (const char* algorithm : {"direct", "fft", "gemm"}) {
      for (int launch = 0; launch < 2; ++launch) {
        run.Kernel(library + "_transpose", 10);
        run.Kernel(differ ? algorithm : "direct", 2000);
        run.Add(event);
      }
    }
  }
  for (int step = 0; step < 10; ++step) run.Kernel("gemm", 70);
  const HotKernels hot = run.Hottest(1);
  CHECK(hot.autotuned == (library == "cudnn" && differ));
  CHECK(MicrosecondsOf(hot) == std::multiset<Time>{hot.autotuned ? Time{70} : Time{2000}});
}

TEST_CASE("Training and validation with an event in each step are not cuDNN's trials") {
  TimedRun run;
  for (const char* phase : {"cudnn_train", "cudnn_validate"}) {
    for (int step = 0; step < 10; ++step) {
      run.Kernel(phase, 70);
      run.Add(EventRecorded{.event = EventId{1}, .stream = kFirst, .thread = kMain});
    }
  }
  CHECK_FALSE(run.Hottest(1).autotuned);
}

TEST_CASE("A program's own benchmark of several variants is no autotuning") {
  TimedRun run;
  for (const uint32_t variant : {1, 2, 3}) run.Benchmark("swept", variant);
  const HotKernels hot = run.Hottest(1);
  CHECK_FALSE(hot.autotuned);
  CHECK(hot.launches.size() == 3);
}

TEST_CASE("One grid can hide two shapes, and a rare short one does not matter") {
  TimedRun run;
  for (int step = 0; step < 10; ++step) {
    for (const auto& [before, time] : {std::pair("a", 400), {"b", 130}, {"c", 140}, {"d", 5}}) {
      run.Kernel(before, 1);
      run.Kernel("gemm", time, 132);
    }
  }
  CHECK(MicrosecondsOf(run.Hottest(1)) == std::multiset<Time>{140, 400});
}

TEST_CASE("A launch that another process delayed is not typical") {
  TimedRun run;
  for (int step = 0; step < 8; ++step) run.Kernel("work", step == 2 ? 5000 : 20);
  const HotKernels hot = run.Hottest(1);
  CHECK(MicrosecondsOf(hot) == std::multiset<Time>{20});
  CHECK(hot.launches[0].number == 4);
}

TEST_CASE("A grid that grows with each step gets one launch from its middle") {
  TimedRun run;
  for (uint32_t step = 1; step <= 100; ++step) run.Kernel("attention", step, step);
  CHECK(MicrosecondsOf(run.Hottest(1)) == std::multiset<Time>{71});
}

TEST_CASE("Nodes are picked by their numbers among the marked launches") {
  const auto graph = std::make_shared<std::map<std::string, uint64_t>>(
      std::map<std::string, uint64_t>{{"gemm", 40}, {"norm", 2}});
  const InsertedRange call{.first = "graph@1"};
  const std::vector<ChosenLaunch> launches = {
      {.symbol = "gemm", .work = WorkId{1}, .call = {.first = "gemm@1"}},
      {.symbol = "norm", .work = WorkId{2}, .call = call, .graph_kernels = graph},
      {.symbol = "gemm",
       .work = WorkId{2},
       .call = call,
       .number_in_call = 40,
       .graph_kernels = graph}};
  const PlanStep step = BetweenMarkers({}, launches, {.kernels = {"gemm", "norm", "rest"}});
  CHECK(step.ranges.size() == 2);
  CHECK(step.command.Get("kernel-id") == "::regex:^(gemm|norm)$:1|41");
  CHECK(step.command.Get("launch-count") == "3");
}

TEST_CASE("A first launch stands for a waiting kernel only if it is not empty") {
  const Time first_time = GENERATE(2 * kMicrosecond, 900 * kMicrosecond);
  RunBuilder run;
  const Address flag = run.Allocate(MemoryKind::kDevice);
  const WorkId first = run.Launch("waiter", kFirst, {Polls(flag)});
  run.Sees(first, flag, 1);
  run.Finishes(first, first_time);
  run.Sync();
  for (int step = 0; step < 3; ++step) {
    const WorkId waiter = run.Launch("waiter", kFirst, {Polls(flag)});
    const Time began = run.now();
    run.Stalls(waiter, waiter);
    const WorkId producer = run.Launch("producer", kSecondStream, {Signals(flag)});
    run.Runs(producer, 800 * kMicrosecond);
    run.Add(WorkRan{.call = static_cast<CallId>(waiter),
                    .start = began,
                    .end = run.now() + 850 * kMicrosecond});
    run.Changes(waiter, flag);
    run.Ends(waiter);
    run.Sync();
  }
  const Verdict verdict = run.Finish();
  const auto covering = std::ranges::find_if(
      verdict.plan, [](const verdict::Step& step) { return step.covers.contains("waiter"); });
  REQUIRE(covering != verdict.plan.end());
  CHECK(covering->mode == (first_time == 2 * kMicrosecond ? Mode::kAppRange : Mode::kKernel));
  CHECK(covering->seconds > 1);
}

TEST_CASE("Progress gives the time left") {
  CHECK(ProgressLine(10, 40, "passes", 30, 1) == "10 of 40 passes after 30 s, about 90 s left");
  CHECK(ProgressLine(1, 19, "launches", 30, 80) == "1 of 19 launches after 30 s, about 50 s left");
  CHECK(ProgressLine(0, 0, "launches", 30, 50) == "ncu has run for 30 s, about 20 s left");
  CHECK(ProgressLine(0, 9, "launches", 30, 20) ==
        "0 of 9 launches after 30 s, longer than estimated");
}

TEST_CASE("Timing comes back in bursts, which stay a small part of a long run") {
  const bool keeps_compiling = GENERATE(false, true);
  constexpr uint64_t kStep = 500;
  constexpr uint64_t kLaunches = 10'000'000;
  model::TimingSchedule schedule;
  uint64_t timed = 0;
  uint64_t last_timed = 0;
  for (uint64_t launches = 0; launches < kLaunches; launches += kStep) {
    if (!schedule.WantsTimes(launches, launches, keeps_compiling ? launches : 1)) continue;
    timed += kStep;
    last_timed = launches;
  }
  CHECK(timed < kLaunches / 40);
  CHECK(last_timed > kLaunches - 250'000);
}

TEST_CASE("A new kernel is timed after a long warm-up, and so is work that needs it") {
  model::TimingSchedule schedule;
  CHECK(schedule.WantsTimes(100, 100, 1));
  CHECK_FALSE(schedule.WantsTimes(50'000, 50'000, 1));
  CHECK(schedule.WantsTimes(50'100, 50'100, 2));
  CHECK_FALSE(schedule.WantsTimes(53'000, 53'000, 2));
  CHECK(schedule.WantsTimes(53'100, 0, 2));
}

}  // namespace
}  // namespace replaycheck::testing
