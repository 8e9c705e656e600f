"""`replaycheck profile --top`, with the fake ncu and a program that follows a script."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import COMMAND, FAKE_NCU, FAKE_PROGRAM, ROOT, load, run

PROGRAM = [FAKE_PROGRAM, "scripted"]
STEP = "small 1 1  gemm 4 20  norm 2 10  gemm 8 60  "


def profile(script, *words, program=PROGRAM, ncu=FAKE_NCU, **variables):
    Path("script").write_text(script)
    return run(COMMAND, "profile", "--ncu", ncu, *words, "--", *program, **variables)


def index():
    return json.loads(Path("profile.json").read_text())


def measured():
    """The blocks of each launch that stands for a kernel."""
    return {
        kernel["symbol"]: sorted(result["grid"][0] for result in kernel.get("measured", []))
        for kernel in index()["kernels"]
    }


def in_report(path="profile.ncu-rep"):
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    return [(name, int(blocks), int(nanoseconds) / 1e6) for name, blocks, nanoseconds in rows]


def test_each_shape_of_the_hottest_kernels_is_taken_once_and_the_program_is_ended():
    result = profile(STEP * 6 + "say", "--top", "2")
    assert result.returncode == 0, result.stderr
    assert measured() == {"gemm": [4, 8], "norm": [2]}
    assert (len(in_report()), result.stdout.count("said")) == (3, 1)
    share = sum(kernel["share"] for kernel in index()["kernels"])
    assert 0.9 < share < 1
    assert f"profiled 2 of 2 kernels, with {share:.1%} of the GPU time" in result.stderr
    heading, first = result.stderr.splitlines()[-5:-3]
    assert " ".join(heading.split()) == "kernel share duration compute memory result of file"
    assert (first.split()[0], first.split()[4:]) == (
        "gemm",
        ["31.0%", "-", "kernel", "profile.ncu-rep"],
    )


def test_empty_warm_up_launches_are_passed_over():
    assert profile("gemm 4 0 " * 12 + "gemm 4 40 " * 4, "--top", "1").returncode == 0
    ((_, _, milliseconds),) = in_report()
    assert milliseconds >= 40


def test_filter_chooses_among_the_launches():
    # The fake's kernels sleep, so one of a millisecond can take twice that, and get a second shape.
    script = "small 1 30  gemm 4 80  norm 2 40  " * 3
    assert profile(script, "--top", "5", "-k", "regex:norm|small").returncode == 0
    assert measured() == {"norm": [2], "small": [1]}


def test_nodes_of_a_graph_are_taken():
    graph = "capture small 1 1  gemm 4 40  gemm 4 40  gemm 4 40  norm 2 20 end "
    result = profile(graph + "graph " * 4, "--top", "2")
    assert result.returncode == 0, result.stderr
    assert measured() == {"gemm": [4], "norm": [2]}
    assert len(in_report()) < 5


def test_window_chooses_the_step():
    script = "gemm 4 50 " * 3 + "push " + "gemm 8 10 " * 3 + "pop gemm 4 50"
    result = profile(script, "--top", "1", "--start", "nvtx:step")
    assert (result.returncode, measured()) == (0, {"gemm": [8]}), result.stderr
    assert "no longer matches" not in result.stderr


def test_more_launches_before_the_steady_state_do_not_matter():
    Path("second").write_text("gemm 4 0 " * 9 + STEP * 4)
    result = profile(STEP * 4, "--top", "1", FAKE_NCU_BEFORE="cp second script")
    assert (result.returncode, len(index()["commands"])) == (0, 1), result.stderr
    assert all(milliseconds >= 20 for _, _, milliseconds in in_report())


def test_launch_that_the_markers_miss_is_taken_by_its_number():
    Path("second").write_text("other 1 0  gemm 4 20 " * 4)
    result = profile("small 1 0  gemm 4 20 " * 4, "--top", "1", FAKE_NCU_BEFORE="cp second script")
    first, second = index()["commands"]
    assert (result.returncode, first["retried"], first["matches"]) == (0, True, False)
    assert "--kernel-id" in second["argv"]
    assert measured() == {"gemm": [4]}


def test_wrong_launch_is_never_taken_for_the_right_one():
    Path("second").write_text("gemm 4 0 " * 4)
    result = profile("gemm 4 60 " * 4, "--top", "1", FAKE_NCU_BEFORE="cp second script")
    assert (result.returncode, measured()) == (1, {"gemm": []})
    assert "No good result for gemm: it took" in result.stderr


def test_launch_of_a_doubtful_duration_is_named():
    Path("second").write_text("gemm 4 25 " * 4)
    result = profile("gemm 4 90 " * 4, "--top", "1", FAKE_NCU_BEFORE="cp second script")
    assert (result.returncode, "may be of another launch" in result.stderr) == (0, True)
    assert index()["kernels"][0]["doubt"].startswith("it took")


def test_program_that_fails_by_itself_gives_status_1_although_it_is_ended_early():
    result = profile(STEP * 3, "--top", "1", program=[*PROGRAM, "3"])
    assert (result.returncode, measured()) == (1, {"gemm": [4, 8]})
    assert "The program failed, as it does without ncu" in result.stderr


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["-k", "nosuch"], "the filter selects no launch"),
        (["-k", "gem"], "the whole name must match"),
        (["--start", "nvtx:nope"], "the window never opened"),
    ],
)
def test_empty_selection_gets_its_cause(words, why):
    result = profile(STEP, "--top", "1", *words)
    assert (result.returncode, why in result.stderr) == (1, True), result.stderr


def test_saved_run_takes_no_other_window():
    result = profile(STEP, "--top", "1", "--from", "profile.run", "--start", "launches:2")
    assert (result.returncode, "excludes" in result.stderr) == (2, True), result.stderr


def test_one_of_a_program_s_own_workers_is_profiled():
    workers = ["sh", "-c", '"$0" scripted & "$0" scripted; wait', FAKE_PROGRAM]
    result = profile(STEP * 6, "--top", "1", program=workers)
    assert (result.returncode, result.stdout.count("right")) == (0, 4), result.stderr
    assert [name for name, _, _ in in_report()] == ["gemm", "gemm"]
    assert not Path("profile.lock").exists()
    assert "2 processes launch kernels" in result.stderr


def test_worker_that_waits_for_a_peer_gets_its_compute_kernels():
    Path("script").write_text("gemm 4 20  ncclDevKernel_AllReduce 1 0 " * 3)
    workers = ["sh", "-c", '"$0" scripted & "$0" scripted; wait', FAKE_PROGRAM]
    run(COMMAND, "-o", "out/", "--", *workers, FAKE_GPUS=2)
    verdict = load(next(Path("out").glob("*.json")))
    assert verdict["verdict"] != "safe"
    assert verdict["recommended"]["argv"][2:] == ["--top", "10", "--", *map(str, workers)]
    result = run(COMMAND, "profile", "--ncu", FAKE_NCU, *verdict["recommended"]["argv"][2:])
    assert (result.returncode, measured()) == (1, {"gemm": [4], "ncclDevKernel_AllReduce": []})


def test_long_profile_is_estimated_first_and_reports_lead_with_top():
    result = profile("gemm 4 0 " * 2500, "--dry-run")
    assert "profiling every launch will take about" in result.stderr
    assert "replaycheck profile --top 10 --ncu" in result.stderr
    text = run(COMMAND, "report", "profile.run").stdout
    assert text.splitlines()[2].startswith("    replaycheck profile --top 10 -- ")
    page = run(COMMAND, "report", "--format", "html", "profile.run").stdout
    assert page.partition("<pre>")[2].startswith("replaycheck profile --top 10 -- ")


def test_launches_that_are_still_queued_when_the_window_closes_are_timed():
    script = "runs_timer 1 200  runs_timer 4 900"
    assert profile(script, "--top", "1", "--stop", "launches:2", "--no-probe").returncode == 0
    assert measured() == {"runs_timer": [4]}


def test_launch_that_is_recorded_after_the_window_is_not_chosen():
    script = "slow_and_unknown 1 900  later 1 1500"
    assert profile(script, "--top", "2", "--stop", "launches:1", "--dry-run").returncode == 0
    assert "later" in run(COMMAND, "kernels", "profile.run").stdout
    printed = profile(script, "--top", "2", "--from", "profile.run", "--dry-run").stdout
    assert ("slow_and_unknown" in printed, "later" in printed) == (True, False)


def test_empty_name_is_refused():
    result = profile(STEP, "-o", "")
    assert (result.returncode, "-o needs a name" in result.stderr) == (2, True)


def test_run_with_no_times_is_named():
    result = profile(STEP, "--top", "1", "--source", "driver")
    assert (result.returncode, "--top needs --source cupti" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("merge", "joined"), [('cat "$2"/* > "$4"', "profile.ncu-rep"), ('touch "$4"', None)]
)
def test_reports_are_joined_where_ncu_can(merge, joined):
    tool = Path("ncu-2026/extras/ReportUtils/ReportMergeTool")
    tool.parent.mkdir(parents=True)
    tool.write_text(f"#!/bin/sh\n{merge}\n")
    tool.chmod(0o755)
    ncu = shutil.copy(FAKE_NCU, "ncu-2026/ncu")
    result = profile("", ncu=ncu, program=[FAKE_PROGRAM, "loop"])
    assert (result.returncode, index().get("joined")) == (0, joined)
    assert Path("profile.ncu-rep").exists() == bool(joined) != ("stay apart" in result.stderr)


def commands_for(journal, *options):
    words = ["--ncu", FAKE_NCU, "--from", ROOT / "examples/jobs" / journal, "--dry-run", *options]
    lines = run(COMMAND, "profile", *words).stdout.splitlines()
    return [shlex.split(line) for line in lines if not line.startswith("#")]


def test_real_training_job_gets_the_ten_hottest_kernels_from_its_first_steps():
    (argv,) = commands_for("train.rcj", "--top", "10")
    listed = run(COMMAND, "kernels", "--format", "json", ROOT / "examples/jobs/train.rcj").stdout
    named = argv[argv.index("--kernel-name") + 1].removeprefix("regex:^(").removesuffix(")$")
    assert set(named.split("|")) == {k["symbol"] for k in json.loads(listed)["kernels"][:10]}
    ranges = argv[1].split(",")
    assert 10 <= len(ranges) == int(argv[argv.index("--launch-count") + 1]) <= 20
    assert all(2 <= int(entry.split(":")[1]) <= 10 for entry in ranges)


@pytest.mark.parametrize("options", [[], ["--top", "2"]])
def test_real_waiting_kernel_gets_its_second_launch_and_not_the_empty_first(options):
    overlap, *others = commands_for("overlap.rcj", "--capsules", "never", *options)
    assert overlap[1] == "REPLAYCHECK_RANGES=waiting_gemm:2:gather_shards:1"
    assert all("--kernel-id" not in argv for argv in others)
    capture, *_ = commands_for("overlap.rcj", *options)
    assert re.search(r"\bwaiting_gemm@\w+:2:waiting_gemm:1\b", " ".join(capture))
