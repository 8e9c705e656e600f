#!/usr/bin/env python3
"""Run each benchmark with no tool, a bare CUPTI tracer and replaycheck in turn, on a GPU."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
TRAINING = [sys.executable, str(HERE / "training.py")]
# "callbacks" is the bare tracer without its records: the least that any CUPTI tool costs.
TOOLS = {
    "none": None,
    "callbacks": "benchmarks/libbare_tracer.so",
    "bare": "benchmarks/libbare_tracer.so",
    "replaycheck": "lib/libreplaycheck.so",
}


class Subject:
    """A program under one tool. It does a round of work for each line that it is sent."""

    def __init__(self, build: Path, tool: str, command: list[str]) -> None:
        self.build = build
        self.tool = tool
        self.folder = tempfile.TemporaryDirectory()
        self.verdict = Path(self.folder.name) / "run.json"
        env = dict(os.environ, REPLAYCHECK_OUTPUT=str(self.verdict), REPLAYCHECK_QUIET="1")
        if library := TOOLS[tool]:
            env["CUDA_INJECTION64_PATH"] = str(build / library)
        if tool == "callbacks":
            env["BARE_TRACER_NO_RECORDS"] = "1"
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            ["timeout", "600", *command], env=env, stdin=pipe, stdout=pipe, text=True
        )

    def send(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def receive(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline())

    def ask(self, line: str) -> float:
        self.send(line)
        return self.receive()

    def finish(self) -> tuple[float, float]:
        """Return the seconds that its exit took, and its peak memory in MB."""
        assert self.process.stdin
        start = time.perf_counter()
        self.process.stdin.close()
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        exit_s = time.perf_counter() - start
        if self.process.returncode != 0:
            sys.exit(f"the program failed with {self.tool}")
        if self.tool == "replaycheck" and json.loads(self.verdict.read_text())["verdict"] != "safe":
            sys.exit(f"the program is not called safe:\n{self.verdict.read_text()[:3000]}")
        return exit_s, usage.ru_maxrss / 1024

    def analyse_again(self) -> None:
        report = [f"{self.build}/bin/replaycheck", "report", "--format=json", str(self.verdict)]
        start = time.perf_counter()
        events = json.loads(subprocess.check_output(report))["coverage"]["events"]
        seconds = time.perf_counter() - start
        print(f"  analysis: {events} events in {seconds:.3f} s, {events / seconds / 1e6:.2f} M/s")


def show(title: str, samples: dict[str, list[float]]) -> None:
    medians = {tool: median(values) for tool, values in samples.items()}
    figures = ", ".join(f"{tool} {value:.3f}" for tool, value in medians.items())
    ratios = ", ".join(
        f"{medians['replaycheck'] / medians[t]:.3f} of {t}" for t in ("bare", "none")
    )
    print(f"{title}: {figures}; {ratios}")


def in_turn(subjects: list[Subject], title: str, warm_up: str, line: str, rounds: int) -> None:
    """Short rounds in turn share the machine's drift. Several copies even out their placement."""
    for subject in subjects:
        subject.send(warm_up)
    for subject in subjects:
        subject.receive()
    times = [[subject.ask(line) for subject in subjects] for _ in range(rounds)]
    samples: dict[str, list[float]] = {tool: [] for tool in TOOLS}
    for subject, own in zip(subjects, zip(*times, strict=True), strict=True):
        samples[subject.tool].append(median(own))
    show(title, samples)
    print("  ranges:", *(f"{t} {min(v):.3f}-{max(v):.3f}" for t, v in samples.items()))


def finish_all(subjects: list[Subject]) -> None:
    with ThreadPoolExecutor(len(subjects)) as pool:
        list(pool.map(Subject.finish, subjects))


def launches(build: Path, copies: int) -> None:
    for threads in ("1", "8"):
        command = [str(build / "benchmarks/launches"), threads]
        subjects = [Subject(build, tool, command) for tool in [*TOOLS] * copies]
        in_turn(subjects, f"{threads} threads, us a launch", "24000", "8000", 8)
        finish_all(subjects)


def training(build: Path, copies: int) -> None:
    subjects = [Subject(build, tool, TRAINING) for tool in [*TOOLS] * copies]
    in_turn(subjects, "eager step, ms", "eager 60", "eager 8", 8)
    in_turn(subjects, "graph step, ms", "graph 10", "graph 20", 6)
    finish_all(subjects)
    subjects[-1].analyse_again()


def start(build: Path, copies: int) -> None:
    seconds: dict[str, list[float]] = {"none": [], "bare": [], "replaycheck": []}
    for tool in [*seconds] * copies:
        begin = time.perf_counter()
        subject = Subject(build, tool, TRAINING)
        subject.ask("eager 4")
        subject.finish()
        seconds[tool].append(time.perf_counter() - begin)
    show("small job from start to exit, s", seconds)


def scale(build: Path, _copies: int) -> None:
    for tool, count in [("bare", 10**6), ("replaycheck", 10**6), ("replaycheck", 10**7)]:
        subject = Subject(build, tool, [str(build / "benchmarks/launches"), "8"])
        seconds = subject.ask(str(count)) * count / 1e6
        exit_s, mb = subject.finish()
        print(f"{count} launches, {tool}: {seconds:.2f} s, exit {exit_s:.2f} s, {mb:.0f} MB")
    subject.analyse_again()


def main() -> None:
    benchmarks = {run.__name__: run for run in (launches, training, start, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--copies", type=int, default=3, help="processes for each tool")
    parser.add_argument("--only", action="append", choices=benchmarks)
    args = parser.parse_args()
    for name in args.only or benchmarks:
        benchmarks[name](args.build.resolve(), args.copies)


if __name__ == "__main__":
    main()
