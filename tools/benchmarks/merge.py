#!/usr/bin/env python3
"""Time the merge of a large generated job against merging a sixteenth of it. It needs no GPU."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

LAUNCHES = 100_000
KERNELS = 200


def measure(build: Path, ranks: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        sizes = map(str, (ranks, LAUNCHES, KERNELS))
        subprocess.run([build / "benchmarks/generate_job", folder, *sizes], check=True)
        start = time.perf_counter()
        command = [str(build / "bin/replaycheck"), "report", "--format", "json", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as report:
            assert report.stdout
            launches = json.load(report.stdout)["coverage"]["launches"]
            _, report.returncode, usage = os.wait4(report.pid, 0)
        seconds = time.perf_counter() - start
    assert (report.returncode, launches) == (0, ranks * LAUNCHES)
    print(f"{ranks} ranks: {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    build = parser.parse_args().build
    small = measure(build, 64)
    print(f"16 times the ranks take {measure(build, 1024) / small:.1f} times as long")


if __name__ == "__main__":
    main()
