"""CUDA's libraries through CuPy, in calls whose kernels have wait loops of their own."""

import sys

import cupy as cp
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg


def elementwise():
    values = cp.arange(1 << 16, dtype=cp.float64)
    assert float((values * 2 + 1).max()) == (1 << 17) - 1


def cublas():
    # A small result and a long inner dimension make cuBLAS split K.
    for dtype in (cp.float16, cp.float32, cp.float64):
        product = cp.ones((64, 1 << 15), dtype) @ cp.ones((1 << 15, 64), dtype)
        assert float(product[3, 5]) == 1 << 15


def cusparse():
    size = 4096
    lower = cupyx.scipy.sparse.diags([cp.ones(size), -cp.ones(size - 1)], [0, -1], format="csr")
    solution = cupyx.scipy.sparse.linalg.spsolve_triangular(lower, cp.ones(size))
    assert float(solution[-1]) == size
    assert float(((lower @ lower) @ solution)[0]) == 1


def cusolver():
    matrix = cp.eye(512) * 512 + 1
    right = cp.ones(512)
    assert cp.allclose(matrix @ cp.linalg.solve(matrix, right), right)
    factor = cp.linalg.cholesky(matrix)
    assert cp.allclose(factor @ factor.T, matrix)
    assert cp.allclose(cp.matmul(*cp.linalg.qr(matrix)), matrix)
    assert cp.allclose(cp.linalg.eigvalsh(matrix)[-1], 1024)


def cufft():
    signal = cp.arange(1 << 18, dtype=cp.float64).reshape(512, 512)
    assert cp.allclose(cp.fft.ifft2(cp.fft.fft2(signal)).real, signal, atol=1e-5)


def cub():
    values = cp.arange(1 << 22)[::-1].copy()
    assert int(cp.cumsum(cp.sort(values))[-1]) == int(values.sum()) == (1 << 21) * ((1 << 22) - 1)


{job.__name__: job for job in (elementwise, cublas, cusparse, cusolver, cufft, cub)}[sys.argv[1]]()
