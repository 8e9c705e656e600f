# What the project's own targets share.
add_library(replaycheck_settings INTERFACE)
target_include_directories(replaycheck_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(replaycheck_settings INTERFACE REPLAYCHECK_VERSION="${PROJECT_VERSION}")
if(REPLAYCHECK_ASSERTS OR REPLAYCHECK_SANITIZE)
  target_compile_definitions(replaycheck_settings INTERFACE REPLAYCHECK_ASSERTS)
endif()
if(MSVC)
  # 5030 is for the attributes of GCC.
  target_compile_options(replaycheck_settings INTERFACE
    /W3 /wd4244 /wd4267 /wd5030 /bigobj /permissive- /utf-8 /Zc:preprocessor $<$<BOOL:${REPLAYCHECK_WERROR}>:/WX>)
else()
  target_compile_options(replaycheck_settings INTERFACE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" $<$<BOOL:${REPLAYCHECK_WERROR}>:-Werror>
    "$<IF:$<BOOL:${MINGW}>,-Wa$<COMMA>-mbig-obj,-ffunction-sections;-fdata-sections>")
endif()

# The ending of the files that are written for each system.
if(WIN32)
  set(REPLAYCHECK_OS windows)
  target_compile_definitions(replaycheck_settings INTERFACE
    _CRT_NONSTDC_NO_WARNINGS _CRT_SECURE_NO_WARNINGS _WIN32_WINNT=0x0A00 NOGDI NOMINMAX WIN32_LEAN_AND_MEAN)
else()
  set(REPLAYCHECK_OS posix)
endif()

# What a binary needs of mingw-w64's runtime.
if(MINGW)
  add_library(replaycheck_mingw OBJECT "${PROJECT_SOURCE_DIR}/common/platform/thread_storage_windows.cc")
  target_link_libraries(replaycheck_mingw PRIVATE replaycheck_settings)
  target_link_options(replaycheck_mingw INTERFACE -static LINKER:--wrap=__mingwthr_key_dtor)
endif()

# Less for code that is cold and slow to compile, and more for the hottest.
function(replaycheck_optimise target level)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
  endif()
endfunction()

# Leaves a binary that needs the system's C library alone, and looks for nothing in the build
# machine's folders.
function(replaycheck_seal target)
  if(MINGW)
    target_link_libraries(${target} PRIVATE replaycheck_mingw)
    target_link_options(${target} PRIVATE $<$<CONFIG:Release>:-s>)
  endif()
  if(REPLAYCHECK_SANITIZE OR WIN32)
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
