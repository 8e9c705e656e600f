"""Real collectives between two ranks that share one GPU. Start a case with torchrun."""

import datetime
import os
import signal
import sys
from collections.abc import Callable

# NCCL takes ranks with different host ids for different machines, and lets them share a GPU.
os.environ["NCCL_HOSTID"] = f"host{os.environ['RANK']}"
os.environ["NCCL_SOCKET_IFNAME"] = "lo"
os.environ["TORCH_SYMM_MEM_ALLOW_OVERLAPPING_DEVICES"] = "1"
os.environ["TORCH_SYMM_MEM_DISABLE_MULTICAST"] = "1"

import torch
import torch.distributed as dist
import torch.distributed._symmetric_memory as symmetric_memory

SIZE = 4096


def ddp(rank: int) -> bool:
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 1, bias=False).cuda())
    for _ in range(3):
        model.zero_grad()
        model(torch.full((1, 64), rank + 1.0, device="cuda")).sum().backward()
    return bool((model.module.weight.grad == 1.5).all())


def all_reduce(rank: int, size: int = SIZE) -> bool:
    for step in range(4):
        data = torch.full((size,), rank + step + 1.0, device="cuda")
        dist.all_reduce(data)
    return bool((data == 9).all())


def large_all_reduce(rank: int) -> bool:
    """Its 32 MB pass through NCCL's buffers several times."""
    return all_reduce(rank, size=8 << 20)


def all_gather(rank: int) -> bool:
    gathered = torch.empty(2 * SIZE, device="cuda")
    dist.all_gather_into_tensor(gathered, torch.full((SIZE,), rank + 1.0, device="cuda"))
    return bool(gathered.sum() == 3 * SIZE)


def send_receive(rank: int) -> bool:
    data = torch.full((SIZE,), rank + 1.0, device="cuda")
    if rank == 0:
        dist.send(data, 1)
    else:
        dist.recv(data, 0)
    return bool((data == 1).all())


def graph(_rank: int) -> bool:
    """The only collective that runs is the one in the graph."""
    data = torch.ones(SIZE, device="cuda")
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        dist.all_reduce(data)
    for _ in range(3):
        captured.replay()
    return bool((data == 8).all())


def symmetric(rank: int) -> bool:
    data = symmetric_memory.empty(SIZE, dtype=torch.bfloat16, device="cuda:0")
    peers = symmetric_memory.rendezvous(data, dist.group.WORLD)
    data.fill_(rank + 1)
    peers.barrier(timeout_ms=10_000)
    total = torch.ops.symm_mem.one_shot_all_reduce(data, "sum", dist.group.WORLD.group_name)
    return bool((total == 3).all())


CASES: dict[str, Callable[[int], bool]] = {
    case.__name__: case
    for case in (ddp, all_reduce, large_all_reduce, all_gather, send_receive, graph, symmetric)
}


def main() -> int:
    # The libraries' kernels have no limit of their own.
    signal.alarm(90)
    case = sys.argv[1]
    torch.cuda.set_device(0)
    patience = datetime.timedelta(seconds=60)
    if case == "symmetric":
        dist.init_process_group("gloo", timeout=patience)
    else:
        dist.init_process_group("nccl", timeout=patience, device_id=torch.device("cuda:0"))
    right = CASES[case](dist.get_rank())
    torch.cuda.synchronize()
    dist.destroy_process_group()
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
