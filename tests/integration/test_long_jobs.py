"""Capture windows, runs that are cut short, and the pause in timing."""

import os
import signal
import time
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    FAKE_PROGRAM,
    LIBRARY,
    events,
    findings,
    load,
    outcomes,
    report,
    run,
    serve,
)

LAUNCHER = [COMMAND, "-o", "v.json"]


def play(steps, *options):
    result = run(*LAUNCHER, *options, FAKE_PROGRAM, "server", stdin="\n".join(steps.split()))
    assert (result.returncode, result.stdout.split()[-1]) == (0, "right"), result.stderr
    return load()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def not_judged(verdict):
    return [gap["reason"] for gap in verdict["coverage"]["not_judged"]]


def alive(pid):
    return Path(f"/proc/{pid}").exists() and ") Z" not in Path(f"/proc/{pid}/stat").read_text()


@pytest.mark.parametrize(
    ("options", "inside", "ncu_filter"),
    [
        (
            "--start nvtx:request",
            "push launch push_other pop launch pop",
            "--nvtx --nvtx-include request/",
        ),
        (
            "--start nvtx:request",
            "begin launch push pop launch end",
            "--nvtx --nvtx-include request",
        ),
        ("--start profiler", "[ launch launch ]", "--profile-from-start off"),
        (
            "--start launches:12002 --stop launches:2",
            "launch launch",
            "--launch-skip 12002 --launch-count 2",
        ),
        (
            "--start profiler --stop nvtx:other",
            "push_other [ launch ] launch pop",
            "--launch-skip 12002 --launch-count 2",
        ),
    ],
)
def test_window_leaves_out_what_is_around_it(options, inside, ncu_filter):
    steps = f"start_up consumer_first {inside} consumer_first"
    verdict = play(steps, "--max-journal-mb", 1, *options.split())
    assert (verdict["verdict"], verdict["coverage"]["launches"]) == ("safe", 2)
    assert verdict["coverage"]["window"]["launches_before"] == 12_002
    assert verdict["plan"][0]["argv"][1:-2] == ncu_filter.split()
    assert Path("v.rcj").stat().st_size < 4096
    assert report("v.rcj") == verdict


@pytest.mark.parametrize("hazard", ["consumer_first", "set_after", "siblings", "racing_upload"])
def test_hazard_in_a_window_is_found(hazard):
    verdict = play(f"start_up push {hazard} pop", "--start", "nvtx:request")
    assert verdict["verdict"] == "unsafe"
    assert verdict["plan"] != []


def test_start_up_does_not_use_up_the_holds():
    verdict = play(
        "slow_lock set_after set_after set_after push set_before pop", "--start", "nvtx:request"
    )
    assert (verdict["verdict"], verdict["coverage"]["probe"]["held"]) == ("safe", 1)


def test_range_from_before_cuda_opens_the_window():
    assert play("push launch pop launch", "--start", "nvtx:request")["coverage"]["launches"] == 1


def test_stall_at_the_end_of_a_window_is_followed_to_its_release():
    verdict = play("consumer_first sleep", "--stop", "launches:1")
    assert findings(verdict) == {"waits-for-later-work": "confirmed"}


def test_waiter_from_before_the_window_is_not_judged():
    verdict = play(
        "exit_while_waiting push long_kernel pop", "--start", "nvtx:request", "--patience-ms", 5
    )
    assert (verdict["verdict"], not_judged(verdict)) == ("inconclusive", ["earlier-work"])


def test_markers_outside_a_window_are_unknown():
    assert outcomes(play("launch launch", "--start", "launches:1"))["range"] == "unknown"


def test_window_that_never_opens():
    verdict = play("launch", "--start", "nvtx:absent")
    assert verdict["summary"] == "the capture window never opened"
    assert verdict["verdict"] == "inconclusive"


def test_no_records_are_taken_after_the_window():
    with serve(*LAUNCHER, "--stop", "launches:1", FAKE_CUPTI_ALL_OFF="all_off") as (_, ask):
        ask("launch launch")
        eventually(Path("all_off").exists)


def test_window_by_time():
    with serve(*LAUNCHER, "--start", "seconds:0.2", "--stop", "seconds:0.3") as (_, ask):
        eventually(lambda: ask("launch") or Path("v.json").exists())
    window = load()["coverage"]["window"]
    assert (window["opened_by"], window["closed_by"], load()["verdict"]) == (
        "seconds",
        "seconds",
        "safe",
    )


def test_window_by_command_while_the_program_runs_on():
    with serve(*LAUNCHER, "--start", "command") as (server, ask):
        ask("consumer_first")
        assert report("v.rcj")["summary"] == "the capture window has not opened"
        assert run(COMMAND, "start", "v.json").returncode == 0
        ask("launch")
        assert run(COMMAND, "stop", ".").returncode == 0
        assert (load()["verdict"], load()["coverage"]["launches"]) == ("safe", 1)
        ask("consumer_first")
        again = run(COMMAND, "stop", ".")
        assert (again.returncode, "no process" in again.stderr) == (2, True)
        server.stdin.close()
        assert server.stdout.read() == "right\n"
    assert (server.returncode, load()["verdict"]) == (0, "safe")


def test_program_is_ended_after_its_window():
    with serve(*LAUNCHER, "--stop", "launches:1", "--end-after-window") as (server, ask):
        ask("launch")
        assert server.wait(30) == 0
    assert load()["verdict"] == "safe"


def test_library_alone_ends_the_program_after_its_window():
    variables = {"STOP": "launches:1", "END_AFTER_WINDOW": 1, "OUTPUT": "v.json"}
    variables = {f"REPLAYCHECK_{name}": value for name, value in variables.items()}
    with serve(CUDA_INJECTION64_PATH=LIBRARY, **variables) as (server, ask):
        ask("launch")
        assert server.wait(30) == -signal.SIGTERM
    assert load()["verdict"] == "safe"


@pytest.mark.parametrize(("ending", "status"), [("abort", 134), ("_exit", 4), ("sync", 124)])
def test_run_cut_short_names_the_kernel_in_flight(ending, status):
    steps = f"launch\nlong_kernel\n{ending}\n"
    result = run(*LAUNCHER, "--timeout", 3, FAKE_PROGRAM, "server", stdin=steps)
    assert result.returncode == status
    assert "In flight: runs_timer on stream 2\n" in result.stderr
    assert [party["kernel"] for party in load()["coverage"]["in_flight"]] == ["runs_timer"]
    assert load()["verdict"] == "inconclusive"


@pytest.mark.parametrize(("rest", "status"), [("wait", 124), ("exit 3", 3)])
def test_no_child_is_left_behind(rest, status):
    script = f"trap '' TERM; setsid sleep 100 >/dev/null 2>&1 & echo $!; {rest}"
    result = run(COMMAND, "--timeout", 0.5 if rest == "wait" else 60, "sh", "-c", script)
    assert result.returncode == status
    assert not alive(int(result.stdout))


def test_worker_that_outlives_the_program_is_waited_for():
    script = (
        f"(echo launch; sleep 4) | {FAKE_PROGRAM} server & until [ -e v.rcj ]; do sleep 0.1; done"
    )
    assert run(*LAUNCHER, "sh", "-c", script).stdout == "done\nright\n"
    assert load()["verdict"] == "safe"


def test_program_ends_with_a_launcher_that_is_killed():
    with serve(*LAUNCHER, TMPDIR=os.getcwd()) as (launcher, ask):
        ask("launch")
        launcher.kill()
        pid = report("v.rcj")["run"]["pid"]
        eventually(lambda: not alive(pid))


def after_the_pause(steps, **variables):
    with serve(*LAUNCHER, FAKE_CUPTI_ALL_OFF="all_off", **variables) as (server, ask):
        ask("start_up")
        eventually(lambda: report("v.rcj")["coverage"]["timing_paused"])
        eventually(Path("all_off").exists)
        ask(f"sleep {steps}")
        server.communicate()
    return load()


def test_race_that_was_not_timed_is_not_judged():
    # The race's new kernels start a burst of timing, which could otherwise come soon enough.
    verdict = after_the_pause("racing_upload", FAKE_CUPTI_STAYS_OFF=1)
    assert (verdict["verdict"], not_judged(verdict)) == ("inconclusive", ["untimed"])


def test_copies_are_not_timed_either():
    after_the_pause("racing_upload", FAKE_CUPTI_STAYS_OFF=1)
    recorded = events("v.rcj")
    timed = {event[1] for event in recorded if event[0] == "WorkRan"}
    late = [event[2] for event in recorded if event[0] == "WorkIssued"][12_000:]
    assert (len(late) > 1, timed.intersection(late)) == (True, set())


def test_race_that_repeats_is_timed_again():
    verdict = after_the_pause("racing_upload racing_upload")
    assert (findings(verdict), not_judged(verdict)) == ({"unordered-access": "likely"}, [])


def test_stall_needs_no_times():
    assert findings(after_the_pause("consumer_first")) == {"waits-for-later-work": "confirmed"}


def test_thorough_times_every_kernel():
    verdict = play("start_up sleep racing_upload", "--thorough")
    assert (verdict["verdict"], verdict["coverage"]["timing_paused"]) == ("unsafe", False)
