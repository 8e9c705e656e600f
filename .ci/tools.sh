# Sourced: puts the pinned clang and Python tools on PATH. It needs a configured build folder.
setting() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }

tools=$PWD/build/lint-env
if ! cmp -s .ci/tools.txt "$tools/installed"; then
  conda=$(setting REPLAYCHECK_CONDA_TOOL)
  [ -x "$conda" ] || { echo "These tools come from conda-forge: put micromamba on PATH." >&2; exit 2; }
  rm -rf "$tools"
  "$conda" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    --file .ci/tools.txt
  cp .ci/tools.txt "$tools/installed"
fi
PATH=$tools/bin:$PATH

# clang must read the standard library that the build's compiler uses.
compiler=$(setting CMAKE_CXX_COMPILER)
clang_flags=("--gcc-install-dir=$(dirname "$("$compiler" -print-libgcc-file-name)")")
sysroot=$("$compiler" -print-sysroot)
[ -z "$sysroot" ] || clang_flags+=("--sysroot=$sysroot")
