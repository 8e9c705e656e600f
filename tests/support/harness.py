"""Where the built files are, and how the tests run them."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("REPLAYCHECK_BUILD", ROOT / "build"))
COMMAND = BUILD / "bin/replaycheck"
LIBRARY = BUILD / "lib/libreplaycheck.so"
FAKES = BUILD / "tests/fakes"
FAKE_PROGRAM = FAKES / "fake_program"
FAKE_NCU = ROOT / "tests/fakes/ncu"
RECORDINGS = ROOT / "examples/recordings"
SCHEMA = json.loads((ROOT / "docs/verdict.schema.json").read_text())


FAKE_MACHINE = {"LD_LIBRARY_PATH": str(FAKES), "REPLAYCHECK_SYSTEM_ROOT": "machine"}


def environment(**variables):
    """The caller's environment without its own settings, with the fake driver and CUPTI."""
    own = ("REPLAYCHECK_", "CUDA_INJ", "NVTX_INJ", "NO_COLOR", "LD_PRELOAD")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return kept | FAKE_MACHINE | {k: str(v) for k, v in variables.items()}


def run(*command, stdin="", **variables):
    return subprocess.run(
        [str(word) for word in command],
        env=environment(**variables),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@contextmanager
def serve(*command, **variables):
    """Yield a process that runs the fake server, and a function that has it run steps."""
    with subprocess.Popen(
        [*command, FAKE_PROGRAM, "server"],
        env=environment(**variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:

        def ask(steps):
            for step in steps.split():
                print(step, file=server.stdin, flush=True)
                assert server.stdout.readline() == "done\n"

        yield server, ask


def parse(text):
    verdict = json.loads(text)
    jsonschema.validate(verdict, SCHEMA)
    return verdict


def load(path="v.json"):
    return parse(Path(path).read_text())


def check(scenario, *options, **variables):
    """Run a scenario of the fake program, which must be unharmed, and return its verdict."""
    result = run(COMMAND, "-o", "v.json", *options, "--", FAKE_PROGRAM, scenario, **variables)
    assert (result.returncode, result.stdout) == (0, "right\n"), result.stderr
    return load()


def report(journal):
    return parse(run(COMMAND, "report", "--format", "json", journal).stdout)


def judge(line, journal, **variables):
    """The verdict on an ncu command, for a saved run."""
    result = run(COMMAND, "report", "--format", "json", f"--ncu= {line}", journal, **variables)
    assert result.returncode != 2, result.stderr
    return parse(result.stdout)


def refusal(line, journal, **variables):
    """Why an ncu command gets no verdict."""
    result = run(COMMAND, "report", f"--ncu= {line}", journal, **variables)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result
    return result.stderr


def events(journal):
    return [
        json.loads(line) for line in run(BUILD / "tests/dump_journal", journal).stdout.splitlines()
    ]


def findings(verdict):
    """Each rule found with its confidence, but for the one that nearly every program has."""
    return {f["rule"]: f["confidence"] for f in verdict["findings"] if f["rule"] != "range-missing"}


def causes(verdict):
    """Each rule found with its cause, but for the one that nearly every program has."""
    found = [f for f in verdict["findings"] if f["rule"] != "range-missing"]
    return {(f["rule"], f.get("cause")) for f in found}


def outcomes(verdict):
    return {mode: value["outcome"] for mode, value in verdict["modes"].items()}
