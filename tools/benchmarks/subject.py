"""A benchmark's program under one tool. It does a round of work for each line that it is sent."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

BARE_TRACER = "benchmarks/libbare_tracer.so"
LIBRARY = "lib/libreplaycheck.so"
# For the threads of the driver, of CUPTI and of the library.
SPARE_CORES = 3


class Tool(NamedTuple):
    library: str | None = None
    # The kinds of activity record that the bare tracer asks for.
    records: str = ""
    # Those that it switches off again after the first launches.
    stops: str = ""
    # Whether it also has callbacks for copies, events and syncs.
    all_calls: bool = False
    # Whether it notes the time and the parameters of each call.
    notes: bool = False
    # Whether the library is preloaded, and watches the driver's calls without CUPTI.
    hooks_driver: bool = False


SAME_CALLS = Tool(BARE_TRACER, "kernel copy memset", stops="kernel copy memset", all_calls=True)
TOOLS = {
    "none": Tool(),
    # Its ratio to "none" shows how small a difference the run can tell.
    "none again": Tool(),
    # The least that any CUPTI tool costs.
    "callbacks": Tool(BARE_TRACER),
    # The least that a tool costs which follows the same calls, and has timed some launches.
    "same calls": SAME_CALLS,
    # The least that such a tool costs if it keeps any journal.
    "bare journal": SAME_CALLS._replace(notes=True),
    # What it costs to leave on even a kind of record that never comes.
    "peer records": Tool(BARE_TRACER, "peer"),
    "kernel records": Tool(BARE_TRACER, "kernel"),
    "copy records": Tool(BARE_TRACER, "copy"),
    "memset records": Tool(BARE_TRACER, "memset"),
    "all records": Tool(BARE_TRACER, "kernel copy memset"),
    "--source driver": Tool(LIBRARY, hooks_driver=True),
    "replaycheck": Tool(LIBRARY),
}


class Exit(NamedTuple):
    seconds: float
    peak_megabytes: float


def launches_work(task: Path) -> bool:
    """The main thread does, with any that it starts later, and so does PyTorch's backward pass."""
    is_main = task.name == task.parents[1].name
    return is_main or (task / "comm").read_text().startswith("pt_autograd")


class Subject:
    def __init__(self, build: Path, tool: str, command: list[str]) -> None:
        self.tool = tool
        self.folder = tempfile.TemporaryDirectory()
        self.verdict = Path(self.folder.name) / "run.json"
        env = os.environ | {
            "REPLAYCHECK_OUTPUT": str(self.verdict),
            "REPLAYCHECK_QUIET": "1",
            "BARE_TRACER_RECORDS": TOOLS[tool].records,
            "BARE_TRACER_STOPS": TOOLS[tool].stops,
            "PYTHONHASHSEED": "0",
            # Otherwise each subject starts a worker for each core, and they disturb the turns.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        if TOOLS[tool].all_calls:
            env["BARE_TRACER_ALL_CALLS"] = "1"
        if TOOLS[tool].notes:
            env["BARE_TRACER_NOTES"] = "1"
        if library := TOOLS[tool].library:
            if TOOLS[tool].hooks_driver:
                env |= {"LD_PRELOAD": str(build / library), "REPLAYCHECK_SOURCE": "driver"}
            else:
                env["CUDA_INJECTION64_PATH"] = str(build / library)
        self.process = subprocess.Popen(
            ["timeout", "600", *command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def pin(self, cores: int) -> None:
        """Give the threads that launch this many cores, and all others some spare ones.

        All subjects get the same cores, as after their warm-up only one works at a time.
        """
        cpus = sorted(os.sched_getaffinity(0))
        own, spare = cpus[-cores:], cpus[-cores - SPARE_CORES : -cores] or cpus
        for task in Path("/proc").glob("[0-9]*/task/*"):
            with suppress(ProcessLookupError, FileNotFoundError):
                # `timeout` leads a process group of its own.
                if os.getpgid(int(task.name)) == self.process.pid:
                    os.sched_setaffinity(int(task.name), own if launches_work(task) else spare)

    def send(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)

    def receive(self) -> float:
        assert self.process.stdout
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"the program ended early with the tool '{self.tool}'")
        return float(answer)

    def ask(self, line: str) -> float:
        self.send(line)
        return self.receive()

    def finish(self) -> Exit:
        assert self.process.stdin
        start = time.perf_counter()
        self.process.stdin.close()
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        seconds = time.perf_counter() - start
        if self.process.returncode != 0:
            sys.exit(f"the program failed with the tool '{self.tool}'")
        # A library that has stopped recording would be quick for nothing.
        if self.tool == "replaycheck" and json.loads(self.verdict.read_text())["verdict"] != "safe":
            sys.exit(f"the program is not called safe:\n{self.verdict.read_text()[:3000]}")
        return Exit(seconds, usage.ru_maxrss / 1024)
