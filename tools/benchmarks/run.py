#!/usr/bin/env python3
"""Measure on a GPU what replaycheck costs, beside no tool and beside tools that do nothing."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ratios import Comparison, compare
from subject import TOOLS, Subject

HERE = Path(__file__).resolve().parent
TRAINING = [sys.executable, str(HERE / "training.py")]
DECODING = [sys.executable, str(HERE / "decoding.py")]
USUAL_TOOLS = [
    "none",
    "none again",
    "same calls",
    "bare journal",
    "--source driver",
    "replaycheck",
]
RUNS_OF_ANALYSIS = 7


class Bench(NamedTuple):
    build: Path
    tools: list[str]
    copies: int
    seconds: float

    @contextmanager
    def subjects(self, command: list[str]) -> Iterator[list[Subject]]:
        started = [Subject(self.build, tool, command) for tool in self.tools * self.copies]
        yield started
        with ThreadPoolExecutor(len(started)) as pool:
            list(pool.map(Subject.finish, started))

    def compare(
        self, subjects: list[Subject], warm_up: str, line: str, *, cores: int = 1, length: float = 1
    ) -> Comparison:
        """Work with long turns needs a greater `length` for as many of them."""
        return compare(subjects, warm_up, line, length * self.seconds, cores)

    def launcher(self, threads: int) -> list[str]:
        return [str(self.build / "benchmarks/launches"), str(threads)]


def show(title: str, comparison: Comparison, targets: dict[str, float]) -> None:
    """`targets` has the most that replaycheck may take, as a ratio to each other tool."""
    print(title)
    for tool in comparison.processes:
        ratio = "" if tool == "none" else f"{comparison.ratio(tool, 'none')} of none"
        print(f"  {tool:16}{comparison.time(tool):10.3f}  {ratio}")
    for baseline, target in targets.items():
        found = comparison.ratio("replaycheck", baseline)
        print(f"  target {target} of {baseline}: {found}, {found.against(target)}", flush=True)
    for floor in ("same calls", "bare journal"):
        print(f"  above the floor: {comparison.ratio('replaycheck', floor)} of {floor}", flush=True)


def show_analysis(build: Path, subject: Subject) -> None:
    report = [str(build / "bin/replaycheck"), "report", "--format=json", str(subject.verdict)]
    rates = []
    for _ in range(RUNS_OF_ANALYSIS):
        start = time.perf_counter()
        output = subprocess.check_output(report)
        seconds = time.perf_counter() - start
        events = json.loads(output)["coverage"]["events"]
        rates.append(events / seconds / 1e6)
    spread = f"{min(rates):.2f} to {max(rates):.2f}"
    print(f"  analysis of {events} events: {median(rates):.2f} M/s ({spread})")


def launches(bench: Bench) -> None:
    if "callbacks" not in bench.tools:
        bench = bench._replace(tools=["callbacks", *bench.tools])
    for threads in (1, 8):
        with bench.subjects(bench.launcher(threads)) as subjects:
            times = bench.compare(subjects, "empty 24000", "empty 8000", cores=threads, length=2)
            show(f"{threads} threads, us a launch", times, {"callbacks": 1.08, "none": 1.25})


def large_graph(bench: Bench) -> None:
    with bench.subjects(bench.launcher(1)) as subjects:
        times = bench.compare(subjects, "graph 3", "graph 2")
        show("graph of 20,000 nodes, us a launch", times, {"none": 1.03})


def events(bench: Bench) -> None:
    with bench.subjects(bench.launcher(1)) as subjects:
        # The copies leave pinned memory, beside which a lone thread is counted at each launch.
        for work, title in [
            ("kernel", "kernel"),
            ("copy", "copy"),
            ("kernel", "kernel beside pinned memory"),
        ]:
            times = bench.compare(subjects, f"timed_{work} 24000", f"timed_{work} 500", length=0.5)
            show(f"a small {title}, as the program's events time it, us", times, {"none": 1.1})


def training(bench: Bench) -> None:
    # The thread of the backward pass takes turns with the main one, so they share a core.
    with bench.subjects(TRAINING) as subjects:
        times = bench.compare(subjects, "eager 60", "eager 3", length=6)
        show("eager step, ms", times, {"none": 1.05})
        times = bench.compare(subjects, "graph 10", "graph 10", length=0.5)
        show("the step as a graph, ms", times, {"none": 1.03})
    show_analysis(bench.build, subjects[-1])


def decoding(bench: Bench) -> None:
    with bench.subjects(DECODING) as subjects:
        times = bench.compare(subjects, "generate 32", "generate 1", length=6)
        show("decoding with CUDA graphs, ms a token", times, {"none": 1.03})


def start(bench: Bench) -> None:
    tools = ("none", "callbacks", "all records", "replaycheck")
    seconds: dict[str, list[float]] = {tool: [] for tool in tools}
    subjects = [Subject(bench.build, tool, TRAINING) for tool in tools * bench.copies]
    # No tool is loaded until CUDA starts, and the imports before that vary by more than it costs.
    for subject in subjects:
        subject.ask("idle 1")
    for subject in subjects:
        begin = time.perf_counter()
        subject.ask("eager 4")
        subject.finish()
        seconds[subject.tool].append(time.perf_counter() - begin)
    print("small job from the start of CUDA to the exit, s")
    for tool, own in seconds.items():
        print(f"  {tool:16}{median(own):10.2f}  ({min(own):.2f} to {max(own):.2f})")


def scale(bench: Bench) -> None:
    for tool, count in [("all records", 10**6), ("replaycheck", 10**6), ("replaycheck", 10**7)]:
        subject = Subject(bench.build, tool, bench.launcher(8))
        seconds = subject.ask(f"empty {count}") * count / 1e6
        end = subject.finish()
        times = f"{seconds:.2f} s, exit {end.seconds:.2f} s"
        print(f"{count} launches, {tool}: {times}, {end.peak_megabytes:.0f} MB")
    show_analysis(bench.build, subject)


def main() -> None:
    every = (launches, large_graph, events, training, decoding, start, scale)
    benchmarks = {benchmark.__name__: benchmark for benchmark in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--copies", type=int, default=5, help="processes for each tool")
    parser.add_argument("--seconds", type=float, default=10, help="for a short comparison")
    parser.add_argument("--records", action="store_true", help="also each kind of CUPTI's records")
    parser.add_argument("--only", action="append", choices=benchmarks)
    args = parser.parse_args()
    if args.copies < 2 or args.seconds <= 0:
        parser.error("a spread needs at least two copies, and some seconds")
    tools = list(TOOLS) if args.records else USUAL_TOOLS
    for name in args.only or benchmarks:
        benchmarks[name](Bench(args.build.resolve(), tools, args.copies, args.seconds))


if __name__ == "__main__":
    main()
