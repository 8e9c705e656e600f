#!/usr/bin/env python3
"""Run real frameworks under replaycheck on a GPU, and compare each verdict with the right one."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workload:
    command: str
    # The hazard that the kernel await_flag must be named in; None for a safe program.
    rule: str | None = None

    @property
    def name(self) -> str:
        return self.command.replace(".py", "").replace(" ", "_")


WORKLOADS = [
    *(Workload(f"torch_jobs.py {job}") for job in ("compiled", "eager", "prefetch", "data_loader")),
    Workload("jax_jit.py"),
    Workload("triton_autotune.py"),
    Workload("numba_kernels.py"),
    *(
        Workload(f"cupy_libraries.py {job}")
        for job in ("elementwise", "cublas", "cusparse", "cusolver", "cufft", "cub")
    ),
    *(
        Workload(f"waiting.py {language} {case}", f"waits-for-{releaser}")
        for language in ("triton", "cupy")
        for case, releaser in {
            "stream": "later-work",
            "host": "launcher",
            "graph": "later-work",
            "late": "later-work",
        }.items()
    ),
]


def fault_of(workload: Workload, verdict_path: Path) -> str | None:
    if not verdict_path.exists():
        return "no verdict"
    verdict = json.loads(verdict_path.read_text())
    hazards = [
        finding
        for finding in verdict["findings"]
        if finding["confidence"] != "possible" and finding["outcomes"]["kernel"] != "ok"
    ]
    rules = sorted({finding["rule"] for finding in hazards})
    wanted = ("unsafe", [workload.rule]) if workload.rule else ("safe", [])
    if (verdict["verdict"], rules) != wanted:
        return f"{verdict['verdict']} {' '.join(rules)}"
    if any("await_flag" not in finding["parties"][0]["kernel"] for finding in hazards):
        return "the wrong kernel is named"
    files = {f["parties"][0].get("location", {}).get("file") for f in hazards}
    if not files <= {str(HERE / "waiting.py")}:
        return "the line of Python is missing"
    return None


def check(workload: Workload, replaycheck: Path, folder: Path) -> bool:
    output = folder / f"{workload.name}.json"
    launcher = ["timeout", "-k", "5", "120", str(replaycheck), "--output", str(output), "--"]
    start = time.monotonic()
    with (folder / f"{workload.name}.log").open("w") as log:
        status = subprocess.call(
            [*launcher, sys.executable, *workload.command.split()], cwd=HERE, stdout=log, stderr=log
        )
    fault = f"exit status {status}" if status else fault_of(workload, output)
    print(f"{workload.name:32}{time.monotonic() - start:6.1f} s  {fault or 'right'}", flush=True)
    return fault is None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--keep", type=Path, help="a folder for the logs, verdicts and journals")
    parser.add_argument("--jobs", type=int, default=1, help="how many share the GPU at a time")
    parser.add_argument("names", nargs="*", help="parts of the names to run; default: all")
    args = parser.parse_args()
    chosen = [w for w in WORKLOADS if not args.names or any(n in w.name for n in args.names)]
    replaycheck = args.build.resolve() / "bin/replaycheck"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        results = list(pool.map(lambda workload: check(workload, replaycheck, folder), chosen))
    print(f"{sum(results)} of {len(results)} workloads are right")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
