#!/usr/bin/env python3
"""Run each benchmark with no tool, a bare CUPTI tracer and replaycheck in turn, on a GPU."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOOLS = {
    "none": None,
    "bare": "benchmarks/libbare_tracer.so",
    "replaycheck": "lib/libreplaycheck.so",
}
Figures = dict[str, float]


class Bench:
    def __init__(self, build: Path, folder: Path, repeats: int) -> None:
        self.build = build
        self.folder = folder
        self.repeats = repeats
        self.launcher = str(build / "benchmarks/launches")
        self.trainer = [sys.executable, str(HERE / "training.py")]

    def once(self, tool: str, command: list[str]) -> Figures:
        """Return what the program prints, with its wall time, exit time and peak memory."""
        verdict = self.folder / "run.json"
        env = dict(os.environ, REPLAYCHECK_OUTPUT=str(verdict), REPLAYCHECK_QUIET="1")
        if library := TOOLS[tool]:
            env["CUDA_INJECTION64_PATH"] = str(self.build / library)
        start = time.time()
        with (self.folder / "output").open("w+") as output:
            process = subprocess.Popen(["timeout", "300", *command], env=env, stdout=output)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            end = time.time()
            output.seek(0)
            if process.returncode != 0:
                sys.exit(f"{' '.join(command)} failed with {tool}")
            figures: Figures = json.load(output)
        if tool == "replaycheck" and json.loads(verdict.read_text())["verdict"] != "safe":
            sys.exit(f"{' '.join(command)} is not called safe:\n{verdict.read_text()[:3000]}")
        exit_s = end - figures.get("last_line", end)
        return figures | {"wall_s": end - start, "exit_s": exit_s, "mb": usage.ru_maxrss / 1024}

    def compare(self, title: str, command: list[str], keys: list[str]) -> None:
        runs: dict[str, list[Figures]] = {tool: [] for tool in TOOLS}
        for _ in range(self.repeats):
            for tool in TOOLS:
                runs[tool].append(self.once(tool, command))
        for key in keys:
            none, bare, ours = (statistics.median(run[key] for run in runs[t]) for t in TOOLS)
            spread = " ".join(f"{run[key]:.3g}" for tool in TOOLS for run in runs[tool])
            print(
                f"{title}, {key}: none {none:.3f}, bare {bare:.3f}, replaycheck {ours:.3f}; "
                f"{ours / bare:.3f} of bare, {ours / none:.3f} of none  [{spread}]"
            )

    def analysis(self) -> None:
        """Analyse the journal of the last run again."""
        report = [str(self.build / "bin/replaycheck"), "report", "--format", "json", "run.rcj"]
        start = time.perf_counter()
        events = json.loads(subprocess.check_output(report, cwd=self.folder))["coverage"]["events"]
        rate = events / (time.perf_counter() - start) / 1e6
        print(f"  analysis: {events} events, {rate:.2f} million a second")

    def launches(self) -> None:
        for threads in ("1", "8"):
            self.compare(f"{threads} threads", [self.launcher, threads, "200000"], ["launch_us"])
        self.analysis()

    def training(self) -> None:
        self.compare("training", [*self.trainer, "160"], ["eager_ms", "graph_ms"])
        self.analysis()

    def start(self) -> None:
        self.compare("small job", [*self.trainer, "4"], ["wall_s", "mb"])

    def scale(self) -> None:
        for tool, count in [("bare", 10**6), ("replaycheck", 10**6), ("replaycheck", 10**7)]:
            run = self.once(tool, [self.launcher, "1", str(count)])
            figures = ", ".join(f"{key} {run[key]:.2f}" for key in ("work_s", "exit_s", "mb"))
            print(f"{count} launches, {tool}: {figures}")
        self.analysis()


def main() -> None:
    names = ["launches", "training", "start", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", action="append", choices=names)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.build.resolve(), Path(folder), args.repeats)
        for name in args.only or names:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
