# A build for the tests over the fakes, with clang's sanitizers. .ci/sanitize makes and runs it.
set(REPLAYCHECK_SANITIZE "" CACHE STRING "address (with undefined behaviour and the fuzzers) or thread")
if(REPLAYCHECK_SANITIZE STREQUAL "address")
  set(sanitize -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
elseif(REPLAYCHECK_SANITIZE)
  set(sanitize -fsanitize=${REPLAYCHECK_SANITIZE})
endif()
if(REPLAYCHECK_SANITIZE)
  add_compile_options(${sanitize} -gline-tables-only)
  # Unoptimised code spends most of its compile time on the templates that all files share.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 30)
  add_link_options(${sanitize} "LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib")
endif()
