"""Whatever happens, the program's output and status stay, and lost evidence is never safe."""

import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    FAKE_PROGRAM,
    FAKES,
    LIBRARY,
    check,
    environment,
    findings,
    load,
    report,
    run,
)

NEEDED_CUPTI_CALLS = [
    "cuptiGetVersion",
    "cuptiSubscribe",
    "cuptiEnableCallback",
    "cuptiGetCallbackName",
    "cuptiActivityRegisterCallbacks",
    "cuptiActivityEnable",
    "cuptiActivityGetNextRecord",
    "cuptiActivityFlushAll",
]


def lost(verdict):
    assert verdict["verdict"] == "inconclusive"
    (reason,) = verdict["coverage"]["lost"]
    return reason


@pytest.mark.parametrize(
    ("scenario", "launches"),
    [("flood", 25_000), ("many_threads", 6401), ("fork", 2), ("change_folder", 1)],
)
def test_every_launch_is_counted(scenario, launches):
    verdict = check(scenario)
    assert (verdict["verdict"], verdict["coverage"]["launches"]) == ("safe", launches)


def test_exit_while_other_threads_launch():
    for _ in range(5):
        # How many launches the threads make before the exit is left to chance.
        assert findings(check("exit_while_launching")).keys() <= {"launch-flood"}


def test_stream_destroyed_before_the_launch_of_its_host_function_returns():
    assert check("destroy_after_function", FAKE_SLOW_RETURN=1)["verdict"] == "safe"


def test_child_process_gets_a_verdict_of_its_own(tmp_path):
    result = run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "fork_and_exec")
    assert (result.returncode, result.stdout) == (0, "right\nright\n")
    (child,) = tmp_path.glob("v-*.json")
    assert (load()["verdict"], load(child)["verdict"]) == ("safe", "unsafe")


@pytest.mark.parametrize(
    ("scenario", "answer"),
    [("killed_when_safe", "inconclusive"), ("killed_after_hazard", "unsafe")],
)
def test_killed_program_still_gets_a_verdict(scenario, answer):
    assert run(COMMAND, "-o", "v.json", FAKE_PROGRAM, scenario).returncode == 128 + signal.SIGKILL
    assert (load()["verdict"], load()["coverage"]["complete"]) == (answer, False)


def test_journal_of_a_killed_program_reads_without_the_launcher():
    run(FAKE_PROGRAM, "killed_after_hazard", LD_PRELOAD=LIBRARY, REPLAYCHECK_OUTPUT="v.json")
    assert not Path("v.json").exists()
    assert findings(report("v.rcj")) == {"waits-for-later-work": "confirmed"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_live_journal_reads_and_signals_are_passed_on(number):
    command = [COMMAND, "-o", "v.json", FAKE_PROGRAM, "wait_for_signal"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        assert report("v.rcj")["coverage"]["launches"] == 1
        launcher.send_signal(number)
    assert launcher.returncode == 128 + number
    assert load()["verdict"] == "inconclusive"


def test_size_limit_is_never_silent():
    assert "size limit" in lost(check("flood", "--max-journal-mb", 1))


def test_disk_that_fills_up():
    assert "No space left" in lost(check("flood", FAKE_DISK_BYTES=200_000))


def test_disk_that_is_full_from_the_start(tmp_path):
    result = run(COMMAND, FAKE_PROGRAM, "plain", 7, FAKE_DISK_BYTES=0, TMPDIR=tmp_path)
    assert (result.returncode, result.stdout) == (7, "right\n")
    (message,) = result.stderr.splitlines()
    assert "No space left on device; the program runs unchecked" in message
    assert list(tmp_path.iterdir()) == []


def test_limit_on_file_size():
    script = f"ulimit -f 400; exec {FAKE_PROGRAM} flood"
    assert run(COMMAND, "-o", "v.json", "sh", "-c", script).stdout == "right\n"
    assert "size limit" in lost(load())


def test_failure_to_pause_the_timing():
    assert check("flood", FAKE_CUPTI_FAIL="cuptiActivityDisable")["verdict"] == "safe"


def test_missing_cupti():
    assert "absent.so" in lost(check("plain", "--cupti", "./absent.so"))


def test_library_that_is_not_cupti():
    assert "is not the CUPTI" in lost(check("plain", "--cupti", FAKES / "libcuda.so.1"))


def test_taken_cupti():
    assert "taken by another profiler" in lost(check("plain", FAKE_CUPTI_TAKEN=1))


def test_dropped_records():
    assert "dropped" in lost(check("plain", FAKE_CUPTI_DROP=1))


def test_cupti_12_works():
    assert check("racing_upload", FAKE_CUPTI_VERSION=24)["verdict"] == "unsafe"


def test_records_of_an_unknown_cupti_are_not_read():
    assert "newer than this" in lost(check("racing_upload", FAKE_CUPTI_VERSION=140000))


@pytest.mark.parametrize("call", NEEDED_CUPTI_CALLS)
def test_failure_of_a_needed_cupti_call(call):
    assert "CUPTI" in lost(check("racing_upload", FAKE_CUPTI_FAIL=call))


@pytest.mark.parametrize(
    "call", ["cuptiGetResultString", "cuptiGetGraphNodeId", "cuptiActivityGetNumDroppedRecords"]
)
def test_failure_of_another_cupti_call_hides_no_hazard(call):
    assert check("siblings", FAKE_CUPTI_FAIL=call)["verdict"] == "unsafe"
