#!/usr/bin/env python3
"""Time the analysis of each shape of program at its usual size and at ten times that. No GPU."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

LARGER_BY = 10
MOST_GROWTH = 12
ROUNDS = 9


class Shape(NamedTuple):
    usual_count: int
    # What `replaycheck report` must end with, so that no shape is quick by giving up.
    status: int = 0
    options: tuple[str, ...] = ()


SHAPES = {
    "stream_per_task": Shape(5000),
    "fork_join": Shape(2000),
    "blocking_streams": Shape(2000),
    "pool": Shape(512),
    "pool_exchange": Shape(512),
    "pool_with_scratch": Shape(512),
    "tasks_in_turn": Shape(5000),
    "tasks_with_flag": Shape(5000),
    "lagging_syncs": Shape(5000),
    "tasks_with_scratch": Shape(5000),
    "threads": Shape(20_000),
    "finished_tasks": Shape(20_000),
    "events": Shape(10_000),
    "kernels": Shape(1000),
    "open_waits": Shape(1000, status=3),
    "graph_nodes": Shape(2000),
    "graph_updates": Shape(100),
    "nvtx_depth": Shape(3000, options=("--ncu", "--nvtx --nvtx-include regex:step.*/")),
    "findings": Shape(300, status=1),
}


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float


class Round(NamedTuple):
    small: Cost
    large: Cost

    def growth(self) -> float:
        return self.large.cpu_seconds / self.small.cpu_seconds


def analyse(build: Path, shape: Shape, journal: Path) -> Cost:
    command = [str(build / "bin/replaycheck"), "report", "--format", "json", *shape.options]
    with subprocess.Popen([*command, str(journal)], stdout=subprocess.DEVNULL) as report:
        _, status, usage = os.wait4(report.pid, 0)
        report.returncode = os.waitstatus_to_exitcode(status)
    if report.returncode != shape.status:
        sys.exit(f"{journal.stem}: the report ended with {report.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def run_round(build: Path, shape: Shape, small: Path, large: Path) -> Round:
    """A shared machine's speed keeps changing, so both sizes get the same time, side by side."""
    before = [analyse(build, shape, small) for _ in range(LARGER_BY // 2)]
    large_cost = analyse(build, shape, large)
    runs = before + [analyse(build, shape, small) for _ in range(LARGER_BY // 2)]
    return Round(Cost(fmean(run.cpu_seconds for run in runs), runs[0].megabytes), large_cost)


def measure(build: Path, name: str) -> list[Round]:
    """Return the rounds, from the least growth to the most."""
    shape = SHAPES[name]
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, f"{name}-small.rcj"), Path(folder, f"{name}-large.rcj")
        for journal, factor in ((small, 1), (large, LARGER_BY)):
            count = str(factor * shape.usual_count)
            subprocess.run([build / "benchmarks/generate_shape", journal, name, count], check=True)
        rounds = [run_round(build, shape, small, large) for _ in range(ROUNDS)]
    return sorted(rounds, key=Round.growth)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("shapes", nargs="*", help="default: all")
    args = parser.parse_args()
    of_time = f"{'seconds':>9}{'at 10x':>8}{'ratio':>7}"
    print(f"{'shape':20}{'count':>7}{of_time}{'MB':>6}{'at 10x':>8}  ratio in all rounds")
    worst = 0.0
    for name in args.shapes or SHAPES:
        rounds = measure(args.build, name)
        middle = rounds[ROUNDS // 2]
        small, large = middle
        ratio = middle.growth()
        spread = f"{rounds[0].growth():.1f} to {rounds[-1].growth():.1f}"
        worst = max(worst, ratio)
        times = f"{small.cpu_seconds:9.3f}{large.cpu_seconds:8.3f}{ratio:7.1f}"
        memory = f"{small.megabytes:6.0f}{large.megabytes:8.0f}"
        print(f"{name:20}{SHAPES[name].usual_count:7}{times}{memory}  {spread}", flush=True)
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
