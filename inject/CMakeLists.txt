# Each folder uses only those above it. docs/library.md says what each is for.

# log.cc is last, as it brings in the macros of Windows.
replaycheck_folder(inject/support
  SOURCES injection_setup.cc log.cc
  USES common/ncu common/options common/platform common/text common/types)
target_link_libraries(replaycheck_inject_support PRIVATE replaycheck_spdlog)

replaycheck_folder(inject/cuda
  SOURCES driver.cc
  USES inject/support common/journal common/platform common/types)
target_link_libraries(replaycheck_inject_cuda PUBLIC replaycheck_cuda)

replaycheck_folder(inject/objects
  SOURCES allocations.cc streams.cc
  USES inject/cuda inject/support common/code common/doctor common/journal common/model
       common/platform)

replaycheck_folder(inject/sites
  SOURCES call_sites.cc python_stack.cc
  USES inject/support common/doctor common/platform common/types)

# nvtx.cc is last, as it brings in the macros of Windows.
replaycheck_folder(inject/window
  SOURCES recording_window.cc nvtx.cc
  USES inject/support common/journal common/options common/platform)
target_link_libraries(replaycheck_inject_window PRIVATE replaycheck_cuda)

replaycheck_folder(inject/probe
  SOURCES drain.cc gpu_reader.cc hold.cc hold_scheduler.cc host_word_watch.cc launch_footprint.cc
          memory_watch.cc pending_watcher.cc probe.cc thread_tracker.cc
  USES inject/cuda inject/objects inject/support common/code common/journal common/model
       common/obligations common/options common/platform common/types)

replaycheck_folder(inject/kernels
  SOURCES graph_reader.cc graphs.cc kernels.cc modules.cc
  USES inject/cuda inject/objects inject/probe inject/support common/code common/journal
       common/platform common/types)

replaycheck_folder(inject/ncu
  SOURCES range_inserter.cc stall_detector.cc
  USES inject/cuda inject/objects inject/support common/journal common/options common/platform)

replaycheck_folder(inject/capture COLD
  SOURCES capturer.cc dependent_launches.cc graph_stops.cc memory_copier.cc open_capsule.cc
          selection.cc snapshot.cc stop.cc stop_table.cc stream_stops.cc
  USES inject/cuda inject/kernels inject/objects inject/support common/capsule common/code
       common/journal common/ncu common/options common/platform common/text)

replaycheck_folder(inject/recorder
  SOURCES memory_recorder.cc range_recorder.cc recorder.cc stream_recorder.cc sync_recorder.cc
          work_recorder.cc
  USES inject/capture inject/cuda inject/kernels inject/ncu inject/objects inject/probe inject/sites
       inject/support inject/window common/code common/journal common/options common/platform
       common/types)

replaycheck_folder(inject/calls
  SOURCES harmless.cc table.cc
  USES inject/cuda inject/recorder inject/support common/platform)

replaycheck_folder(inject/cupti
  SOURCES library.cc source.cc
  USES inject/calls inject/recorder inject/support common/doctor common/ncu common/platform
       common/types)

replaycheck_folder(inject/hooks
  SOURCES cupti_clients.cc interpose.cc module_loads.cc source.cc thunks.cc
  USES inject/calls inject/probe inject/recorder inject/support common/code common/journal
       common/ncu common/platform)
if(NOT WIN32)
  target_sources(replaycheck_inject_hooks PRIVATE hooks/lookup_posix.cc)
  set_source_files_properties(hooks/lookup_posix.cc PROPERTIES UNITY_GROUP sources)
endif()

replaycheck_folder(inject/session
  SOURCES analysis_thread.cc result_files.cc session.cc
  USES inject/cupti inject/hooks inject/recorder inject/sites inject/support inject/window
       common/analysis common/capsule common/doctor common/journal common/model common/options
       common/platform common/report common/text common/types)

# The entry points are compiled here, as nothing that comes from an archive is exported.
add_library(replaycheck_inject MODULE entry.cc)
target_link_libraries(replaycheck_inject PRIVATE
  replaycheck_inject_hooks replaycheck_inject_session replaycheck_inject_support
  replaycheck_inject_window)
set_target_properties(replaycheck_inject PROPERTIES OUTPUT_NAME replaycheck)
if(WIN32)
  target_sources(replaycheck_inject PRIVATE exports.def)
  set_target_properties(replaycheck_inject PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/bin>")
else()
  target_sources(replaycheck_inject PRIVATE dlsym_posix.cc fork_guard_posix.cc preload_posix.cc)
  target_link_options(replaycheck_inject PRIVATE LINKER:--wrap=dl_iterate_phdr)
  # It is never unloaded: its threads and its exit handler outlive whoever loaded it.
  target_link_options(replaycheck_inject PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,nodelete")
  set_target_properties(replaycheck_inject PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endif()
replaycheck_seal(replaycheck_inject)
