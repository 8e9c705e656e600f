# From the bottom up: each folder uses only those before it. docs/architecture.md gives their jobs.
replaycheck_folder(common/types)

set(os ${REPLAYCHECK_OS})
replaycheck_folder(common/platform
  SOURCES files.cc words.cc files_${os}.cc imports_${os}.cc library_${os}.cc machine_${os}.cc
          process_${os}.cc symbols_${os}.cc watchpoint_${os}.cc
  COMMAND_ONLY child.cc child_${os}.cc text_${os}.cc
  LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(replaycheck_common_platform PRIVATE replaycheck_backtrace)
if(NOT WIN32)
  target_sources(replaycheck_common_platform PRIVATE
    platform/mappings_posix.cc platform/signal_witness_posix.cc platform/threads_posix.cc
    platform/truncation_posix.cc)
endif()
if(MSVC)
  # The toolkit's demangler, as kernels have GCC's names on Windows too.
  find_library(REPLAYCHECK_CUFILT cufilt HINTS ${cuda_roots} PATH_SUFFIXES lib/x64 REQUIRED)
  target_link_libraries(replaycheck_common_platform PRIVATE replaycheck_cuda "${REPLAYCHECK_CUFILT}")
endif()

replaycheck_folder(common/text
  SOURCES console.cc escape.cc json_writer.cc nearest.cc phrases.cc table.cc
  USES common/platform common/types
  LIBRARIES nlohmann_json::nlohmann_json)

replaycheck_folder(common/journal
  SOURCES control.cc open.cc reader.cc writer.cc
  COMMAND_ONLY stored.cc
  USES common/platform common/types)

replaycheck_folder(common/code
  SOURCES binding.cc conditions.cc cubin.cc flow.cc formulas.cc image.cc instruction.cc
          interpreter.cc lines.cc risks.cc staging.cc structure.cc summary.cc values.cc
          wait_loops.cc waits.cc
  COMMAND_ONLY loop_cutter.cc
  USES common/types)
target_link_libraries(replaycheck_common_code PRIVATE replaycheck_unpackers)

replaycheck_folder(common/model
  SOURCES accesses.cc clock.cc crowds.cc durations.cc graphs.cc later_writers.cc model.cc nvtx.cc
          order.cc pairs.cc peers.cc stuck_calls.cc thread_order.cc usage.cc work.cc
  USES common/code common/platform common/types)
# Every event goes through these two.
replaycheck_optimise(replaycheck_common_journal 3)
replaycheck_optimise(replaycheck_common_model 3)

replaycheck_folder(common/ncu
  SOURCES command.cc corrections.cc cost.cc filter.cc installed.cc legality.cc naming.cc
          nvtx_filter.cc option_table.cc prefix.cc range_calls.cc results.cc selector.cc
  COMMAND_ONLY config_file.cc names.cc pasted_line.cc shell_text.cc
  USES common/model common/platform common/text common/types)

replaycheck_folder(common/options COLD
  SOURCES job.cc options.cc paths.cc ranges.cc trigger.cc
  USES common/ncu common/platform common/types)

replaycheck_folder(common/capsule
  SOURCES files.cc reach.cc request.cc
  COMMAND_ONLY answers.cc fidelity.cc
  USES common/journal common/ncu common/options common/platform common/text common/types)
target_link_libraries(replaycheck_common_capsule PRIVATE replaycheck_unpackers)

replaycheck_embed(docs/troubleshooting.md)
replaycheck_folder(common/doctor COLD
  SOURCES access.cc cupti_search.cc libraries.cc system.cc
  COMMAND_ONLY causes.cc injection.cc live.cc log.cc output.cc pasted.cc sharing.cc story.cc
               versions.cc
  USES common/platform common/text common/types)

replaycheck_folder(common/obligations
  SOURCES gates.cc handshakes.cc launches.cc ledger.cc pairs.cc release.cc stalls.cc tracker.cc
  USES common/code common/model common/ncu common/types)

replaycheck_list_rules(rule_files)
replaycheck_folder(common/rules COLD
  SOURCES ${rule_files} shared/stuck_calls.cc shared/waits.cc table.cc
  USES common/model common/ncu common/obligations common/text common/types)

replaycheck_folder(common/plan
  SOURCES estimate.cc job_plan.cc nvtx_ranges.cc plan.cc plan_text.cc recommendation.cc survey.cc
          ui_settings.cc
  COMMAND_ONLY capsule_steps.cc chosen_steps.cc next_way.cc profile.cc profile_text.cc
               steady_launches.cc typical_launches.cc verify.cc
  USES common/journal common/ncu common/options common/platform common/rules common/text
       common/types)

replaycheck_folder(common/verdict COLD
  SOURCES answer.cc findings.cc fold.cc json.cc
  COMMAND_ONLY jobs.cc merge.cc suppressions.cc
  USES common/platform common/rules common/text common/types)

replaycheck_folder(common/analysis
  SOURCES analyser.cc assess.cc check.cc costs.cc sentences.cc to_verdict.cc
  COMMAND_ONLY hot_kernels.cc
  USES common/journal common/model common/ncu common/obligations common/options common/plan
       common/platform common/rules common/text common/types common/verdict)

foreach(ending css html js)
  replaycheck_embed(common/report/assets/report.${ending})
endforeach()
replaycheck_folder(common/report COLD
  SOURCES overview.cc sentences.cc short_names.cc text.cc
  COMMAND_ONLY html.cc kernel_table.cc sarif.cc timeline.cc trace.cc
  USES common/journal common/ncu common/platform common/rules common/text common/types
       common/verdict)

# All of them, for the tests and the benchmarks.
add_library(replaycheck_common INTERFACE)
target_link_libraries(replaycheck_common INTERFACE
  replaycheck_common_analysis replaycheck_common_capsule replaycheck_common_doctor replaycheck_common_report)
