"""Trains a small transformer as its input says, "eager N" or "graph N", and prints ms a step.

The line "idle 1" leaves CUDA alone, so its answer shows that the imports are done.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import cache

import torch

# The optimiser would import it after CUDA has started, which takes seconds.
import torch._dynamo


def median_ms(step: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


@cache
def eager_step() -> Callable[[], object]:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    on_host = torch.randn(16, 128, 256).pin_memory()
    batch = on_host.cuda()
    # A capture needs the work warmed up off the default stream.
    torch.cuda.synchronize()
    torch.cuda.set_stream(torch.cuda.Stream())

    def step() -> None:
        batch.copy_(on_host, non_blocking=True)
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


@cache
def graph_step() -> Callable[[], object]:
    graph = torch.cuda.CUDAGraph()
    step = eager_step()
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], object] = graph.replay
    return replay


def main() -> None:
    steps = {"eager": eager_step, "graph": graph_step}
    for line in sys.stdin:
        kind, count = line.split()
        print(0 if kind == "idle" else median_ms(steps[kind](), int(count)), flush=True)


main()
