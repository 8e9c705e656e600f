"""The driver's hooks on a real GPU: alone, inside ncu, under nsys and beside torch.profiler."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from measure import MULTI_PASS
from on_gpu import (
    COMMAND,
    KEEP_CLOCKS,
    LIBRARY,
    WORKLOADS,
    ZOO,
    check,
    needs_gpu,
    needs_ncu,
    needs_torch,
    run,
    verdict,
)
from record import truth_of

pytestmark = needs_gpu

WAYS = ["--preload-library", "--injection-path-64"]


def way_in(option):
    if option == "--preload-library":
        return [option, LIBRARY]
    made = run(COMMAND, "injection-dir")
    assert made.returncode == 0, made.stderr
    return [option, made.stdout.strip()]


def rules():
    return [finding["rule"] for finding in verdict()["findings"]]


@pytest.mark.parametrize("row", truth_of("zoo"), ids=lambda row: row["case"])
def test_hooks_find_the_hangs_and_raise_no_false_alarm(row):
    found = check("zoo", row["case"], "--source", "driver")
    assert found["run"]["source"] == "driver"
    # Only CUPTI has the times that show a race.
    wanted = "inconclusive" if row["case"] == "lucky_race" else "unsafe"
    assert found["verdict"] == ("safe" if row["kernel"] == "ok" else wanted)


@needs_ncu
@pytest.mark.parametrize("option", WAYS)
@pytest.mark.parametrize(
    ("case", "rule"),
    [("consumer_first", "waits-for-later-work"), ("released_by_launcher", "waits-for-launcher")],
)
def test_stall_is_explained_while_it_lasts(option, case, rule):
    command = ["ncu", *KEEP_CLOCKS, *way_in(option), ZOO, case]
    env = os.environ | {"ZOO_PATIENCE_MS": "30000", "REPLAYCHECK_OUTPUT": "v.json"}
    with Path("log").open("w") as log:
        ncu = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    deadline = time.monotonic() + 25
    while "Verdict: " not in Path("log").read_text() and time.monotonic() < deadline:
        time.sleep(0.1)
    printed = Path("log").read_text()
    os.kill(verdict()["run"]["pid"], signal.SIGKILL)
    ncu.wait(timeout=60)
    print(printed)
    assert "ZOO " not in printed
    assert re.search(r"kept this launch for \d s: wait_flag waits for", printed)
    assert f"replaycheck profile -- {ZOO} {case}" in printed
    assert (verdict()["verdict"], rules()) == ("unsafe", [rule])


@needs_ncu
@pytest.mark.parametrize(("case", "mode"), [("graph_chain", "kernel"), ("event_fan_out", "range")])
def test_report_of_ncu_is_unchanged(case, mode):
    def measured(*options):
        result = run("ncu", *KEEP_CLOCKS, *MULTI_PASS, "--replay-mode", mode, *options, ZOO, case)
        print(result.stdout)
        assert f"ZOO {case} ok" in result.stdout
        assert "==ERROR==" not in result.stdout
        assert result.stderr == ""
        return re.findall(
            r"^ +(.*Context \d.*|smsp__inst_executed.*)$", result.stdout, re.MULTILINE
        )

    plain = measured()
    assert plain
    for option in WAYS:
        assert measured(*way_in(option)) == plain
        assert verdict()["coverage"]["launches"] > 0


@pytest.mark.skipif(not shutil.which("nsys"), reason="there is no nsys")
def test_hazard_is_found_under_nsys_and_its_trace_is_kept():
    def trace(name, *launcher):
        nsys = ["nsys", "profile", "--trace", "cuda", "--sample", "none", "--export", "sqlite"]
        result = run(*launcher, *nsys, "-o", name, ZOO, "consumer_first")
        print(result.stdout, result.stderr)
        assert "ZOO consumer_first ok" in result.stdout
        return {path.suffix: b"wait_flag" in path.read_bytes() for path in Path().glob(f"{name}.*")}

    alone = trace("alone")
    print(alone)
    assert alone
    assert trace("checked", COMMAND, "--") == alone
    assert rules() == ["waits-for-later-work"]


@needs_torch
def test_own_profiler_is_reported_and_keeps_its_events_with_the_hooks():
    job = [sys.executable, WORKLOADS / "own_profiler.py"]
    alone = int(run(*job).stdout)
    assert alone >= 20
    assert "--source driver" in run(COMMAND, "--", *job).stderr
    assert "cupti-conflict" in rules()
    assert int(run(COMMAND, "--source", "driver", "--", *job).stdout) == alone
    assert "cupti-conflict" in rules()
    assert verdict()["coverage"]["launches"] >= 20
