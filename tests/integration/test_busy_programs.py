"""Programs that do one thing very often are not held up, and are not remembered for ever."""

from collections import Counter
from pathlib import Path

import pytest
from harness import check, events, findings


@pytest.mark.parametrize("scenario", ["capture_during_hold", "capture_during_drain"])
def test_capture_ends_a_hold(scenario):
    # The hold would outlast the program's own limits.
    verdict = check(scenario, "--patience-ms", 30_000)
    assert findings(verdict) == {}


def test_wait_whose_hold_was_ended_stays_open():
    verdict = check("capture_during_hold", "--patience-ms", 30_000)
    assert verdict["verdict"] == "inconclusive"
    assert "stream-capture" in {gap["reason"] for gap in verdict["coverage"]["not_judged"]}


def test_captures_beside_launches_give_no_false_alarm():
    # It repeats one kernel 2,000 times, so the warning is right.
    assert findings(check("captures_beside_launches")).keys() <= {"launch-flood"}


def test_holds_stop_once_a_handshake_is_known():
    verdict = check("many_handshakes")
    assert findings(verdict)["waits-for-host-thread"] == "confirmed"
    # The watches of host memory are holds too, and their number depends on the run's length.
    watches = Counter(event[0] for event in events("v.rcj"))["HostMemoryWatched"]
    assert verdict["coverage"]["probe"]["held"] - watches <= 5


def test_journal_grows_after_the_program_has_taken_its_descriptor():
    verdict = check("closes_descriptors")
    assert (verdict["verdict"], verdict["coverage"]["launches"]) == ("safe", 5001)


@pytest.mark.skipif(not Path("/proc/self/syscall").exists(), reason="waits of threads are hidden")
def test_watch_ends_once_no_thread_can_write():
    assert check("threads_sleep", "--patience-ms", 8000)["verdict"] == "safe"
    journal = list(events("v.rcj"))
    assert ["HostMemoryWatched", 1, 0] in journal
    ((start, end),) = [event[5:7] for event in journal if event[0] == "Held"]
    assert end - start < 8000 * 10**6


@pytest.mark.parametrize("scenario", ["threads_sleep_with_time_limit", "signal_wakes_writer"])
def test_watch_outlasts_a_sleep_that_can_end_by_itself(scenario):
    verdict = check(scenario, "--patience-ms", 1000)
    assert "restore-undoes-host-writes" in findings(verdict)


@pytest.mark.parametrize(
    ("scenario", "retirement", "at_least"),
    [
        ("stream_for_each_task", "StreamRetired", 900),
        ("thread_for_each_task", "ThreadRetired", 150),
    ],
)
def test_what_has_long_gone_is_retired(scenario, retirement, at_least):
    assert findings(check(scenario)) == {"waits-for-later-work": "confirmed"}
    assert Counter(event[0] for event in events("v.rcj"))[retirement] >= at_least
