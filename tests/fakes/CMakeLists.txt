file(STRINGS "${REPLAYCHECK_CUPTI_INCLUDE}/cupti_driver_cbid.h" ids REGEX "CBID_cu")
list(TRANSFORM ids REPLACE ".*CBID_(cu[A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},")
list(JOIN ids "\n" names)
file(CONFIGURE OUTPUT callback_names.inc CONTENT "${names}\n")

add_library(fake_cuda SHARED device.cc driver.cc sharing.cc unsupported.cc)
add_library(fake_cupti SHARED cupti.cc)
add_library(fake_nvml SHARED nvml.cc)
add_library(fake_plugin MODULE plugin.cc)
add_executable(fake_program faults.cc lifetimes.cc long_jobs.cc lookups.cc mechanisms.cc peers.cc)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
foreach(target fake_cuda fake_cupti fake_nvml fake_plugin fake_program)
  target_link_libraries(${target} PRIVATE replaycheck_settings replaycheck_cuda Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${target} PRIVATE -O0 -g)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default )
endforeach()
target_include_directories(fake_cupti PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fake_cupti PRIVATE fake_cuda)
target_link_libraries(fake_plugin PRIVATE fake_cuda fake_cupti)
target_link_libraries(fake_program PRIVATE fake_cuda)
target_compile_definitions(fake_program PRIVATE FAKE_CUBIN="${REPLAYCHECK_CUBINS}/sm_90.cubin"
                           FAKE_PLUGIN="$<TARGET_FILE:fake_plugin>")
set_target_properties(fake_program PROPERTIES ENABLE_EXPORTS ON)


# The linter reads the joined sources in the build folder.
configure_file(.clang-tidy .clang-tidy COPYONLY)