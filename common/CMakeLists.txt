add_library(replaycheck_common STATIC
  code/binding.cc
  code/cubin.cc
  code/flow.cc
  code/instruction.cc
  code/interpreter.cc
  code/summary.cc
  code/values.cc
  code/waits.cc
  journal/control.cc
  journal/reader.cc
  journal/writer.cc
  model/accesses.cc
  model/graphs.cc
  model/model.cc
  model/nvtx.cc
  model/order.cc
  model/pairs.cc
  model/release.cc
  model/waits.cc
  model/work.cc
  ncu/range_calls.cc
  options/options.cc
  options/paths.cc
  options/trigger.cc
  platform/child_posix.cc
  platform/files_posix.cc
  platform/library_posix.cc
  platform/process_posix.cc
  platform/symbols_posix.cc
  report/escape.cc
  report/json.cc
  report/rule_texts.cc
  report/sentences.cc
  report/text.cc
  rules/blocked_stream.cc
  rules/evidence.cc
  rules/gaps.cc
  rules/range_missing.cc
  rules/range_repeats_host_func.cc
  rules/range_unsupported_api.cc
  rules/resident_kernel.cc
  rules/signals_host.cc
  rules/unordered_access.cc
  rules/waits_for_host_thread.cc
  rules/waits_for_later_work.cc
  rules/waits_for_launcher.cc
  verdict/analyser.cc
  verdict/plan.cc)
target_link_libraries(replaycheck_common
  PUBLIC replaycheck_settings absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set
         absl::function_ref absl::inlined_vector absl::node_hash_map absl::statusor absl::str_format
         absl::strings Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE nlohmann_json::nlohmann_json replaycheck_backtrace)
replaycheck_precompile(replaycheck_common)
