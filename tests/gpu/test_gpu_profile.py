"""`replaycheck profile` and `check`, with the real ncu."""

import csv
import re
import shutil
import sys
from pathlib import Path

import pytest
from measure import MULTI_PASS
from on_gpu import (
    COMMAND,
    KEEP_CLOCKS,
    WORKLOADS,
    ZOO,
    needs_gpu,
    needs_ncu,
    needs_torch,
    run,
    verdict,
)
from record import truth_of

pytestmark = [needs_gpu, needs_ncu]

BREAKING = [row["case"] for row in truth_of("zoo") if row["kernel"] != "ok"]
TWO_RANKS = ["torchrun", "--standalone", "--nproc-per-node", "2", WORKLOADS / "two_ranks.py"]


def profile(*words, **variables):
    return run(COMMAND, "profile", *KEEP_CLOCKS, *MULTI_PASS, *words, **variables)


def results(folder):
    """Each kernel of the checked run with its kind of result, which ncu must find in the report."""
    (checked,) = folder.glob("profile.run/*.json")
    kernels = verdict("profile.json")["kernels"]
    assert {k["symbol"] for k in kernels} == {k["symbol"] for k in verdict(checked)["kernels"]}
    measured = {}
    for report in {kernel["report"] for kernel in kernels}:
        table = run("ncu", "--import", report, "--csv", "--print-kernel-base", "mangled").stdout
        measured[report] = {
            row["Kernel Name"]
            for row in csv.DictReader(table.splitlines())
            if row["Metric Name"] == "smsp__inst_executed.sum" and row["Metric Value"] != "0"
        }
    for kernel in kernels:
        name = kernel["symbol"] if kernel["result"] == "kernel" else kernel["result"]
        assert name in measured[kernel["report"]]
    return {kernel["name"].split("(")[0]: kernel["result"] for kernel in kernels}


@pytest.mark.parametrize("case", BREAKING)
@pytest.mark.parametrize("capsules", ["never", "auto"])
def test_every_kernel_of_an_unmarked_case_is_profiled(case, capsules, tmp_path):
    result = profile(
        "--capsules", capsules, "--", ZOO, case, ZOO_UNMARKED=1, ZOO_PATIENCE_MS=20_000
    )
    print(result.stderr, result.stdout)
    assert result.returncode == 0
    runs = re.findall(r"ZOO \S+ (\w+) range_ms=(\d+)", result.stdout)
    assert len(runs) > 1
    assert all(word == "ok" and int(ms) < 20_000 for word, ms in runs)
    assert results(tmp_path)["bystander"] == "kernel"


@pytest.mark.parametrize("case", ["consumer_first", "graph_exchange"])
def test_waiting_kernel_gets_a_result_of_its_own(case, tmp_path):
    result = profile("--", ZOO, case, ZOO_UNMARKED=1, ZOO_PATIENCE_MS=20_000)
    assert result.returncode == 0, result.stderr
    assert set(results(tmp_path).values()) == {"kernel"}, result.stderr


@needs_torch
@pytest.mark.parametrize("job", ["eager", "compiled"])
def test_hottest_kernels_replay_faithfully(job):
    program = [sys.executable, WORKLOADS / "torch_jobs.py", job]
    saved = run(COMMAND, "capture", "--top", "5", "--", *program)
    assert saved.returncode == 0, saved.stderr
    replayed = run(COMMAND, "replay", *Path("capsules").iterdir())
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="there is no compute-sanitizer")
def test_memory_of_a_pool_replays_under_the_sanitizer():
    run(COMMAND, "capture", "-k", "copy_ints", "--", ZOO, "async_allocation")
    replayed = run("compute-sanitizer", COMMAND, "replay", *Path("capsules").iterdir())
    assert ": identical" in replayed.stdout, replayed.stdout + replayed.stderr
    assert "ERROR SUMMARY: 0 errors" in replayed.stdout


@needs_torch
def test_pytorch_job_with_a_waiting_triton_kernel(tmp_path):
    result = profile("--", sys.executable, WORKLOADS / "waiting.py", "triton", "stream")
    print(result.stderr, result.stdout)
    assert result.returncode == 0
    assert "await_flag" in results(tmp_path)


@needs_torch
@pytest.mark.parametrize(
    ("case", "kernel"),
    [("all_reduce", "AllReduce"), ("large_all_reduce", "AllReduce"), ("symmetric", "one_shot")],
)
def test_collective_gets_a_result_of_its_own(case, kernel):
    words = ["--set", "full", "--rank", "0", "-k", f"regex:{kernel}", "--", *TWO_RANKS, case]
    result = run(COMMAND, "profile", *KEEP_CLOCKS, *words)
    assert result.returncode == 0, result.stderr
    kernels = verdict("profile.json")["kernels"]
    assert {(kernel in k["name"], k["result"], "capsule" in k) for k in kernels} == {
        (True, "kernel", True)
    }


@needs_torch
def test_compute_kernels_of_one_rank_are_profiled():
    # Each rank fails unless its gradients are right.
    result = profile("--rank", "0", "-k", "regex:^(?!nccl)", "--", *TWO_RANKS, "ddp")
    assert result.returncode == 0, result.stderr
    assert {kernel["result"] for kernel in verdict("profile.json")["kernels"]} == {"kernel"}


def test_range_keeps_its_stall_samples():
    words = ["--capsules", "never", "--section", "SourceCounters", "--", ZOO, "consumer_first"]
    result = run(COMMAND, "profile", *KEEP_CLOCKS, *words, ZOO_UNMARKED=1, ZOO_PATIENCE_MS=20_000)
    assert result.returncode == 0, result.stderr
    (report,) = {k["report"] for k in verdict("profile.json")["kernels"] if k["result"] == "range"}
    assert "smsp__pcsamp_warps_issue_stalled" in run("ncu", "-i", report, "--page", "raw").stdout


def test_program_that_fails_in_one_pass_is_reported():
    script = f"echo >>runs; {ZOO} plain; test $(wc -l <runs) != 3"
    result = profile("--replay-mode", "application", "--", "sh", "-c", script)
    assert (result.returncode, verdict("profile.json")["commands"][0]["matches"]) == (1, False)


def test_program_is_ended_after_the_last_launch():
    result = profile("--end-after-last", "-k", "bystander", "--", ZOO, "plain")
    assert result.returncode == 0, result.stderr + result.stdout
    assert result.stdout.count("ZOO plain ok") == 1


def test_watchdog_ends_a_run_that_differs_from_the_checked_one():
    run(COMMAND, "--", ZOO, "producer_first")
    words = ["--from", "v.json", "--watchdog", "5", "--", ZOO, "consumer_first"]
    result = profile(*words, ZOO_PATIENCE_MS=30_000)
    assert result.returncode == 1
    assert "wait_flag waits for" in verdict("profile.json")["commands"][0]["stuck"]


@pytest.mark.parametrize(("kernel", "status"), [("bystander", 0), ("set_flag", 1)])
def test_check_judges_a_command(kernel, status):
    result = run(COMMAND, "check", "ncu", *KEEP_CLOCKS, "-k", kernel, ZOO, "consumer_first")
    assert (result.returncode, verdict()["ncu"]["selected"]) == (status, 1)


@needs_torch
@pytest.mark.parametrize("job", [["torch_jobs.py", "eager"], ["torch_jobs.py", "compiled"]])
def test_hottest_kernels_get_their_typical_launches(job):
    words = ["--top", "5", "--set", "full", "--", sys.executable, WORKLOADS / job[0], *job[1:]]
    result = run(COMMAND, "profile", *KEEP_CLOCKS, *words)
    print(result.stderr, result.stdout)
    assert result.returncode == 0
    index = verdict("profile.json")
    assert [kernel["result"] for kernel in index["kernels"]] == ["kernel"] * 5
    assert len(index["commands"]) == 1
