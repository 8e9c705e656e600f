replaycheck_folder(tools/shared COLD
  SOURCES aftermath.cc capsule_step.cc capturing.cc checked_run.cc completion.cc injection.cc
          journals.cc launch.cc manual.cc ncu_command.cc ncu_reports.cc policy.cc
          profile_planning.cc profiling.cc progress.cc replay_children.cc results.cc show.cc
          stale_ranks.cc steps.cc sudden_ends.cc watchdog.cc
  USES common/analysis common/capsule common/doctor common/journal common/ncu common/options
       common/plan common/platform common/report common/rules common/text common/types
       common/verdict
  LIBRARIES CLI11::CLI11)

replaycheck_folder(tools/replay COLD
  SOURCES gpu.cc replay.cc
  USES common/capsule common/code common/platform common/text
  LIBRARIES replaycheck_cuda)

replaycheck_folder(tools/commands COLD
  SOURCES capture.cc check.cc doctor.cc explain.cc injection_dir.cc kernels.cc profile.cc replay.cc
          report.cc run.cc sample.cc window.cc
  USES tools/replay tools/shared common/analysis common/capsule common/doctor common/journal
       common/ncu common/options common/plan common/platform common/report common/rules
       common/text common/verdict
  LIBRARIES replaycheck_cuda)

add_executable(replaycheck main.cc)
target_link_libraries(replaycheck PRIVATE replaycheck_tools_commands)
# The parser is most of the compile time, and none of the run time.
replaycheck_optimise(replaycheck 1)
set_target_properties(replaycheck PROPERTIES RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/bin>")
add_dependencies(replaycheck replaycheck_inject)
replaycheck_seal(replaycheck)
