// The zoo's mechanisms in other shapes. truth/variations.tsv says what Nsight Compute does to each.
#include "tests/zoo/variations/device_waits.cuh"
#include "tests/zoo/variations/graphs.cuh"
#include "tests/zoo/variations/host_handshakes.cuh"
#include "tests/zoo/variations/lifetimes.cuh"
#include "tests/zoo/variations/markers.cuh"
#include "tests/zoo/variations/streams.cuh"

int main(int argc, char** argv) {
  return RunCase(argc, argv,
                 {
                     {"flag_in_struct", FlagInStruct},
                     {"flag_behind_pointer", FlagBehindPointer},
                     {"flag_in_global", FlagInGlobal},
                     {"flag_in_managed", FlagInManaged},
                     {"atomic_count", AtomicCount},
                     {"ring_in_one_buffer", RingInOneBuffer},
                     {"released_by_memset", ReleasedByMemset},
                     {"released_by_other_thread_copy", ReleasedByOtherThreadCopy},
                     {"per_thread_exchange", [] { return ThreadsExchange(true, true); }},
                     {"per_thread_exchange_one_sync", [] { return ThreadsExchange(true, false); }},
                     {"exchange_with_own_syncs", [] { return ThreadsExchange(false, true); }},
                     {"slow_producer_first", SlowProducerFirst},
                     {"slow_self_contained", SlowSelfContained},
                     {"managed_released_by_launcher", ManagedReleasedByLauncher},
                     {"launcher_releases_late", LauncherReleasesLate},
                     {"delay_that_gives_up", DelayThatGivesUp},
                     {"host_timer_thread", HostTimerThread},
                     {"one_word_mailbox", OneWordMailbox},
                     {"reply_in_other_buffer", ReplyInOtherBuffer},
                     {"quick_doorbell", QuickDoorbell},
                     {"unused_error_flag", UnusedErrorFlag},
                     {"flag_set_inside_range", FlagSetInsideRange},
                     {"wait_value_opened_by_kernel", WaitValueOpenedByKernel},
                     {"slow_host_func", SlowHostFunc},
                     {"callback_gate", CallbackGate},
                     {"copy_overtakes_kernel", CopyOvertakesKernel},
                     {"device_copy_race", DeviceCopyRace},
                     {"legacy_stream_orders", LegacyStreamOrders},
                     {"graph_producer_first", [] { return GraphSiblings(true); }},
                     {"graph_consumer_first", [] { return GraphSiblings(false); }},
                     {"graph_deep_producer", GraphDeepProducer},
                     {"graph_released_by_launcher", GraphReleasedByLauncher},
                     {"waiter_before_range", [] { return Steps("w[s.]"); }},
                     {"setter_after_range", [] { return Steps("[w]s."); }},
                     {"wait_outside_range", [] { return Steps("ws.[b.]"); }},
                     {"wait_after_range", [] { return Steps("[b.]ws."); }},
                     {"wait_after_lone_stop", [] { return Steps("]ws."); }},
                     {"only_setter_profiled", [] { return Steps("]w[s.]"); }},
                     {"range_left_open", [] { return Steps("[sw."); }},
                     {"empty_range", [] { return Steps("sw.[]"); }},
                     {"per_thread_plain", [] { return PerThreadStreams(0); }},
                     {"per_thread_worker", [] { return PerThreadStreams(1); }},
                     {"after_reset", AfterReset},
                     {"handles_reused", [] { return HandlesReused(true); }},
                     {"handles_reused_safely", [] { return HandlesReused(false); }},
                     {"two_contexts", TwoContexts},
                     {"green_contexts", GreenContexts},
                     {"graph_updated_into_hazard", [] { return GraphUpdated(true); }},
                     {"graph_updated_out_of_hazard", [] { return GraphUpdated(false); }},
                     {"child_graph", ChildGraph},
                 });
}
