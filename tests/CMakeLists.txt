if(WIN32)
  # They run under Wine, beside a build for Linux, whose cubins and Python they take.
  set(REPLAYCHECK_LINUX_BUILD "${PROJECT_SOURCE_DIR}/build" CACHE PATH "A finished build for Linux")
  set(REPLAYCHECK_CUBINS "${REPLAYCHECK_LINUX_BUILD}/tests/cubins")
  list(PREPEND CMAKE_PROGRAM_PATH "${REPLAYCHECK_LINUX_BUILD}/env/bin")
  file(GLOB python_tests CONFIGURE_DEPENDS windows/test_*.py)
  set(variables "REPLAYCHECK_BUILD=${REPLAYCHECK_LINUX_BUILD};REPLAYCHECK_WINDOWS_BUILD=${PROJECT_BINARY_DIR}")
elseif(NOT REPLAYCHECK_SANITIZE)
  set(zoo_flags -arch=${REPLAYCHECK_GPU_ARCH} -L "${REPLAYCHECK_CUDA_STUBS}" -lcuda)
  replaycheck_cuda_program(zoo zoo zoo/zoo.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo debug zoo/zoo.cu -G ${zoo_flags})
  replaycheck_cuda_program(zoo variations zoo/variations.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo field zoo/field.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo device_launches zoo/device_launches.cu -O2 -lineinfo -rdc=true -lcudadevrt ${zoo_flags})
  replaycheck_cuda_program(zoo near_misses zoo/near_misses.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo features zoo/features.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo faults zoo/faults.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo peers zoo/peers.cu -O2 -lineinfo ${zoo_flags})
  replaycheck_cuda_program(zoo filters ncu/filters.cu -O2 ${zoo_flags})
  replaycheck_cuda_program(zoo long_run gpu/long_run.cu -O2 ${zoo_flags})
  replaycheck_cuda_program(zoo api_tour gpu/api_tour.cu -O2 --default-stream per-thread ${zoo_flags})

  foreach(tool dump_code dump_journal dump_selection)
    add_executable(${tool} support/${tool}.cc)
    target_link_libraries(${tool} PRIVATE replaycheck_common)
    target_compile_options(${tool} PRIVATE -O0)
    replaycheck_seal(${tool})
  endforeach()

  set(REPLAYCHECK_CUBINS "${CMAKE_CURRENT_BINARY_DIR}/cubins")
  file(MAKE_DIRECTORY "${REPLAYCHECK_CUBINS}")
  foreach(sm 75 80 86 89 90 100 120)
    replaycheck_nvcc("${REPLAYCHECK_CUBINS}/sm_${sm}.cubin" code/kernels.cu -cubin -arch=sm_${sm})
    replaycheck_nvcc("${REPLAYCHECK_CUBINS}/sm_${sm}_debug.cubin" code/kernels.cu -cubin -arch=sm_${sm} -G)
    list(APPEND cubins "${REPLAYCHECK_CUBINS}/sm_${sm}.cubin" "${REPLAYCHECK_CUBINS}/sm_${sm}_debug.cubin")
  endforeach()
  # Unpacked, LZ4 and zstd.
  foreach(mode none speed size)
    set(fat "${REPLAYCHECK_CUBINS}/${mode}.fatbin")
    add_custom_command(OUTPUT "${fat}" DEPENDS ${cubins} WORKING_DIRECTORY "${REPLAYCHECK_CUBINS}"
      COMMAND "${nvcc_folder}/fatbinary" "--create=${fat}" -64 --compress-all --compress-mode=${mode}
              --image3=kind=elf,sm=80,file=sm_80.cubin --image3=kind=elf,sm=90,file=sm_90.cubin)
    list(APPEND fat_binaries "${fat}")
  endforeach()
  set(generated_cubin "${PROJECT_BINARY_DIR}/zoo/generated.cubin")
  replaycheck_nvcc("${generated_cubin}" generator/kernels.cu -cubin -lineinfo -arch=${REPLAYCHECK_GPU_ARCH})
  add_custom_target(cubins ALL DEPENDS ${cubins} ${fat_binaries} "${generated_cubin}")

  # It runs on whichever driver the loader finds: the fake one, or a real one.
  add_executable(generated generator/program.cc)
  target_link_libraries(generated PRIVATE replaycheck_settings replaycheck_cuda "${REPLAYCHECK_CUDA_STUBS}/libcuda.so" Threads::Threads)
  set_target_properties(generated PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/zoo")
  replaycheck_optimise(generated 1)
  replaycheck_seal(generated)

  file(GLOB python_tests CONFIGURE_DEPENDS integration/test_*.py gpu/test_*.py)
else()
  set(python_tests integration/test_busy_programs.py integration/test_harm.py
      integration/test_long_jobs.py integration/test_rules.py)
endif()

add_subdirectory(fakes)

foreach(fuzzer fuzz_capsule fuzz_cubin fuzz_journal)
  if(REPLAYCHECK_SANITIZE STREQUAL "address")
    add_executable(${fuzzer} fuzz/${fuzzer}.cc)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  else()
    # The linter needs to know how to compile it. A build of single files does, so that a contributor
    # sees at once when a change breaks it.
    add_library(${fuzzer} OBJECT fuzz/${fuzzer}.cc)
    set_target_properties(${fuzzer} PROPERTIES EXCLUDE_FROM_ALL ${REPLAYCHECK_JOIN})
  endif()
  target_link_libraries(${fuzzer} PRIVATE replaycheck_common)
endforeach()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.cc)
if(REPLAYCHECK_SANITIZE STREQUAL "thread")
  set(unit_tests unit/journal_test.cc unit/memory_test.cc)
endif()
add_executable(unit_tests ${unit_tests})
target_link_libraries(unit_tests PRIVATE replaycheck_common Catch2::Catch2WithMain)
target_compile_definitions(unit_tests PRIVATE CUBIN_FOLDER="${REPLAYCHECK_CUBINS}")
replaycheck_optimise(unit_tests 0)
if(WIN32)
  # test_analysis.py runs it.
  replaycheck_seal(unit_tests)
elseif(REPLAYCHECK_SANITIZE STREQUAL "thread")
  add_test(NAME unit COMMAND unit_tests "Threads*")
else()
  add_test(NAME unit COMMAND unit_tests)
  # `make check` runs the tests that have this label.
  set_tests_properties(unit PROPERTIES LABELS quick)
endif()

if(REPLAYCHECK_SANITIZE STREQUAL "thread")
  # These need a program with one thread, and that sanitizer adds its own.
  set(selection -k "not launcher_listens and not capture_during_stall and not far_producer and not no_thread_can_write")
endif()
find_program(REPLAYCHECK_NVDISASM nvdisasm HINTS "${nvcc_folder}")
find_program(REPLAYCHECK_PYTHON python3)
execute_process(COMMAND "${REPLAYCHECK_PYTHON}" -c "import jsonschema, pytest" RESULT_VARIABLE lacking ERROR_QUIET)
if(lacking)
  message(WARNING "Most tests will fail, as they need a python3 with pytest and jsonschema. Install those, or "
                  "leave the tests out with -DREPLAYCHECK_TESTS=OFF. ${conda_advice}")
endif()
foreach(path ${python_tests})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name "${path}")
  # They run in parallel, and pytest can fail in pruning a temporary folder that they share.
  add_test(NAME ${name} COMMAND "${REPLAYCHECK_PYTHON}" -B -m pytest -q "${path}" ${selection}
           "--basetemp=${CMAKE_CURRENT_BINARY_DIR}/tmp_${name}"
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # A file of which every test was skipped shows as skipped.
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
    ENVIRONMENT "REPLAYCHECK_BUILD=${PROJECT_BINARY_DIR};NVDISASM=${REPLAYCHECK_NVDISASM};CXX=${CMAKE_CXX_COMPILER};${variables}")
endforeach()
if(TEST layout)
  set_tests_properties(layout PROPERTIES LABELS quick)
endif()
