# Before project(): makes a pinned conda-forge environment in the build folder and takes the compiler
# from it, if there is a tool for that and the user has named no compiler.
find_program(REPLAYCHECK_CONDA_TOOL NAMES micromamba mamba conda)
if(REPLAYCHECK_CONDA_TOOL AND NOT DEFINED ENV{CXX} AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  set(conda_default ON)
endif()
option(REPLAYCHECK_CONDA "Take the compiler and libraries from conda-forge" ${conda_default})
set(REPLAYCHECK_ENV "${CMAKE_BINARY_DIR}/env")
set(toolkit_hints ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH)

if(REPLAYCHECK_CONDA)
  if(NOT REPLAYCHECK_CONDA_TOOL)
    message(FATAL_ERROR "REPLAYCHECK_CONDA is on, but none of micromamba, mamba and conda is on PATH")
  endif()
  file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/conda-base.txt" packages)

  # The headers of CUDA 13 are needed to build, whichever CUDA the program under test uses.
  find_program(system_nvcc nvcc HINTS ${toolkit_hints} PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
  if(system_nvcc)
    execute_process(COMMAND "${system_nvcc}" --version OUTPUT_VARIABLE nvcc_version)
  endif()
  option(REPLAYCHECK_CONDA_CUDA "Take CUDA from conda-forge even where there is a toolkit" OFF)
  if(REPLAYCHECK_CONDA_CUDA OR NOT nvcc_version MATCHES "release 13\\.")
    file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/conda-cuda.txt" cuda_packages)
    list(APPEND packages ${cuda_packages})
    set(REPLAYCHECK_NVCC "${REPLAYCHECK_ENV}/bin/nvcc" CACHE FILEPATH "")
  endif()

  set(stamp "${REPLAYCHECK_ENV}/packages.stamp")
  if(EXISTS "${stamp}")
    file(READ "${stamp}" installed)
  endif()
  if(NOT "${installed}" STREQUAL "${packages}")
    message(STATUS "Installing the pinned packages into ${REPLAYCHECK_ENV}")
    file(REMOVE_RECURSE "${REPLAYCHECK_ENV}")
    execute_process(
      COMMAND "${REPLAYCHECK_CONDA_TOOL}" create --yes --prefix "${REPLAYCHECK_ENV}"
              --override-channels --channel conda-forge ${packages}
      RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "The packages could not be installed. -DREPLAYCHECK_CONDA=OFF uses the system's compiler.")
    endif()
    file(WRITE "${stamp}" "${packages}")
  endif()
  set(CMAKE_CXX_COMPILER "${REPLAYCHECK_ENV}/bin/x86_64-conda-linux-gnu-g++" CACHE FILEPATH "")
  list(PREPEND CMAKE_PREFIX_PATH "${REPLAYCHECK_ENV}")
endif()
