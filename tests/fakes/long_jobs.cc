// Programs with a long start-up, or with no end.
#include <cudaProfiler.h>
#include <nvtx3/nvToolsExt.h>

#include <iostream>

#include "tests/fakes/program.h"

namespace fake {
namespace {

void Launches(int count) {
  static const uint64_t kOut = DeviceWords();
  for (int i = 0; i < count; ++i) Launch("runs_signal", nullptr, {kOut, 1});
  cuCtxSynchronize();
}

void Sleep(int ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); }

// Each line of input is a scenario or one of these steps, and is answered once it is done.
bool Server() {
  const std::map<std::string, void (*)()> steps = {
      {"start_up", [] { Launches(12'000); }},
      {"launch", [] { Launches(1); }},
      {"sleep", [] { Sleep(400); }},
      {"push", [] { nvtxRangePushA("request"); }},
      {"push_other", [] { nvtxRangePushA("other"); }},
      {"pop", [] { nvtxRangePop(); }},
      {"begin", [] { nvtxRangeStartA("request"); }},
      {"end", [] { nvtxRangeEnd(1); }},
      {"[", [] { cuProfilerStart(); }},
      {"]", [] { cuProfilerStop(); }},
      {"long_kernel", [] { Launch("runs_timer", NewStream(), {DeviceWords(), 60'000}); }},
      {"sync", [] { cuCtxSynchronize(); }},
      {"abort", std::abort},
      {"_exit", [] { std::_Exit(4); }},
  };
  bool right = true;
  for (std::string step; std::getline(std::cin, step); std::cout << "done\n" << std::flush) {
    if (steps.contains(step)) {
      steps.at(step)();
    } else {
      right = (Mechanisms().contains(step) ? Mechanisms() : Lifetimes()).at(step)() && right;
    }
  }
  return right;
}

// In a job, each is a finding of its own.
bool ManyCollectives() {
  const uint64_t out = DeviceWords();
  for (int kernel = 0; kernel < 130; ++kernel)
    Launch(("ncclDevKernel_AllReduce_" + std::to_string(kernel)).c_str(), nullptr, {out, 0});
  Launches(1);
  return true;
}

// Each line of the file `script` launches a kernel: its name, its blocks and its milliseconds. The
// other lines are `capture`, `end` and `graph` for a graph, `push` and `pop` for the NVTX range
// "step", and `say`, which prints a line.
bool Scripted() {
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  const std::map<std::string, std::function<void()>> steps = {
      {"capture", [&] { cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL); }},
      {"end",
       [&] {
         cuStreamEndCapture(stream, &graph);
         cuGraphInstantiateWithFlags(&exec, graph, 0);
       }},
      {"graph", [&] { cuGraphLaunch(exec, stream); }},
      {"push", [] { nvtxRangePushA("step"); }},
      {"pop", [] { nvtxRangePop(); }},
      {"say", [] { std::cout << "said\n"
                             << std::flush; }}};
  std::ifstream script("script");
  for (std::string word; script >> word;) {
    unsigned blocks = 0;
    uint64_t milliseconds = 0;
    if (steps.contains(word)) {
      steps.at(word)();
    } else if (script >> blocks >> milliseconds) {
      Launch(word.c_str(), stream, {DeviceWords(), milliseconds}, blocks);
    }
  }
  return Finish(out, 0);
}

}  // namespace

Scenarios LongJobs() {
  return {{"server", Server}, {"many_collectives", ManyCollectives}, {"scripted", Scripted}};
}

}  // namespace fake
