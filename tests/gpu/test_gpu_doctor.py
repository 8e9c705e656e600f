"""The doctor, the program's own faults and its libraries, on a real GPU."""

import json
import sys
from pathlib import Path

from on_gpu import (
    BUILD,
    COMMAND,
    KEEP_CLOCKS,
    WORKLOADS,
    needs_gpu,
    needs_ncu,
    needs_torch,
    run,
    verdict,
)

pytestmark = needs_gpu

FAULTS = BUILD / "zoo/faults"


@needs_ncu
def test_doctor_finds_no_failure_where_ncu_works():
    result = run(COMMAND, "doctor", "--json")
    print(result.stdout)
    status = {check["id"]: check["status"] for check in json.loads(result.stdout)["checks"]}
    assert result.returncode == 0
    assert {status[name] for name in ("driver", "cupti", "ncu", "chip", "live-test")} == {"pass"}


@needs_ncu
def test_log_of_a_real_failure_is_explained():
    Path("log").write_text(run("ncu", *KEEP_CLOCKS, "-s", "1", FAULTS, "ignored_fault").stdout)
    found = json.loads(run(COMMAND, "doctor", "--json", "--log", "log").stdout)
    assert ([f["id"] for f in found["failures"]], found["unexplained"]) == (["launch-failed"], [])


def test_nvtx_returns_the_true_depth():
    assert "NVTX -2 -2 -2 -2" in run(FAULTS, "unbalanced_ranges").stdout
    assert "NVTX 0 1 -1 1" in run(COMMAND, "--", FAULTS, "unbalanced_ranges").stdout


@needs_torch
def test_triton_job_has_its_libraries_its_flood_and_a_working_compiler(tmp_path):
    result = run(
        COMMAND,
        "--",
        sys.executable,
        WORKLOADS / "triton_autotune.py",
        TRITON_CACHE_DIR=tmp_path / "cache",
    )
    print(result.stderr, verdict()["run"]["libraries"])
    assert (result.returncode, verdict()["verdict"], verdict()["failed_checks"]) == (0, "safe", [])
    assert {library["kind"] for library in verdict()["run"]["libraries"]} == {
        "driver",
        "runtime",
        "cupti",
    }
    assert [f["cause"] for f in verdict()["findings"] if f["rule"] == "launch-flood"] == [
        "autotuning"
    ]


@needs_ncu
def test_no_pass_is_slow_without_the_sections_that_the_watchdog_rule_drops():
    rest = "regex:^(Compute|Launch|Numa|Occ|Sched|SpeedOfLight$|Warp|Work|PmSampling$)"
    result = run(
        "ncu", *KEEP_CLOCKS, "--section", rest, BUILD / "benchmarks/replay_cost", "tracing"
    )
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("COST"))
    print(line)
    passes = [float(ms) for ms in line.split("ms:")[1].split()]
    assert len(passes) > 10
    assert max(passes) < 5 * min(passes)
