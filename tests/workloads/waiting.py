"""A Triton or CuPy kernel that waits on a flag, inside an otherwise ordinary PyTorch job.

Usage: waiting.py triton|cupy stream|host|graph|late. Each wait gives up after a few seconds.
"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def await_flag(flag, seen):
    deadline = tl.extra.cuda.globaltimer() + 3_000_000_000
    value = tl.load(flag, volatile=True)
    while (value == 0) & (tl.extra.cuda.globaltimer() < deadline):
        value = tl.load(flag, volatile=True)
    tl.store(seen, value)


def wait_in_triton(flag, seen):
    await_flag[(1,)](flag, seen, num_warps=1)


def cupy_waiter():
    import cupy

    kernel = cupy.RawKernel(
        """extern "C" __global__ void await_flag(volatile int* flag, int* seen) {
          const long long start = clock64();
          while (*flag == 0 && clock64() - start < 5000000000LL) {}
          *seen = *flag;
        }""",
        "await_flag",
    )

    def wait_in_cupy(flag, seen):
        with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
            kernel((1,), (1,), (flag.data_ptr(), seen.data_ptr()))

    return wait_in_cupy


def main(language, case):
    wait = wait_in_triton if language == "triton" else cupy_waiter()
    model = torch.nn.Linear(256, 256).cuda()
    model(torch.randn(32, 256, device="cuda")).sum().backward()
    seen = torch.zeros(1, dtype=torch.int32, device="cuda")
    flag = torch.ones(1, dtype=torch.int32)
    flag = flag.pin_memory() if case == "host" else flag.cuda()
    side = torch.cuda.Stream()

    # Loading a kernel waits for those that run, so all are loaded by a harmless use first.
    for _ in range(10_000 if case == "late" else 1):
        wait(flag, seen)
    torch.cuda.synchronize()
    flag.fill_(0)
    seen.fill_(0)
    torch.cuda.synchronize()

    def wait_then_set():
        side.wait_stream(torch.cuda.current_stream())
        wait(flag, seen)
        with torch.cuda.stream(side):
            flag.fill_(1)
        torch.cuda.current_stream().wait_stream(side)

    if case == "graph":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            wait_then_set()
        graph.replay()
    else:
        wait_then_set()
    assert seen.item() == 1, "the wait gave up"


if __name__ == "__main__":
    main(*sys.argv[1:])
