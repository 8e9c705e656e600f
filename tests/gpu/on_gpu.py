"""What the GPU tests share. They use the real driver, and need nothing but pytest."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REPLAYCHECK_BUILD", ROOT / "build"))
COMMAND = BUILD / "bin/replaycheck"
LIBRARY = BUILD / "lib/libreplaycheck.so"
EXAMPLE = BUILD / "examples/flag_between_streams"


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
