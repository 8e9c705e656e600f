// Scenarios for capsules.
#include <random>

#include "tests/fakes/program.h"

namespace fake {
namespace {

// Two launches that each copy the same 9 MiB of noise. A further allocation is out of their reach.
bool LargeCopies() {
  // More blocks than are saved at once, and a last one of an odd size.
  constexpr uint64_t kBytes = (uint64_t{37} << 20U) + 4;
  constexpr uint64_t kWords = kBytes / sizeof(int);
  StartCuda();
  std::array<CUdeviceptr, 4> arrays{};
  for (CUdeviceptr& array : arrays) cuMemAlloc(&array, kBytes);
  std::seed_seq seed{1};
  std::minstd_rand noise(seed);
  for (uint64_t i = 0; i < kWords; ++i) Word(arrays[0], i) = static_cast<int>(noise());
  Word(arrays[3]) = 1;
  for (const CUdeviceptr target : {arrays[1], arrays[2]})
    Launch("runs_copy", nullptr, {arrays[0], target, kWords});
  return Finish(arrays[2], Word(arrays[0]));
}

// Its source is memory that CUDA knows nothing of.
bool CopiesFromHeap() {
  const uint64_t out = DeviceWords();
  const auto source = reinterpret_cast<uint64_t>(Map(1024));
  Word(source) = 1;
  Launch("runs_copy", nullptr, {source, out, 1});
  return Finish(out);
}

// The waiter takes its flag back, so no capsule has its answer.
bool FlagIsTakenBack() {
  const uint64_t flag = DeviceWords();
  const uint64_t out = DeviceWords();
  Word(flag + kFlag, 1) = kTakeFlagBack;
  Launch("waits_volatile", NewStream(), {out, flag});
  Word(flag + kFlag) = 1;
  return Finish(out);
}

// By the time that the waiter ends, its stream has work that overwrites its result.
bool ResultIsOverwritten() {
  const uint64_t flag = PinnedWords();
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  Launch("waits_volatile", stream, {out, flag});
  cuMemsetD32Async(out, 7, 1, stream);
  Word(flag + kFlag) = 1;
  return Finish(out, 7);
}

// The waiter lets the next kernel of its stream start, so that one could be what it waits for.
template <bool kFlagIsSet>
bool StartsDependent() {
  const uint64_t flag = DeviceWords();
  const uint64_t out = DeviceWords();
  Word(flag + kFlag) = static_cast<int>(kFlagIsSet);
  Launch("waits_for_dependent", NewStream(), {out, flag});
  Word(flag + kFlag) = 1;
  const bool right = Finish(out);
  Word(out) = 0;
  return right;
}

// The waiter is released only after the next two launches of its stream, which may start early.
template <bool kStartsEarly>
bool ReleasedAfterNextLaunch() {
  const uint64_t flag = DeviceWords();
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  Launch("waits_for_dependent", stream, {out, flag});
  CUfunction next = nullptr;
  cuModuleGetFunction(&next, StartCuda(), "runs_signal");
  std::array<uint64_t, 2> arguments = {out + 4, 5};
  std::array<void*, 2> pointers = {arguments.data(), &arguments[1]};
  CUlaunchAttribute early{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = static_cast<int>(kStartsEarly);
  const CUlaunchConfig config{.gridDimX = 1, .hStream = stream, .attrs = &early, .numAttrs = 1};
  cuLaunchKernelEx(&config, next, pointers.data(), nullptr);
  arguments[0] += 4;
  cuLaunchKernelEx(&config, next, pointers.data(), nullptr);
  Word(flag + kFlag) = 1;
  return Finish(out);
}

// The waiter ends only after its launch call, as NCCL's kernels do. Once the next launch has been
// made, nothing more can be saved.
bool DiesAfterNextLaunch() {
  const uint64_t flag = DeviceWords();
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  Launch("waits_volatile", stream, {out, flag});
  Word(flag + kFlag) = 1;
  SpinUntil([=] { return Word(out) != 0; });
  Launch("runs_signal", stream, {out, 2});
  std::_Exit(0);
}

// The polled word is behind a pointer, so any argument is guessed to be polled, the sum too.
bool AddsLatePayload() {
  const uint64_t sum = DeviceWords();
  const uint64_t box = DeviceWords();
  const uint64_t payload = PinnedWords();
  const uint64_t flag = PinnedWords();
  reinterpret_cast<uint64_t*>(box)[1] = payload;
  reinterpret_cast<uint64_t*>(box)[2] = flag;
  Word(payload) = 1;
  Launch("waits_then_adds_payload", NewStream(), {sum, box});
  Word(payload) = 7;
  Word(flag) = 1;
  return Finish(sum, 7);
}

// The flag guards the input, which says what the waiter adds to.
bool CountsLateInput() {
  const uint64_t bins = DeviceWords();
  const uint64_t flag = DeviceWords();
  const uint64_t bin = DeviceWords();
  CUstream upload = NewStream();
  Launch("waits_then_counts", NewStream(), {bins, flag, bin});
  cuMemsetD32Async(bin, 1, 1, upload);
  cuMemsetD32Async(flag, 1, 1, upload);
  return Finish(bins + 4);
}

// The copy's source is written, and its stream is opened, only after its launch has returned.
bool BehindGate() {
  const uint64_t gate = PinnedWords();
  const uint64_t source = DeviceWords();
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  cuStreamWaitValue32(stream, gate, 1, CU_STREAM_WAIT_VALUE_EQ);
  cuMemsetD32Async(source, 5, 1, stream);
  Launch("runs_copy", stream, {source, out, 1});
  cuMemsetD32Async(source, 6, 1, stream);
  Word(gate) = 1;
  return Finish(out, 5);
}

// The first launch ends while the second runs, and writes to the same allocation.
bool EarlierKernelWritesBeside() {
  const uint64_t words = DeviceWords();
  Launch("runs_timer", NewStream(), {words, 500});
  Launch("runs_timer", NewStream(), {words + 4, 700});
  return Finish(words);
}

// Four copies in a row hand a number on. Each overwrites the source of the one before, so the
// memory that a node finds is there neither before the graph nor after it.
CUgraph Relay(const std::array<uint64_t, 2>& buffers, uint64_t source) {
  CUgraph graph = nullptr;
  cuGraphCreate(&graph, 0);
  CUgraphNode last = nullptr;
  for (unsigned step = 0; step < 4; ++step) {
    std::array<uint64_t, 3> arguments = {step == 0 ? source : buffers[(step + 1) % 2] + 4,
                                         buffers[step % 2], 4 - step};
    std::array<void*, 3> pointers = {arguments.data(), &arguments[1], &arguments[2]};
    CUDA_KERNEL_NODE_PARAMS params{.gridDimX = step + 1, .kernelParams = pointers.data()};
    cuModuleGetFunction(&params.func, StartCuda(), "runs_copy");
    CUgraphNode before = last;
    cuGraphAddKernelNode(&last, graph, &before, step == 0 ? 0 : 1, &params);
  }
  return graph;
}

enum class Twist : uint8_t { kNone, kFreesMemory, kForDevice };

// Launches such a graph, updates it to take another source, and launches it again. It destroys each
// source graph at once, as PyTorch does, and checks that none has gained a node.
template <Twist kTwist>
bool RelaysTwice() {
  const std::array buffers = {DeviceWords(), DeviceWords()};
  CUstream stream = NewStream();
  CUgraphExec exec = nullptr;
  bool right = true;
  for (const int base : {10, 20}) {
    const uint64_t source = DeviceWords();
    for (int i = 0; i < 4; ++i) Word(source, i) = base + i;
    CUgraph graph = Relay(buffers, source);
    CUgraphNode extra = nullptr;
    if (kTwist == Twist::kFreesMemory) cuGraphAddMemFreeNode(&extra, graph, nullptr, 0, source);
    const unsigned flags =
        kTwist == Twist::kForDevice ? CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH : 0;
    CUgraphExecUpdateResultInfo info{};
    if ((exec == nullptr ? cuGraphInstantiateWithFlags(&exec, graph, flags)
                         : cuGraphExecUpdate(exec, graph, &info)) != CUDA_SUCCESS)
      return false;
    size_t nodes = 0;
    cuGraphGetNodes(graph, nullptr, &nodes);
    cuGraphDestroy(graph);
    cuGraphLaunch(exec, stream);
    right = Finish(buffers[1], base + 3) && nodes == (extra == nullptr ? 4 : 5) && right;
  }
  return right;
}

// The host sets the flag of a node only once the graph's launch has returned.
bool NodeWaitsForLauncher() {
  const uint64_t flag = PinnedWords();
  const uint64_t out = DeviceWords();
  CUstream stream = NewStream();
  CUgraph graph = nullptr;
  CUgraphExec exec = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  Launch("waits_volatile", stream, {out, flag});
  cuStreamEndCapture(stream, &graph);
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  cuGraphLaunch(exec, stream);
  Word(flag + kFlag) = 1;
  return Finish(out);
}

// One kernel node writes each of two words, and neither comes before the other. A host node either
// comes after both, or beside them waits for the second word.
template <bool kHostWaits>
bool Branches() {
  static const uint64_t kWords = DeviceWords();
  CUstream stream = NewStream();
  CUgraph graph = nullptr;
  cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  Launch("runs_timer", stream, {kWords, 300});
  Launch("runs_timer", stream, {kWords + 4, 100});
  cuStreamEndCapture(stream, &graph);
  std::array<CUgraphNode, 3> nodes{};
  size_t count = 2;
  cuGraphGetNodes(graph, nodes.data(), &count);
  bool seen = false;
  const CUDA_HOST_NODE_PARAMS host{.fn =
                                       [](void* result) {
                                         *static_cast<bool*>(result) =
                                             SpinUntil([] { return Word(kWords, 1) != 0; });
                                       },
                                   .userData = &seen};
  cuGraphAddHostNode(&nodes[2], graph, nodes.data(), kHostWaits ? 0 : 2, &host);
  CUgraphExec exec = nullptr;
  cuGraphInstantiateWithFlags(&exec, graph, 0);
  cuGraphLaunch(exec, stream);
  return Finish(kWords) && seen;
}

// More than half of the fake GPU is in use, and out of the kernel's reach.
bool FillsTheGpu() {
  const uint64_t out = DeviceWords();
  CUdeviceptr weights = 0;
  cuMemAlloc(&weights, size_t{700} << 20U);
  Launch("runs_timer", nullptr, {out, 1});
  return Finish(out);
}

uint64_t Variable(const char* name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  cuModuleGetGlobal(&address, &size, StartCuda(), name);
  return address;
}

// Neither kernel has an argument. One polls a variable, and the other what a variable points to.
bool WaitsThroughVariables() {
  const uint64_t flag = DeviceWords();
  *reinterpret_cast<uint64_t*>(Variable("constant_pointer")) = flag;
  for (const auto& [kernel, word] : {std::pair("waits_global", Variable("global_flag")),
                                     std::pair("waits_constant_pointer", flag)}) {
    Launch(kernel, NewStream(), {});
    cuMemsetD32Async(word, 1, 1, NewStream());
    if (!Finish(word)) return false;
  }
  return true;
}

bool PointsToVariable() {
  Launch("runs_signal", nullptr, {Variable("global_flag"), 1});
  return Finish(Variable("global_flag"));
}

// Its arguments are packed in one buffer, and its memory is managed.
bool InClusters() {
  CUfunction function = nullptr;
  cuModuleGetFunction(&function, StartCuda(), "runs_signal");
  std::array<CUdeviceptr, 2> arguments = {0, 1};
  cuMemAllocManaged(arguments.data(), 1024, CU_MEM_ATTACH_GLOBAL);
  size_t size = sizeof(CUdeviceptr) + sizeof(int);
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(),
                                CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  CUlaunchAttribute cluster{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  cluster.value.clusterDim = {.x = 2, .y = 1, .z = 1};
  const CUlaunchConfig config{.gridDimX = 2, .attrs = &cluster, .numAttrs = 1};
  cuLaunchKernelEx(&config, function, nullptr, extra.data());
  return Finish(arguments[0]);
}

}  // namespace

Scenarios SavedLaunches() {
  return {{"relay", RelaysTwice<Twist::kNone>},
          {"relay_frees_memory", RelaysTwice<Twist::kFreesMemory>},
          {"relay_for_device", RelaysTwice<Twist::kForDevice>},
          {"node_waits_for_launcher", NodeWaitsForLauncher},
          {"fills_the_gpu", FillsTheGpu},
          {"waits_through_variables", WaitsThroughVariables},
          {"points_to_variable", PointsToVariable},
          {"in_clusters", InClusters},
          {"branches", Branches<false>},
          {"earlier_kernel_writes_beside", EarlierKernelWritesBeside},
          {"host_node_waits", Branches<true>},
          {"large_copies", LargeCopies},
          {"copies_from_heap", CopiesFromHeap},
          {"result_is_overwritten", ResultIsOverwritten},
          {"behind_gate", BehindGate},
          {"released_without_dependent", StartsDependent<false>},
          {"needs_no_dependent", StartsDependent<true>},
          {"dependent_follows", ReleasedAfterNextLaunch<true>},
          {"ordinary_launch_follows", ReleasedAfterNextLaunch<false>},
          {"adds_late_payload", AddsLatePayload},
          {"dies_after_next_launch", DiesAfterNextLaunch},
          {"counts_late_input", CountsLateInput},
          {"flag_is_taken_back", FlagIsTakenBack}};
}

}  // namespace fake
