#!/usr/bin/env python3
"""Compare the predicted running time of ncu with the real one, on a GPU."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"


def workloads(build: Path) -> dict[str, list[str]]:
    """Each one's filter and program. None of them was used to set the model's numbers."""
    python = sys.executable
    return {
        "zoo, a 0.2 s kernel": [str(build / "zoo/zoo"), "long_kernel_overlap"],
        "zoo, a graph": [str(build / "zoo/zoo"), "graph_chain"],
        "event pipeline": ["-c", "6", str(build / "examples/event_pipeline")],
        "PyTorch training": ["-s", "100", "-c", "6", python, f"{WORKLOADS}/torch_jobs.py", "eager"],
        "cuSPARSE": ["-c", "6", python, f"{WORKLOADS}/cupy_libraries.py", "cusparse"],
        "cuFFT": ["-c", "6", python, f"{WORKLOADS}/cupy_libraries.py", "cufft"],
    }


def timed(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=300)
    return time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    build = parser.parse_args().build
    command = str(build / "bin/replaycheck")
    met = True
    print("| Workload | Set | Launches | Estimate (s) | Range (s) | ncu (s) |")
    print("|---|---|---|---|---|---|")
    for name, words in workloads(build).items():
        with tempfile.TemporaryDirectory() as folder:
            # The first run fills the caches of files and of compiled kernels.
            for _ in range(2):
                timed([command, "check", "-o", f"{folder}/v.json", "ncu", *words])
            for metrics in ("basic", "full"):
                options = ["--clock-control", "none", "--set", metrics, *words]
                judged = [
                    command,
                    "report",
                    "--format",
                    "json",
                    "--ncu",
                    shlex.join(options),
                    folder,
                ]
                verdict = json.loads(subprocess.check_output(judged))
                (cost,) = verdict["cost"]
                real = timed(["ncu", *options])
                within = (
                    0.5 <= real / cost["seconds"] <= 2
                    if metrics == "basic"
                    else cost["low"] <= real <= cost["high"]
                )
                met = met and within
                cells = [
                    name,
                    metrics,
                    verdict["ncu"]["selected"],
                    cost["seconds"],
                    f"{cost['low']} to {cost['high']}",
                    f"{real:.1f}{'' if within else ', missed'}",
                ]
                print("|", " | ".join(map(str, cells)), "|", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
