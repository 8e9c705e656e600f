"""Which jobs of a folder count, where one of them has no end as it still runs or was killed."""

from pathlib import Path

import pytest
from harness import COMMAND, FAKE_PROGRAM, LIBRARY, report, run, serve

INTO_FOLDER = [COMMAND, "-q", "-o", "out"]
# With no command around it, nothing notes when the process was killed.
LIBRARY_ALONE = {"CUDA_INJECTION64_PATH": LIBRARY, "REPLAYCHECK_OUTPUT": "out"}


def rank_of(job, rank=0):
    return {"REPLAYCHECK_JOB": job, "PMI_RANK": rank, "PMI_SIZE": 2}


def run_safe_job():
    for rank in range(2):
        assert run(*INTO_FOLDER, FAKE_PROGRAM, "plain", **rank_of("later", rank)).returncode == 0


def abort(server):
    server.communicate("abort\n", timeout=60)


@pytest.fixture(autouse=True)
def folders(in_own_folder):
    for name in ("out", "local"):
        Path(name).mkdir()


def test_job_that_still_runs_counts_beside_a_later_one():
    with serve(*INTO_FOLDER, **rank_of("first")) as (_, ask):
        ask("consumer_first")
        run_safe_job()
        assert report("out")["verdict"] == "unsafe"


@pytest.mark.parametrize("journals", ["out", "local"])
@pytest.mark.parametrize(
    ("step", "answer"), [("consumer_first", "unsafe"), ("plain", "inconclusive")]
)
def test_job_that_was_killed_after_a_later_one_began_counts(step, answer, journals):
    options = ["--journal-dir", Path(journals).absolute()]
    with serve(*INTO_FOLDER, *options, **rank_of("first")) as (server, ask):
        ask(step)
        run_safe_job()
        abort(server)
    assert report("out")["verdict"] == answer


def test_last_launch_shows_that_a_killed_job_ran_beside_a_later_one():
    with serve(**LIBRARY_ALONE, **rank_of("first")) as (server, ask):
        ask("consumer_first")
        run_safe_job()
        ask("launch")
        server.kill()
    assert report("out")["verdict"] == "unsafe"


@pytest.mark.parametrize(("command", "variables"), [(INTO_FOLDER, {}), ([], LIBRARY_ALONE)])
def test_job_that_was_killed_before_a_later_one_is_stale(command, variables):
    with serve(*command, **variables, **rank_of("first")) as (server, ask):
        ask("consumer_first")
        abort(server)
    run_safe_job()
    merged = report("out")
    assert (merged["verdict"], merged["job"]["stale"]) == ("safe", 1)


def test_run_that_launched_nothing_is_no_helper_of_a_job_that_was_killed_before():
    with serve(*INTO_FOLDER, **rank_of("first")) as (server, ask):
        ask("plain")
        abort(server)
    run_safe_job()
    run(*INTO_FOLDER, FAKE_PROGRAM, "no_kernel")
    assert report("out")["verdict"] == "inconclusive"
