"""A server that never exits: two workers, each with a long start-up and a CUDA graph.

It prints "ready", and then answers each line of input. "hazard" makes a worker run a kernel that
waits for another stream.
"""

import sys

import torch


def work(connection):
    from waiting import await_flag

    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU()).cuda()
    batch = torch.ones(8, 256, device="cuda")
    flag, seen = torch.ones(2, 64, dtype=torch.int32, device="cuda")
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(15_000):
            expected = model(batch)
        await_flag[(1,)](flag, seen, num_warps=1)
        with torch.cuda.graph(graph):
            answer = model(batch)
    flag.fill_(0)
    torch.cuda.synchronize()
    connection.send(True)
    while request := connection.recv():
        with torch.cuda.nvtx.range("request"):
            graph.replay()
            if request == "hazard":
                await_flag[(1,)](flag, seen, num_warps=1)
                with torch.cuda.stream(side):
                    flag.fill_(1)
            right = torch.allclose(answer, expected) and seen[0].item() == 1
        connection.send(right)


def main():
    context = torch.multiprocessing.get_context("fork")
    pipes = [context.Pipe() for _ in range(2)]
    for _, theirs in pipes:
        context.Process(target=work, args=(theirs,), daemon=True).start()
    assert all(ours.recv() for ours, _ in pipes)
    print("ready", flush=True)
    for number, line in enumerate(sys.stdin):
        ours, _ = pipes[number % len(pipes)]
        ours.send(line.strip())
        print("right" if ours.recv() else "wrong", flush=True)


main()
