"""The plan, and `replaycheck profile` with the fake ncu, for kernels in their program."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import COMMAND, FAKE_NCU, FAKE_PROGRAM, FAKES, check, run


def profile(*words, **variables):
    return run(COMMAND, "profile", "--ncu", FAKE_NCU, "--capsules", "never", *words, **variables)


def index(name="profile"):
    return json.loads(Path(f"{name}.json").read_text())


def results(name="profile"):
    return {kernel["symbol"]: kernel["result"] for kernel in index(name)["kernels"]}


def test_plan_says_what_nothing_covers():
    verdict = check("exit_while_waiting")
    assert (verdict["plan"], verdict["uncovered"]) == ([], ["waits_volatile"])


@pytest.mark.parametrize(
    ("scenario", "wanted"),
    [
        ("plain", {"runs_timer": "kernel"}),
        ("consumer_first", {"waits_volatile": "range", "runs_signal": "range"}),
        ("set_after", {"waits_volatile": "range"}),
        ("closed_gate", {"runs_timer": "range"}),
        ("own_streams", {"waits_for_rank": "range"}),
        (
            "loop",
            {
                "waits_volatile": "range",
                "runs_signal": "range",
                "runs_copy": "range",
                "runs_timer": "kernel",
            },
        ),
    ],
)
def test_each_kernel_gets_the_most_detail_that_works(scenario, wanted):
    result = profile("--", FAKE_PROGRAM, scenario)
    assert result.returncode == 0, result.stderr
    assert result.stdout == "right\n" * (1 + len(index()["commands"]))
    assert results() == wanted
    assert all(Path(command["report"]).exists() for command in index()["commands"])


def test_filter_narrows_the_plan_and_other_options_pass_through():
    options = ["--clock-control", "none", "--new-in-this-version", "a b"]
    assert (
        profile(*options, "-k", "runs_timer", "-o", "out", "--", FAKE_PROGRAM, "loop").returncode
        == 0
    )
    (command,) = index("out")["commands"]
    assert (command["argv"][1:5], command["report"]) == (options, "out.ncu-rep")
    assert results("out") == {"runs_timer": "kernel"}


def test_dry_run_of_a_saved_check_prints_commands_that_a_shell_can_run():
    run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "loop", "0", "$(touch made) 'x")
    before = sorted(os.listdir())
    printed = profile("--from", "v.json", "--dry-run").stdout
    assert sorted(os.listdir()) == before
    assert run("bash", "-ec", printed).stdout == "right\nright\n"
    assert sorted(path.name for path in Path().glob("*.ncu-rep")) == [
        "profile-1.ncu-rep",
        "profile-2.ncu-rep",
    ]
    assert not Path("made").exists()


def test_program_can_be_ended_after_the_last_launch():
    printed = profile("--dry-run", "--end-after-last", "--", FAKE_PROGRAM, "fork").stdout
    assert "--launch-count 2 --kill yes" in printed


def test_only_options_of_the_installed_ncu_are_used():
    result = profile("--", FAKE_PROGRAM, "loop", FAKE_NCU_LACKS="app-range preload-library")
    assert result.returncode == 1
    assert "no command is known to profile" in result.stderr
    assert [symbol for symbol, kind in results().items() if kind != "none"] == ["runs_timer"]
    assert index()["commands"][0]["matches"]


def test_second_run_that_differs_is_named():
    check("plain")
    result = profile("--from", "v.json", "--", FAKE_PROGRAM, "fork")
    assert "it launched runs_timer 2 times, and not 1" in result.stderr
    assert (result.returncode, index()["commands"][0]["matches"]) == (0, False)


def test_watchdog_ends_a_stuck_ncu_with_its_children_and_says_why():
    check("producer_first")
    words = ["--from", "v.json", "--watchdog", 4, "--", FAKE_PROGRAM, "consumer_first"]
    helper = "sleep 100 & echo $! > helper"
    result = profile(*words, FAKE_GPU_LOAD=100, FAKE_NCU_BEFORE=helper)
    assert (result.returncode, result.stdout) == (1, "")
    assert "waits_volatile waits for" in index()["commands"][0]["stuck"]
    assert not Path("/proc", Path("helper").read_text().strip()).exists()


def test_interrupted_run_does_not_blame_the_program():
    # The fourth field of a process's status is its parent, and ncu's is replaycheck.
    interrupt = "kill $(cut -d' ' -f4 /proc/$PPID/stat); sleep 1"
    result = profile("--", FAKE_PROGRAM, "plain", FAKE_NCU_BEFORE=interrupt)
    assert result.returncode != 0
    assert "runs_timer: the profiling was interrupted" in result.stderr


def test_earlier_results_are_kept_unless_forced():
    program = ["--", FAKE_PROGRAM, "plain"]
    assert [profile(*force, *program).returncode for force in ([], [], ["-f"])] == [0, 2, 0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("true", "the program must follow --"),
        ("--bogus -- true", "no option --bogus"),
        ("--from absent.rcj", "cannot read absent.rcj"),
        ("--top 3 --replay-mode range -- true", "--top chooses single launches"),
        ("--top 0 -- true", "--top: "),
        ("-o %z -- true", "--export: "),
    ],
)
def test_bad_usage_gets_its_cause(words, cause):
    result = profile(*shlex.split(words))
    assert (result.returncode, result.stderr.count("\n"), os.listdir()) == (2, 1, [])
    assert cause in result.stderr


def test_missing_ncu_is_named_before_the_program_runs():
    result = run(COMMAND, "profile", "--ncu", "./absent", "--", FAKE_PROGRAM, "plain")
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot run ./absent" in result.stderr


def test_run_that_fails_does_not_match():
    check("plain")
    failing = ["sh", "-c", f"{FAKE_PROGRAM} plain; exit 11"]
    assert profile("--from", "v.json", "--", *failing).returncode == 1
    assert [(c["status"], c["matches"]) for c in index()["commands"]] == [(11, False)] * 2
    assert [c["mode"] for c in index()["commands"]] == ["kernel", "application"]


def test_failure_in_one_pass_is_reported_although_ncu_succeeds():
    check("consumer_first")
    fails_once = f"mkdir failed 2>/dev/null && status=3; {FAKE_PROGRAM} consumer_first $status"
    words = ["--from", "v.json", "--", "sh", "-c", fails_once]
    result = profile(*words, FAKE_NCU_PASSES=3)
    assert "the program ended with status 3 in 1 of its 3 runs" in result.stderr
    (command,) = index()["commands"]
    assert (result.returncode, command["status"], command["matches"]) == (1, 0, False)
    assert set(results().values()) == {"none"}
    assert profile("-f", *words, FAKE_NCU_PASSES=3).returncode == 0


def test_failure_of_a_script_around_the_program_is_reported_too():
    script = f"echo >>runs; {FAKE_PROGRAM} consumer_first; test $(wc -l <runs) != 3"
    result = profile("--", "sh", "-c", script, FAKE_NCU_PASSES=3)
    assert "the program ended with status 1 in 1 of its runs" in result.stderr
    assert (result.returncode, set(results().values())) == (1, {"none"})


def test_program_that_fails_without_ncu_keeps_its_results():
    result = profile("--", FAKE_PROGRAM, "plain", "3")
    assert (result.returncode, results()) == (1, {"runs_timer": "kernel"})
    assert (len(index()["commands"]), "as it does without ncu" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("column", "value", "why"),
    [
        ("gpc__cycles_elapsed.avg.per_second", "563.000.000.000,00", "a clock of 563 GHz"),
        ("smsp__inst_executed.sum", "nan", "smsp__inst_executed.sum is NaN"),
        ("gpu__time_duration.sum", "9,000,000,000", "it took 9.0 s under ncu"),
    ],
)
@pytest.mark.parametrize(("modes", "status"), [("kernel", 0), ("kernel application", 1)])
def test_implausible_result_is_named_and_another_way_is_tried(column, value, why, modes, status):
    spoils = json.dumps({column: value})
    result = profile("--", FAKE_PROGRAM, "plain", FAKE_NCU_SPOILS=spoils, FAKE_NCU_SPOILS_IN=modes)
    assert (result.returncode, why in result.stderr) == (status, True)
    assert [c["mode"] for c in index()["commands"]] == ["kernel", "application"]
    assert index()["kernels"][0].get("report") == ("profile-2.ncu-rep" if status == 0 else None)


def test_ratio_that_is_nan_does_not_spoil_a_result():
    spoils = json.dumps({"l1tex__t_sector_hit_rate.pct": "nan"})
    result = profile(
        "--", FAKE_PROGRAM, "plain", FAKE_NCU_SPOILS=spoils, FAKE_NCU_SPOILS_IN="kernel"
    )
    assert (result.returncode, len(index()["commands"])) == (0, 1)


def test_plan_opens_with_no_refusal_and_says_what_a_range_loses():
    said = profile("--set", "full", "--", FAKE_PROGRAM, "consumer_first").stderr
    assert "unsafe" not in said
    assert said.index("no floating-point roofline") < said.index("running ncu")
    fixed = index()["commands"][0]["argv"][:3] == ["setarch", "x86_64", "-R"]
    assert fixed == (run("setarch", "x86_64", "-R", "true").returncode == 0)
    assert fixed != ("will have no stall samples" in said)


def test_kernel_names_are_known_on_a_driver_that_cannot_tell_them():
    Path("old").mkdir()
    driver = (FAKES / "libcuda.so.1").read_bytes()
    Path("old/libcuda.so.1").write_bytes(driver.replace(b"cuFuncGetName", b"cuFuncGetNam_"))
    verdict = check("plain", "--source", "driver", LD_PRELOAD=Path("old/libcuda.so.1").resolve())
    assert [kernel["symbol"] for kernel in verdict["kernels"]] == ["runs_timer"]
