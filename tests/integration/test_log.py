"""`replaycheck doctor --log`. The lines that start with == have ncu's own wording."""

import json
import re
import textwrap
from pathlib import Path

import pytest
from harness import COMMAND, ROOT, run

START = '==PROF== Connected to process 7 (/app)\n==PROF== Profiling "trace" - 0: 0%....50%\n'
END = (
    '==ERROR== Failed to profile "trace" in process 7\n==ERROR== The application '
    "returned an error code (9).\n"
)
SLOW = "==WARNING== Launching the workload is taking more time than expected.\n"
PREPARE = (
    "==ERROR== Failed to prepare kernel for profiling\n\n==ERROR== Unknown Error on device 0.\n"
)
LOGS = {
    "watchdog-timeout": (
        f"{START}{SLOW}Failed to synchronize context (error = 702)\n==ERROR== LaunchFailed\n{END}"
    ),
    "long-launch": START + SLOW,
    "launch-failed": f"{START}==ERROR== LaunchFailed\n{END}",
    "prepare-failed": START + PREPARE + END,
    "chip": (
        "==ERROR== Profiling is not supported on device 0. To find out supported GPUs "
        "refer --list-chips option.\n==WARNING== No kernels were profiled.\n"
    ),
    "wsl": (
        "==ERROR== Profiling is not supported on device 0 as it uses the Windows "
        "Subsystem for Linux (WSL).\n"
    ),
    "counter-permission": f"==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n{END}",
    "counters-held": (
        "==ERROR== Profiling failed because a driver resource was unavailable. Ensure "
        "that no other tool (like DCGM) is concurrently collecting profiling data.\n"
    ),
    "stub-driver": (
        "==ERROR== Nsight Compute failed to connect to the CUDA driver (stub "
        "libcuda.so[.1] on path?).\n"
    ),
    "driver-version": "==ERROR== Cuda driver is not compatible with Nsight Compute.\n",
    "lock-file": "==ERROR== Failed to acquire the interprocess lock\n",
    "foreign-cupti": (
        "Exception: EXCEPTION_ACCESS_VIOLATION in C:\\Nsight "
        f"Compute\\target\\cupti64_2025.1.dll\n{END}"
    ),
    "child-crash": f"ERROR: Failed to compile PTX code (ptxas exited with code 3221225477)\n{END}",
    "filter-misses": "==WARNING== No kernels were profiled.\n",
    "program-failed": "==ERROR== The application returned an error code (11).\n",
}
PASTED = {
    "plain": str.encode,
    "crlf": lambda log: log.replace("\n", "\r\n").encode(),
    "colours": lambda log: re.sub(r"(==\w+==|\w+ )", "\033[1;31m\\1\033[0m", log).encode(),
    "curly": lambda log: re.sub(r'"(\w+)"', "\u201c\\1\u201d", log).replace(" ", "\u00a0").encode(),
    "prompt": lambda log: textwrap.indent(log, "PS C:\\work> ").encode(),
    "powershell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda log: ("\ufeff" + log).encode("utf-16-be"),
    "marked": lambda log: log.encode("utf-8-sig"),
}


def explain(data):
    Path("log").write_bytes(data)
    result = run(COMMAND, "doctor", "--json", "--log", "log")
    return result.returncode, json.loads(result.stdout)


@pytest.mark.parametrize("name", LOGS)
def test_log_has_one_cause_however_it_is_pasted(name):
    for form, paste in PASTED.items():
        status, found = explain(paste(LOGS[name]))
        assert (status, [f["id"] for f in found["failures"]], found["unexplained"]) == (
            1,
            [name],
            [],
        ), form


def test_wrapped_line_is_joined():
    log = (
        b"==ERROR== Profiling failed on this machine today because a driver resource\nwas "
        b"unavailable.\n"
    )
    assert explain(log)[1]["failures"][0]["id"] == "counters-held"


def test_unknown_error_is_said_to_be_unknown_and_stays_text():
    result = run(COMMAND, "doctor", "--log", "-", stdin="==ERROR== Odd \a thing\n")
    assert result.returncode == 3
    assert "is not known" in result.stdout
    assert "Odd \\x07 thing" in result.stdout


@pytest.mark.parametrize(
    ("log", "status"), [(START + "sum (702) in 702 ms\n", 0), ("", 3), ("\0\xff", 3)]
)
def test_log_without_a_failure(log, status):
    assert explain(log.encode("latin-1")) == (
        status,
        {"failures": [], "unexplained": [], "schema_version": 1},
    )


@pytest.mark.parametrize(("path", "cause"), [("none", "No such file"), (".", "Is a directory")])
def test_unreadable_log(path, cause):
    result = run(COMMAND, "doctor", "--log", path)
    assert result.returncode == 2
    assert cause in result.stderr


def test_each_text_of_the_troubleshooting_page_gives_its_cause():
    rows = re.findall(
        r"^\| `([^`]+)` \| `([a-z-]+)` \|",
        (ROOT / "docs/troubleshooting.md").read_text(),
        re.MULTILINE,
    )
    known = re.findall(r'\.id = "(.*?)"', (ROOT / "common/doctor/log.cc").read_text())
    assert {name for _, name in rows} == set(known)
    for text, name in rows:
        assert explain(text.encode())[1]["failures"][0]["id"] == name
