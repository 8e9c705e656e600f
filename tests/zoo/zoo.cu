// Small programs that all run correctly on their own. truth/zoo.tsv says what Nsight Compute does
// to each. They share one translation unit, and so one module: loading another would wait for
// running kernels.
#include "tests/zoo/cases/device_waits.cuh"
#include "tests/zoo/cases/graphs.cuh"
#include "tests/zoo/cases/host_handshakes.cuh"
#include "tests/zoo/cases/ordering.cuh"
#include "tests/zoo/cases/ordinary.cuh"
#include "tests/zoo/cases/stream_gates.cuh"

int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {
                     {"plain", Plain},
                     {"event_fan_out", EventFanOut},
                     {"lucky_race", LuckyRace},
                     {"mapped_read", MappedRead},
                     {"mapped_accumulate", MappedAccumulate},
                     {"managed_accumulate", ManagedAccumulate},
                     {"chained_blocks", ChainedBlocks},
                     {"grid_barrier", GridBarrier},
                     {"long_kernel_overlap", LongKernelOverlap},
                     {"flag_set_before_launch", FlagSetBeforeLaunch},
                     {"host_polls_kernel", HostPollsKernel},
                     {"producer_first", ProducerFirst},
                     {"consumer_first", ConsumerFirst},
                     {"mutual_exchange", MutualExchange},
                     {"exchange_from_two_threads", ExchangeFromTwoThreads},
                     {"released_by_memcpy", ReleasedByMemcpy},
                     {"released_by_launcher", ReleasedByLauncher},
                     {"host_replies_once", [] { return HostReplies(1); }},
                     {"host_replies_always", [] { return HostReplies(1000); }},
                     {"doorbell", Doorbell},
                     {"resident_worker", ResidentWorker},
                     {"wait_value_gate", [] { return WaitValueGate(true); }},
                     {"wait_value_other_stream", [] { return WaitValueGate(false); }},
                     {"wait_value_already_open", WaitValueAlreadyOpen},
                     {"host_func_gate", [] { return HostFunc(true); }},
                     {"host_func_returns", [] { return HostFunc(false); }},
                     {"host_func_counts", HostFuncCounts},
                     {"graph_chain", GraphChain},
                     {"graph_exchange", GraphExchange},
                     {"dependent_launch", DependentLaunch},
                     {"device_heap", DeviceHeap},
                     {"async_allocation", AsyncAllocation},
                     {"grid_differs_each_run", GridDiffersEachRun},
                 });
}
