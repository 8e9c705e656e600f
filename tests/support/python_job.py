"""A hazard over the fake driver, launched from Python through a package as frameworks do."""

import ctypes
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
package = {"cuda": cuda, "ctypes": ctypes}
SOURCE = """
def launch(function, stream, *arguments):
    values = [ctypes.c_uint64(argument) for argument in arguments]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, pointers, None)
"""
exec(compile(SOURCE, "/venv/site-packages/framework.py", "exec"), package)
launch = package["launch"]


def made(call, *arguments):
    handle = ctypes.c_void_p()
    call(ctypes.byref(handle), *arguments)
    return handle


def release(kernel, address):
    launch(kernel, made(cuda.cuStreamCreate, 1), address, 1)  # the writer


cuda.cuInit(0)
with open(sys.argv[1], "rb") as cubin:
    module = made(cuda.cuModuleLoadData, cubin.read())
waiter = made(cuda.cuModuleGetFunction, module, b"waits_volatile")
writer = made(cuda.cuModuleGetFunction, module, b"runs_signal")
memory = made(cuda.cuMemAlloc_v2, ctypes.c_size_t(1024)).value
launch(waiter, made(cuda.cuStreamCreate, 1), memory + 512, memory)  # the waiter
thread = threading.Thread(target=release, args=(writer, memory + 8))
thread.start()
thread.join()
cuda.cuCtxSynchronize()
