"""Runs the build for Windows under Wine, over its fake driver and CUPTI."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, environment, load

WINDOWS = Path(os.environ.get("REPLAYCHECK_WINDOWS_BUILD", BUILD / "windows"))
PREFIX = WINDOWS / "wine"
COMMAND = WINDOWS / "bin/replaycheck.exe"
LIBRARY = WINDOWS / "bin/replaycheck.dll"
FAKES = WINDOWS / "tests/fakes"
FAKE_PROGRAM = FAKES / "fake_program.exe"
ECHO = FAKES / "fake_echo.exe"
CUPTI = FAKES / "extras/CUPTI/lib64/cupti64_2025.3.1.dll"


def named(word):
    """A path as Windows names it, and anything else as text."""
    return "Z:" + str(word.absolute()).replace("/", "\\") if isinstance(word, Path) else str(word)


def variables(**more):
    """The GPU is under WDDM, and batches its work. None takes a variable away."""
    own = {"CUDA_PATH": FAKES, "FAKE_BATCHES": 1, "CUDA_HOME": None, "CONDA_PREFIX": None} | more
    # Wine is quiet, but for why it could not lay out a program's memory.
    wine = {"WINEPREFIX": PREFIX, "WINEDEBUG": "-all,err+virtual", "LC_ALL": "C.UTF-8"}
    found = environment(**wine) | {name: named(value) for name, value in own.items()}
    return {name: value for name, value in found.items() if own.get(name, "") is not None}


def start(*command, **more):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = ["wine", *map(named, command)]
    return subprocess.Popen(words, env=variables(**more), text=True, errors="replace", **pipes)


def run(*command, stdin="", **more):
    with start(*command, **more) as process:
        try:
            out, err = process.communicate(stdin, timeout=120)
        finally:
            process.kill()
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def check(scenario, *options, stdin="", **more):
    """Run a scenario of the fake program, which must be unharmed, and return its verdict."""
    command = [COMMAND, "-o", "v.json", *options, "--", FAKE_PROGRAM, scenario, 0]
    result = run(*command, stdin=stdin, **more)
    assert (result.returncode, result.stdout) == (0, "right\n"), result.stderr
    return load()
