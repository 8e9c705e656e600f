"""What the GPU tests share. They use the real driver, and need nothing but pytest."""

import importlib.util
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REPLAYCHECK_BUILD", ROOT / "build"))
COMMAND = BUILD / "bin/replaycheck"
LIBRARY = BUILD / "lib/libreplaycheck.so"
EXAMPLE = BUILD / "examples/flag_between_streams"
WORKLOADS = ROOT / "tests/workloads"
ZOO = BUILD / "zoo/zoo"
KEEP_CLOCKS = ["--clock-control", "none"]


def run(*command, **variables):
    env = os.environ | {"REPLAYCHECK_OUTPUT": "v.json"} | {k: str(v) for k, v in variables.items()}
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=300, check=False
    )


def verdict(path="v.json"):
    return json.loads(Path(path).read_text())


def check(binary, case, *options, **variables):
    """Run a case, which must give its right result, and return its verdict."""
    result = run(COMMAND, *options, "--", BUILD / "zoo" / binary, case, **variables)
    assert result.stdout.startswith(f"ZOO {case} ok "), result.stdout + result.stderr
    return verdict()


needs_gpu = pytest.mark.skipif(run(EXAMPLE).returncode == 77, reason="there is no GPU")
needs_ncu = pytest.mark.skipif(not shutil.which("ncu"), reason="there is no ncu")
needs_torch = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="there is no PyTorch"
)
