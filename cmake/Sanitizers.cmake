# A build for the tests over the fakes, with clang's sanitizers. .ci/sanitize makes and runs it.
set(REPLAYCHECK_SANITIZE "" CACHE STRING "address (with undefined behaviour and the fuzzers) or thread")
if(REPLAYCHECK_SANITIZE STREQUAL "address")
  set(sanitize -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
elseif(REPLAYCHECK_SANITIZE)
  set(sanitize -fsanitize=${REPLAYCHECK_SANITIZE})
endif()
if(REPLAYCHECK_SANITIZE)
  add_compile_options(${sanitize} -gline-tables-only)
  add_link_options(${sanitize} "LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib")
endif()

# Unoptimised code spends most of its compile time on these headers.
function(replaycheck_precompile target)
  if(REPLAYCHECK_SANITIZE)
    target_precompile_headers(${target} PRIVATE <algorithm> <filesystem> <future> <map> <set> ${ARGN}
      <absl/container/btree_map.h> <absl/container/flat_hash_map.h> <absl/status/statusor.h>
      "${PROJECT_SOURCE_DIR}/common/model/model.h")
  endif()
endfunction()
