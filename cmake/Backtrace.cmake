# libbacktrace turns addresses into files and lines. GCC ships it as such on some systems, and from
# version 13 also inside libstdc++, under other names.
add_library(replaycheck_backtrace INTERFACE)
set(backtrace_archives libbacktrace.a libstdc++exp.a)
set(backtrace_prefixes backtrace_ __glibcxx_backtrace_)
foreach(archive prefix IN ZIP_LISTS backtrace_archives backtrace_prefixes)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${archive}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE "${path}")
    execute_process(COMMAND "${CMAKE_NM}" "${path}" OUTPUT_VARIABLE symbols ERROR_QUIET)
    if(symbols MATCHES " T ${prefix}pcinfo")
      target_link_libraries(replaycheck_backtrace INTERFACE "${path}")
      target_compile_definitions(replaycheck_backtrace INTERFACE "BACKTRACE_PREFIX=${prefix}")
      return()
    endif()
  endif()
endforeach()
message(WARNING "This compiler has no libbacktrace, so findings will have no file and line")
