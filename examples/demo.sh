#!/bin/sh
# Checks an example live or, with no GPU, a recording of it. Takes the build folder.
set -u
build=$1
example=$build/examples/flag_between_streams
# Where conda-forge supplied CUDA, its CUPTI is in the build's environment.
export CONDA_PREFIX="${CONDA_PREFIX:-$build/env}"

echo
"$example" >/dev/null 2>&1
if [ $? -ne 77 ]; then
  echo "Running examples/flag_between_streams.cu under replaycheck:"
  exec "$build/bin/replaycheck" --output "$build/demo.json" -- "$example"
fi
echo "There is no GPU here. This is the report on a recording of examples/flag_between_streams.cu"
echo "that was made on a real one:"
echo
"$build/bin/replaycheck" report examples/recordings/flag_between_streams.rcj
# The example is meant to be unsafe.
[ $? -eq 1 ]
