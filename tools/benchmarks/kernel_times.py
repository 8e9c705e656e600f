#!/usr/bin/env python3
"""Compare the total GPU times of a PyTorch script's ten hottest kernels with torch.profiler's."""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

HOTTEST = 10
MOST_ERROR = 0.15


@dataclass
class Total:
    launches: int = 0
    nanoseconds: int = 0


# By the kernel's name without its spaces, which the two demanglers place differently.
Totals = defaultdict[str, Total]


def add(totals: Totals, name: str, launches: int, nanoseconds: int) -> None:
    total = totals[name.replace(" ", "")]
    total.launches += launches
    total.nanoseconds += nanoseconds


def under_profiler(script: Path) -> Totals:
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        runpy.run_path(str(script), run_name="__main__")
        torch.cuda.synchronize()
    totals = Totals(Total)
    for event in profile.profiler.kineto_results.events():
        on_gpu = event.device_type() == torch.autograd.DeviceType.CUDA
        if on_gpu and not event.name().startswith(("Memcpy", "Memset")):
            add(totals, event.name(), 1, event.duration_ns())
    return totals


def under_replaycheck(command: Path, script: Path) -> Totals:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call([command, "-q", "-o", f"{folder}/", "--", sys.executable, script])
        listed = subprocess.check_output([command, "kernels", "--format=json", folder])
    totals = Totals(Total)
    for kernel in json.loads(listed)["kernels"]:
        add(totals, kernel["name"], kernel["launches"], kernel["gpu_time_ns"])
    return totals


def hottest(totals: Totals) -> list[str]:
    return sorted(totals, key=lambda name: -totals[name].nanoseconds)[:HOTTEST]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", type=Path)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    args = parser.parse_args()
    # With a cold cache, torch.compile would also launch the kernels that it tunes.
    subprocess.check_call([sys.executable, args.script])
    ours = under_replaycheck(args.build / "bin/replaycheck", args.script)
    theirs = under_profiler(args.script)
    print("replaycheck's ms and launches, torch.profiler's, and the difference")
    errors = []
    for name in dict.fromkeys(hottest(theirs) + hottest(ours)):
        errors.append(ours[name].nanoseconds / max(theirs[name].nanoseconds, 1) - 1)
        for total in (ours[name], theirs[name]):
            print(f"{total.nanoseconds / 1e6:9.3f} {total.launches:6}", end="")
        print(f" {errors[-1]:+7.1%}  {name[:70]}")
    return 0 if max(map(abs, errors)) <= MOST_ERROR else 1


if __name__ == "__main__":
    sys.exit(main())
