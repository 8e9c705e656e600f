# What the project's own targets share.
add_library(replaycheck_settings INTERFACE)
target_include_directories(replaycheck_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(replaycheck_settings INTERFACE REPLAYCHECK_VERSION="${PROJECT_VERSION}")
target_compile_options(replaycheck_settings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections
  "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" $<$<BOOL:${REPLAYCHECK_WERROR}>:-Werror>)

# Leaves a binary that needs glibc alone, and looks for nothing in the build machine's folders.
function(replaycheck_seal target)
  if(REPLAYCHECK_SANITIZE)
    return()
  endif()
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--gc-sections,--as-needed,--exclude-libs,ALL,-z,defs
                      $<$<CONFIG:Release>:LINKER:--strip-debug>)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  # conda's compiler adds a search path of its own.
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -D "FILE=$<TARGET_FILE:${target}>" -P "${PROJECT_SOURCE_DIR}/cmake/RemoveRpath.cmake")
endfunction()
