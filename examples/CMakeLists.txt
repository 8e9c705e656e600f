foreach(example event_pipeline flag_between_streams host_service)
  replaycheck_cuda_program(examples ${example} ${example}.cu -O2 -lineinfo -arch=all-major)
endforeach()

add_custom_target(demo
  COMMAND sh examples/demo.sh "${PROJECT_BINARY_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)
add_dependencies(demo replaycheck flag_between_streams_program)
