"""Where `replaycheck profile` uses capsules, with the fake driver and the fake ncu."""

import json
import os
from pathlib import Path

import pytest
from harness import COMMAND, FAKE_NCU, FAKE_PROGRAM, RECORDINGS, ROOT, check, run
from test_jobs import MPIRUN, script


def profile(*words, **variables):
    return run(COMMAND, "profile", "--ncu", FAKE_NCU, *words, **variables)


def index():
    return json.loads(Path("profile.json").read_text())


def results():
    """The kind of each kernel's result, as the table gives it."""
    return {k["symbol"]: "capsule" if "capsule" in k else k["result"] for k in index()["kernels"]}


@pytest.mark.parametrize(
    ("scenario", "wanted"),
    [
        ("plain", {"runs_timer": "kernel"}),
        ("consumer_first", {"waits_volatile": "capsule", "runs_signal": "capsule"}),
        ("set_after", {"waits_volatile": "capsule"}),
        ("siblings", {"waits_for_rank": "capsule"}),
        ("closed_gate", {"runs_timer": "capsule"}),
        ("fills_the_gpu", {"runs_timer": "capsule"}),
        (
            "loop",
            {
                "waits_volatile": "capsule",
                "runs_signal": "capsule",
                "runs_copy": "capsule",
                "runs_timer": "kernel",
            },
        ),
    ],
)
def test_kernel_is_profiled_alone_where_that_gives_more(scenario, wanted):
    result = profile("--", FAKE_PROGRAM, scenario)
    assert (result.returncode, results()) == (0, wanted), result.stderr
    assert result.stdout == "right\n" * (1 + len(index()["commands"]))
    assert {kernel["result"] for kernel in index()["kernels"]} == {"kernel"}
    table = result.stderr.partition("replaycheck: profiled")[2]
    assert ("without the kernel's waiting" in table) == ("capsule" in wanted.values())
    assert not Path("profile.capsules").exists()


@pytest.mark.parametrize(
    ("scenario", "words", "kind"),
    [
        ("plain", ["--capsules", "always"], "capsule"),
        ("set_after", ["--capsules", "never"], "range"),
        ("set_after", ["--source", "driver"], "capsule"),
        ("set_after", ["--top", "1"], "capsule"),
        ("fills_the_gpu", ["--replay-mode", "application"], "kernel"),
        ("host_replies", ["--set", "full"], "kernel"),
        ("host_replies", ["--set", "full", "--top", "1"], "capsule"),
    ],
)
def test_options_decide(scenario, words, kind):
    result = profile(*words, "--", FAKE_PROGRAM, scenario)
    assert (result.returncode, set(results().values())) == (0, {kind}), result.stderr


@pytest.mark.parametrize(
    ("scenario", "variables", "why", "kind"),
    [
        ("copies_from_heap", {}, "its capsule is of no use", "kernel"),
        ("set_after", {"FAKE_ADDRESSES_TAKEN": 1}, "does not grant its addresses", "range"),
    ],
)
def test_capsule_that_fails_gives_way_to_a_profile_in_place(scenario, variables, why, kind):
    result = profile("--capsules", "always", "--", FAKE_PROGRAM, scenario, **variables)
    assert (result.returncode, set(results().values())) == (0, {kind}), result.stderr
    assert why in result.stderr
    assert [command.get("report") for command in index()["commands"]] == [None, "profile.ncu-rep"]


def test_only_the_kernel_whose_capsule_fails_is_profiled_in_place():
    Path("script").write_text("runs_timer 1 5  closed_source 2 5")
    result = profile("--capsules", "always", "--", FAKE_PROGRAM, "scripted")
    assert (result.returncode, "its cubin was not seen" in result.stderr) == (0, True)
    assert results() == {"runs_timer": "capsule", "closed_source": "kernel"}
    assert Path("profile-2.ncu-rep").read_text().split()[::3] == ["closed_source"]


def test_capsules_of_a_run_that_they_made_fail_are_not_used():
    fails = f'{FAKE_PROGRAM} set_after && [ -z "$REPLAYCHECK_CAPTURE" ]'
    result = profile("--", "sh", "-c", fails)
    assert (result.returncode, results()) == (0, {"waits_volatile": "range"}), result.stderr
    assert "status 1 in the run that saves the capsules" in result.stderr


def test_program_that_fails_by_itself_keeps_its_results():
    result = profile("--", FAKE_PROGRAM, "set_after", "3")
    assert (result.returncode, results()) == (1, {"waits_volatile": "capsule"})


def test_capsules_are_kept_if_asked_and_others_are_never_removed():
    program = ["--", FAKE_PROGRAM, "set_after"]
    profile("--keep-capsules", *program)
    (kept,) = Path("profile.capsules").iterdir()
    assert run(COMMAND, "replay", kept).returncode == 0
    assert profile("-f", *program).returncode == 0
    assert list(Path("profile.capsules").iterdir()) == [kept]


def test_kernels_of_two_processes_are_said_to_stay_in_place():
    both = f"{FAKE_PROGRAM} consumer_first; {FAKE_PROGRAM} siblings"
    result = profile("--capsules", "always", "--dry-run", "--", "sh", "-c", both)
    assert "as all capsules come from one process" in result.stderr


@pytest.mark.parametrize("use", ["always", "never"])
def test_each_run_reads_the_input_file_from_where_it_stood(use):
    Path("input").write_text("for the shell\nplain\n")
    words = f"profile --ncu {FAKE_NCU} --capsules {use} -- sh -c 'read name; {FAKE_PROGRAM} $name'"
    result = run("sh", "-c", f"{{ read first; {COMMAND} {words}; }} < input")
    assert (result.returncode, result.stdout) == (0, "right\n" * 2), result.stderr


def test_window_chooses_the_launch():
    Path("script").write_text("runs_timer 4 9 " * 3 + "push runs_timer 8 9 pop runs_timer 4 9")
    profile("--capsules", "always", "--start", "nvtx:step", "--", FAKE_PROGRAM, "scripted")
    (kernel,) = index()["kernels"]
    assert (kernel["capsule"], kernel["measured"][0]["grid"]) == ("identical", [8, 1, 1])


def test_dry_run_prints_commands_that_a_shell_can_run():
    run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "consumer_first", "0", "$(touch made) 'x")
    before = sorted(os.listdir())
    printed = profile("--from", "v.json", "--dry-run", "-o", "a b").stdout
    assert sorted(os.listdir()) == before
    assert run("bash", "-ec", printed).stdout == "right\n"
    assert Path("a b.ncu-rep").read_text().split()[::3] == ["runs_signal", "waits_volatile"]
    assert not Path("made").exists()


def test_kernel_that_waits_for_a_peer_is_profiled_by_the_recommended_command():
    job = [script("mpirun", MPIRUN), "-n", "2", FAKE_PROGRAM, "by_rank"]
    run(COMMAND, "-o", "out/", "--", *job)
    argv = json.loads(run(COMMAND, "report", "--format", "json", "out").stdout)["recommended"][
        "argv"
    ]
    for stale in ("exported", "waiting"):
        Path(stale).unlink(missing_ok=True)
    result = profile(*argv[2:])
    assert (result.returncode, results()["waits_volatile"]) == (0, "capsule"), result.stderr


def test_reports_lead_to_capsules_where_ncu_gives_only_a_range():
    assert check("nvtx_after_cuda")["recommended"]["argv"][:2] == ["replaycheck", "profile"]


@pytest.mark.parametrize(("use", "saves"), [("auto", False), ("always", True)])
def test_program_that_wins_a_race_by_luck_is_not_delayed_for_capsules_unasked(use, saves):
    result = profile("--from", RECORDINGS / "lucky_race.rcj", "--capsules", use, "--dry-run")
    in_place = "--replay-mode app-range" in result.stdout
    assert (result.returncode, " capture " in result.stdout, in_place) == (0, saves, not saves)
    assert ("outcome of a race" in result.stderr) == (not saves)


def test_real_job_gets_its_collectives_from_one_rank():
    words = ["--from", ROOT / "examples/jobs/two_ranks", "--rank", "1", "--dry-run"]
    result = profile(*words)
    (capture,) = (line for line in result.stdout.splitlines() if " capture " in line)
    assert (result.returncode, "--rank 1 -- torchrun " in capture) == (0, True), result.stderr
