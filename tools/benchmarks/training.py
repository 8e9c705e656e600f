"""training.py STEPS: trains a small transformer, and prints its median step times as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch


def median_ms(step: Callable[[], object], count: int) -> float:
    """Time `count` steps, and take the steady second half."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[count // 2 :])


def main(steps: int) -> None:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    batch = torch.randn(16, 128, 256, device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    # A capture needs the work warmed up off the default stream.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        eager = median_ms(step, steps)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    print(json.dumps({"eager_ms": eager, "graph_ms": median_ms(graph.replay, steps)}))


main(int(sys.argv[1]))
