"""A Numba histogram on two streams."""

import numpy as np

# numba-cuda still imports this alias, which NumPy has dropped.
np.row_stack = np.vstack

from numba import cuda  # noqa: E402


@cuda.jit
def histogram(values, bins):
    index = cuda.grid(1)
    if index < values.size:
        cuda.atomic.add(bins, values[index], 1)


host_values = np.arange(1 << 16, dtype=np.int32) % 16
for stream in (cuda.stream(), cuda.stream()):
    counts = cuda.to_device(np.zeros(16, np.int32), stream)
    histogram[256, 256, stream](cuda.to_device(host_values, stream), counts)
    result = counts.copy_to_host(stream=stream)
    stream.synchronize()
    assert (result == 1 << 12).all()
