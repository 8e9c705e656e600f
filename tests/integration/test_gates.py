"""A result that is missing, stale, moved or unreadable never passes."""

import gzip
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    BUILD,
    COMMAND,
    FAKE_NCU,
    FAKE_PROGRAM,
    LIBRARY,
    RECORDINGS,
    check,
    environment,
    load,
    parse,
    report,
    run,
)

GATE = [COMMAND, "-q", "--fail-on", "unsafe"]
HAZARD = f"{FAKE_PROGRAM} consumer_first"
HARMLESS = f"{FAKE_PROGRAM} plain"


def shell(command, script, **variables):
    return run(*command, "--", "sh", "-c", script, **variables)


@pytest.fixture(autouse=True)
def folders(in_own_folder):
    for name in ("out", "local", "tmp"):
        Path(name).mkdir()


@pytest.mark.parametrize(("program", "status"), [(HAZARD, 1), (HARMLESS, 0)])
def test_gate_works_with_no_folder_for_temporary_files(program, status):
    assert shell([*GATE, "-o", "out"], program, TMPDIR="absent").returncode == status
    assert sorted(path.suffix for path in Path("out").iterdir()) == [".json", ".rcj"]


@pytest.mark.parametrize(
    ("afterwards", "named"),
    [
        ("rm -r out", "out/v.rcj: No such file"),
        ("mv out moved", "out/v.rcj: No such file"),
        ("echo spoilt | tee out/v.json >out/v.rcj", "out/v.rcj: it is not a replaycheck journal"),
        ("rm tmp/*", "the list of results"),
        (f"rm tmp/*; {HARMLESS}", "the list of results"),
        (f"{COMMAND} -q -o out/v.json {HARMLESS}", "out/v.json was replaced"),
    ],
)
def test_gate_fails_on_a_lost_result_and_names_it(afterwards, named, tmp_path):
    script = f"{HAZARD}; {afterwards}"
    result = shell([*GATE, "-o", "out/v.json"], script, TMPDIR=tmp_path / "tmp")
    assert result.returncode == 2
    assert named in result.stderr


def test_lost_result_leaves_the_status_alone_without_a_gate():
    assert shell([COMMAND, "-o", "out"], f"{HAZARD}; rm -r out").returncode == 0


def test_gate_fails_on_a_process_that_ran_unchecked():
    assert shell(GATE, HARMLESS, FAKE_DISK_BYTES=0).returncode == 2


def test_gate_fails_on_results_that_went_to_an_inner_command():
    result = shell([*GATE, "-o", "out"], f"{HARMLESS}; {COMMAND} -q -o local {HAZARD}")
    assert (result.returncode, "inside another replaycheck" in result.stderr) == (2, True)


@pytest.mark.parametrize("output", ["v.json", "out/v.json", "out/v"])
def test_verdict_stands_for_all_processes_of_its_command_and_no_earlier_one(output):
    shell([COMMAND, "-q", "-o", output], f"{HARMLESS}; {HAZARD}")
    assert run(COMMAND, "report", output).returncode == 1
    shell([COMMAND, "-q", "-o", output], HARMLESS)
    assert run(COMMAND, "report", output).returncode == 0


def test_command_that_is_killed_early_leaves_no_earlier_result():
    check("plain")
    assert shell([COMMAND, "-o", "v.json"], "kill -KILL $PPID").returncode == -9
    assert run(COMMAND, "report", "v.json").returncode == 3


def test_gate_fails_on_a_rank_that_it_did_not_see():
    result = shell(GATE, f"PMI_RANK=0 PMI_SIZE=3 {HARMLESS}; PMI_RANK=2 PMI_SIZE=3 {HARMLESS}")
    assert result.returncode == 2
    assert "no result from rank 1" in result.stderr


def test_gate_of_one_rank_or_of_one_host_needs_no_others():
    assert shell(GATE, HARMLESS, PMI_RANK=1, PMI_SIZE=3).returncode == 0
    torchrun = "RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 TORCHELASTIC_RUN_ID=x"
    assert shell(GATE, f"{torchrun} {HARMLESS}").returncode == 0


@pytest.mark.parametrize("option", [["-o", "out"], ["-o", "out/v.json"], []])
def test_relative_output_stays_where_the_command_was_given(option):
    Path("tmp/out").mkdir()
    shell([COMMAND, *option], f"cd tmp; {HAZARD}")
    assert list(Path("tmp").rglob("*.json")) == []
    assert report("out" if option else ".")["verdict"] == "unsafe"


@pytest.mark.parametrize("path", ["out/v.json", "out/v.rcj", "out"])
@pytest.mark.parametrize(("later", "status"), [(HAZARD, 1), ("true", 3)])
def test_journal_of_an_earlier_run_is_left_out(path, later, status, tmp_path):
    shell([COMMAND, "-o", "out/v.json"], HARMLESS)
    shell([COMMAND, "-o", "out/v.json", "--journal-dir", tmp_path / "local"], later)
    result = run(COMMAND, "report", path)
    assert result.returncode == status
    assert "out/v.rcj is left out" in result.stderr
    assert run(COMMAND, "report", "--ncu", "-c 1", path).returncode == 2


def test_verdict_of_an_earlier_run_is_left_out():
    check("plain")
    earlier = Path("v.json").read_text()
    check("consumer_first")
    Path("v.json").write_text(earlier)
    result = run(COMMAND, "report", "v.json")
    assert (result.returncode, "v.json is left out" in result.stderr) == (1, True)


@pytest.mark.parametrize("name", ["out/hazard.json", "out/hazard"])
def test_folder_counts_a_verdict_whose_journal_is_elsewhere(name, tmp_path):
    shell([COMMAND, "-o", "out"], HARMLESS)
    shell([COMMAND, "-o", name, "--journal-dir", tmp_path / "local"], HAZARD)
    assert run(COMMAND, "report", "out").returncode == 1


@pytest.mark.parametrize(
    ("output", "keep", "zeros"),
    [("out", 0, 0), ("out", 1, 0), ("out", 300, 0), ("out/v.json", 0, 900)]
    + [("out/v.json", keep, 0) for keep in (1, 6, 10)],
)
def test_damaged_verdict_in_a_folder_is_named(output, keep, zeros, tmp_path):
    shell([COMMAND, "-o", output, "--journal-dir", tmp_path / "local"], HAZARD)
    (path,) = Path("out").iterdir()
    path.write_bytes(path.read_bytes()[:keep] + bytes(zeros))
    shell([COMMAND, "-o", "out"], HARMLESS)
    result = run(COMMAND, "report", "out")
    assert (result.returncode, str(path) in result.stderr) == (2, True)
    document = report("out")
    assert (document["verdict"], str(path) in document["coverage"]["lost"][0]) == (
        "inconclusive",
        True,
    )


@pytest.mark.parametrize("name", ["replaycheck-7.json", "v.json"])
def test_broken_link_in_a_folder_is_named(name):
    shell([COMMAND, "-o", "out"], HARMLESS)
    Path("out", name).symlink_to("gone")
    result = run(COMMAND, "report", "out")
    assert (result.returncode, f"out/{name}: No such file" in result.stderr) == (2, True)


@pytest.mark.parametrize(("end", "cause"), [("", "it is cut short"), ("\0x", "not JSON at byte")])
def test_damage_to_a_verdict_is_put_in_plain_words(end, cause):
    whole = run(COMMAND, "report", "--format", "json", RECORDINGS / "plain.rcj").stdout
    Path("v.json").write_text(whole[:300] + end)
    assert cause in run(COMMAND, "report", "v.json").stderr


def test_command_that_runs_past_its_timeout_is_not_safe():
    result = shell([COMMAND, "-o", "out", "--timeout", 2], f"{HARMLESS}; exec sleep 60")
    assert (result.returncode, report("out")["verdict"]) == (124, "inconclusive")
    assert "failed with a timeout" in report("out")["summary"]


def test_missing_folder_for_journals_leaves_no_earlier_result(tmp_path):
    check("plain")
    check("consumer_first", "--journal-dir", tmp_path / "absent")
    assert run(COMMAND, "report", "v.json").returncode == 1


@pytest.mark.parametrize("output", ["v.json", "out"])
def test_program_that_cannot_be_started_leaves_no_earlier_result(output):
    assert run(COMMAND, "-o", output, FAKE_PROGRAM, "plain").returncode == 0
    assert run(COMMAND, "-o", output, "./misspelt").returncode == 127
    verdict = report(output)
    assert verdict["verdict"] == "inconclusive"
    assert "could not be started" in verdict["coverage"]["lost"][0]


def test_program_that_runs_unchecked_leaves_no_earlier_result(tmp_path):
    check("plain")
    run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "plain", FAKE_DISK_BYTES=0, TMPDIR=tmp_path)
    result = run(COMMAND, "report", "v.json")
    assert (result.returncode, "v.json" in result.stderr) == (2, True)


def launch(*programs, job_id=""):
    """A script that stands for a launcher. The rank of a `None` leaves nothing."""
    variables = f"REPLAYCHECK_JOB={job_id} PMI_SIZE={len(programs)}"
    return "; ".join(
        f"{variables} PMI_RANK={rank} {program}" for rank, program in enumerate(programs) if program
    )


def job(folder, *programs):
    shell([COMMAND, "-o", folder], launch(*programs))


def ranks_with_one_path(*programs):
    for rank, program in enumerate(programs):
        variables = {"PMI_RANK": rank, "PMI_SIZE": len(programs), "REPLAYCHECK_JOB": len(programs)}
        shell([COMMAND, "-q", "-o", "out/v.json"], program, **variables)


@pytest.mark.parametrize("options", [[], ["--ncu", "--set basic"], [RECORDINGS / "plain.rcj"]])
@pytest.mark.parametrize("gone", [None, "out/v-rank1.json"])
def test_verdict_of_the_first_rank_stands_for_the_others(options, gone):
    ranks_with_one_path(HARMLESS, HAZARD)
    if gone:
        Path(gone).unlink()
    assert run(COMMAND, "report", *options, "out/v.json").returncode == 1


@pytest.mark.parametrize("path", ["out//v.json", "./out/v.json", "tmp/../out/v.json"])
def test_other_ranks_are_found_however_the_path_is_spelt(path):
    ranks_with_one_path(HARMLESS, HAZARD)
    assert run(COMMAND, "report", path).returncode == 1


def test_verdict_of_a_launcher_stands_for_its_ranks():
    ranks = f"PMI_RANK=0 PMI_SIZE=2 {HARMLESS}; PMI_RANK=1 PMI_SIZE=2 {HAZARD}"
    shell([COMMAND, "-o", "out/v.json"], f"{FAKE_PROGRAM} no_kernel; {ranks}")
    assert report("out/v.json") == report("out")
    assert report("out/v.json")["verdict"] == "unsafe"
    shell([COMMAND, "-o", "out/v.json"], HARMLESS)
    assert report("out/v.json")["verdict"] == "safe"


@pytest.mark.parametrize("others", [[], [RECORDINGS / "plain.rcj"]])
def test_verdict_of_the_first_rank_does_not_stand_for_an_earlier_job(others):
    ranks_with_one_path(HARMLESS, HARMLESS, HAZARD)
    ranks_with_one_path(HARMLESS, HARMLESS)
    result = run(COMMAND, "report", "out/v.json", *others)
    assert (result.returncode, "1 result of earlier jobs" in result.stdout) == (0, True)


@pytest.mark.parametrize("named", ["out/v-rank2.json", "out/v-rank2.rcj", "./out/v-rank2.json"])
def test_rank_of_an_earlier_job_counts_if_it_is_named(named):
    ranks_with_one_path(HARMLESS, HARMLESS, HAZARD)
    ranks_with_one_path(HARMLESS, HARMLESS)
    assert run(COMMAND, "report", "out/v.json", named).returncode == 1


@pytest.mark.parametrize("order", [1, -1])
def test_rank_of_an_earlier_job_counts_if_it_is_named_beside_its_folder(order):
    ranks_with_one_path(HARMLESS, HARMLESS, HAZARD)
    ranks_with_one_path(HARMLESS, HARMLESS)
    assert run(COMMAND, "report", *["out", "out/v-rank2.json"][::order]).returncode == 1


@pytest.mark.parametrize(("first_folder", "status"), [("tmp", 1), ("out", 0)])
def test_latest_job_of_a_folder_counts_where_journals_share_another(first_folder, status, tmp_path):
    for folder, program in ((first_folder, HAZARD), ("out", HARMLESS)):
        options = ["-o", folder, "--journal-dir", tmp_path / "local"]
        shell([COMMAND, *options], launch(HARMLESS, program))
    assert run(COMMAND, "report", *sorted({first_folder, "out"}), "local").returncode == status


def test_rank_that_is_named_alone_is_said_to_be_only_one():
    ranks_with_one_path(HAZARD, HARMLESS)
    result = run(COMMAND, "report", "out/v-rank1.json")
    assert (result.returncode, "only rank 1 of 2" in result.stderr) == (0, True)


def test_further_process_counts_by_its_journal_alone():
    shell([COMMAND, "-o", "out/v.json"], f"{HARMLESS}; {HAZARD}")
    (further,) = Path("out").glob("v-*.json")
    further.unlink()
    assert run(COMMAND, "report", "out/v.json").returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("style", [{"sort_keys": True, "indent": 4}, {"separators": (",", ":")}])
def test_verdict_that_another_tool_has_saved_is_read_or_named(encoding, style):
    shell([COMMAND, "-o", "out"], HARMLESS)
    text = json.dumps(report(RECORDINGS / "consumer_first.rcj"), **style)
    Path("out/mine.json").write_text(text, encoding, newline="\r\n")
    assert run(COMMAND, "report", "out").returncode == 1
    Path("out/mine.json").write_text(text[:2000], encoding, newline="\r\n")
    result = run(COMMAND, "report", "out")
    assert (result.returncode, "out/mine.json" in result.stderr) == (2, True)


@pytest.mark.parametrize("output", ["out", "out/v.json"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "unsafe_step",
    [
        launch(HAZARD, HARMLESS, HARMLESS),
        launch(HAZARD, HARMLESS, job_id="b"),
        launch(HARMLESS, HAZARD, job_id="b"),
        HAZARD,
    ],
    ids=["larger_job", "first_rank", "second_rank", "no_job"],
)
def test_every_job_and_process_of_a_command_counts(unsafe_step, order, output):
    steps = [launch(HARMLESS, HARMLESS, job_id="a"), unsafe_step][::order]
    shell([COMMAND, "-o", output], "; ".join(steps))
    parts = report(output)["processes"]
    assert sorted(part["verdict"] for part in parts) == ["safe", "unsafe"]
    assert {part["job"]["stale"] for part in parts if "job" in part} == {0}


@pytest.mark.parametrize("order", [1, -1])
def test_rank_is_missed_in_any_job_of_a_command(order):
    steps = [launch(HARMLESS, HARMLESS, job_id="a"), launch(HARMLESS, None, job_id="b")][::order]
    result = shell([*GATE, "-o", "out"], "; ".join(steps))
    assert (result.returncode, "no result from rank 1" in result.stderr) == (2, True)
    assert report("out")["verdict"] == "inconclusive"


def test_jobs_that_ran_side_by_side_both_count():
    later = f"{COMMAND} -q -o out sh -c '{launch(HARMLESS, HARMLESS)}'"
    shell([COMMAND, "-o", "out"], f"({launch(HAZARD, None)}); {later}; ({launch(None, HARMLESS)})")
    assert [part["verdict"] for part in report("out")["processes"]] == ["unsafe", "safe"]


def test_all_of_a_command_counts_if_any_of_it_ran_beside_the_latest():
    later = f"{COMMAND} -q -o out sh -c '{launch(HARMLESS, HARMLESS, job_id='c')}'"
    steps = [
        launch(HAZARD, HARMLESS, job_id="a"),
        launch(HARMLESS, None, job_id="b"),
        later,
        launch(None, HARMLESS, job_id="b"),
    ]
    shell([COMMAND, "-o", "out"], "; ".join(steps))
    answers = sorted(part["verdict"] for part in report("out")["processes"])
    assert answers == ["safe", "safe", "unsafe"]


def test_each_of_several_results_is_named_even_with_no_journal():
    shell([COMMAND, "-o", "out/early.json"], "false")
    job("out", HARMLESS, HARMLESS)
    assert "==> out/early.json" in run(COMMAND, "report", "out").stdout


@pytest.mark.parametrize("outputs", [["out/v.json", "out/v.json"], ["out", "local"]])
def test_ranks_of_two_commands_make_no_whole_job(outputs):
    shell([COMMAND, "-o", outputs[0]], launch(None, HARMLESS))
    shell([COMMAND, "-o", outputs[1]], launch(HARMLESS, None))
    assert run(COMMAND, "report", *outputs).returncode == 3


@pytest.mark.parametrize(("earlier", "status"), [([0], 3), ([0, 1], 0)])
def test_rank_of_another_folder_fills_no_gap_in_a_job_with_no_id(earlier, status):
    for folder, ranks in (("out", earlier), ("local", [0, 1])):
        for rank in ranks:
            shell([COMMAND, "-o", folder], HARMLESS, PMI_RANK=rank, PMI_SIZE=2)
    result = run(COMMAND, "report", "--format", "json", "out", "local")
    assert (result.returncode, len(parse(result.stdout)["processes"])) == (status, 2)


@pytest.mark.parametrize(("second", "status"), [(HARMLESS, 0), (None, 3)])
def test_ncu_command_is_not_safe_for_a_job_that_lacks_a_rank(second, status):
    job("out", HARMLESS, HARMLESS)
    checked = run(COMMAND, "check", "-o", "out", FAKE_NCU, "sh", "-c", launch(HARMLESS, second))
    reported = run(COMMAND, "report", "--ncu", "--set basic", "out")
    for result in (checked, reported):
        named = "no whole result from rank 1" in result.stdout
        assert (result.returncode, named) == (status, second is None)


def test_ncu_command_is_judged_on_an_earlier_job_too():
    job("out", HARMLESS, HAZARD)
    job("out", HARMLESS, HARMLESS)
    result = run(COMMAND, "report", "--ncu", "--set basic", "out")
    assert (result.returncode, "left out" in result.stderr) == (1, False)


def test_earlier_job_does_not_pass_an_ncu_command_for_one_that_launched_nothing():
    job("out", HARMLESS, HARMLESS)
    job("out", *[f"{FAKE_PROGRAM} no_kernel"] * 2)
    assert run(COMMAND, "report", "--ncu", "--set basic", "out").returncode == 3


def check_runs(*scripts, options=(), ncu=(), output="v.json"):
    """Check a program that runs the next of the scripts at each start."""
    cases = "".join(f"{number}) {script};; " for number, script in enumerate(scripts, 1))
    program = f"echo >> starts; case $(wc -l < starts) in {cases}esac"
    Path("starts").unlink(missing_ok=True)
    words = ["--runs", len(scripts), *options, "-o", output, FAKE_NCU, *ncu]
    return run(COMMAND, "check", *words, "sh", "-c", program)


def test_runs_are_compared_rank_by_rank():
    twice = f"sh -c '{HARMLESS}; {HARMLESS}'"
    first, second = launch(HARMLESS, HARMLESS, twice), launch(HARMLESS, twice, HARMLESS)
    result = check_runs(first, second, ncu=["--replay-mode", "application"], output="out")
    assert (result.returncode, "on rank 1 differ" in result.stdout) == (1, True), result.stdout


def test_ncu_command_is_not_safe_for_a_rank_with_no_kernel():
    shell([COMMAND, "-o", "v.json"], "true", PMI_RANK=0, PMI_SIZE=2)
    assert run(COMMAND, "report", "--ncu", "--set basic", "v.json").returncode == 3


@pytest.mark.parametrize(
    ("later", "status"),
    [
        (HARMLESS, 0),
        (HAZARD, 1),
        (f"{HARMLESS}; false", 3),
        ("true", 3),
        (launch(HARMLESS, None), 3),
    ],
    ids=["safe", "unsafe", "failed", "no_cuda", "missing_rank"],
)
def test_each_run_of_a_check_must_pass(later, status):
    result = check_runs(HARMLESS, later, output="out")
    assert (result.returncode, "run 2 does not pass" in result.stderr) == (status, status != 0)


@pytest.mark.parametrize(("options", "status"), [([], 3), (["--fail-on", "inconclusive"], 1)])
def test_later_run_with_no_kernel_shows_in_the_verdict_of_the_first(options, status):
    result = check_runs(HARMLESS, "true", options=options)
    assert (result.returncode, "no kernel was seen in run 2" in result.stdout) == (status, True)
    assert (load()["verdict"], load()["ncu"]["selected"] > 0) == ("inconclusive", True)


@pytest.mark.parametrize(("condition", "status"), [("inconclusive", 1), ("application", 3)])
def test_later_run_with_no_kernel_counts_beside_a_hazard_that_the_gate_allows(condition, status):
    # It hangs kernel replay, but not application replay.
    result = check_runs(f"{FAKE_PROGRAM} host_replies", "true", options=["--fail-on", condition])
    assert (result.returncode, "run 2 does not pass" in result.stderr) == (status, True)


@pytest.mark.parametrize("later", [f"{HAZARD}; false", "true"], ids=["failed", "no_cuda"])
def test_later_run_of_a_check_counts_beside_a_suppressed_finding(later):
    Path("known").write_text("*:.")
    result = check_runs(HAZARD, later, options=["--suppressions", "known"], output="out")
    assert (result.returncode, "run 2 does not pass" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("program", "kernel", "answer"),
    [(HARMLESS, "misspelt", "unsafe"), (f"{HARMLESS}; {HAZARD}", "runs_timer", "safe")],
)
def test_each_run_of_a_check_has_the_verdict_on_the_command(program, kernel, answer):
    check_runs(*[program] * 3, ncu=["-k", kernel])
    for path in ("v.json", "v-2.json", "v-3.json"):
        assert (load(path)["verdict"], "ncu" in load(path)) == (answer, True)


@pytest.mark.parametrize("earlier", ["true", f"{FAKE_PROGRAM} no_kernel", f"{HARMLESS}; false"])
def test_unsafe_run_counts_after_an_inconclusive_one(earlier):
    for scripts in ([earlier, HAZARD], [HARMLESS, earlier, HAZARD]):
        result = check_runs(*scripts)
        assert (result.returncode, "waits-for-later-work" in result.stdout) == (1, True)
        assert f"run {len(scripts)} does not pass" in result.stderr


def test_later_hazard_that_the_gate_allows_is_shown_once():
    result = check_runs(HARMLESS, HAZARD, HAZARD, options=["--fail-on", "inconclusive"])
    assert (result.returncode, result.stdout.count("==> ")) == (0, 2)
    assert "run 2 passes, but is unsafe" in result.stderr


def test_suppression_counts_its_hits_in_all_runs():
    Path("known").write_text("waits-for-later-work:.")
    result = check_runs(HARMLESS, HAZARD, HAZARD, options=["--suppressions", "known"])
    assert (result.returncode, "2 hits" in result.stderr) == (0, True), result.stderr
    assert load("v-3.json")["suppressions"][0]["hits"] == 1


def test_interrupted_check_does_not_pass_for_all_its_runs():
    graceful = (
        f"trap 'exit 0' TERM; {HARMLESS}; kill $PPID; for _ in $(seq 200); do sleep 0.1; done"
    )
    result = check_runs(graceful, HARMLESS)
    assert (result.returncode, load()["verdict"]) == (3, "inconclusive")
    assert "after run 1 of 2" in load()["coverage"]["lost"][0]


@pytest.mark.parametrize("order", [1, -1])
def test_run_with_no_launch_counts_beside_a_suppressed_difference(order):
    Path("known").write_text("nondeterministic-launches:*")
    scripts = [f"{FAKE_PROGRAM} no_kernel", HARMLESS][::order]
    application = ["--replay-mode", "application"]
    result = check_runs(*scripts, options=["--suppressions", "known"], ncu=application)
    assert (result.returncode, "1 hit" in result.stderr) == (3, True), result.stderr


def test_run_that_never_starts_leaves_no_earlier_result():
    assert check_runs(HARMLESS, HARMLESS, HARMLESS).returncode == 0
    run(COMMAND, "check", "--runs", 3, "-o", "v.json", FAKE_NCU, "./misspelt")
    for path in ("v.json", "v-2.json", "v-3.json"):
        assert run(COMMAND, "report", path).returncode == 3


def test_check_that_sees_no_kernel_fails_its_gate():
    assert run(COMMAND, "check", "--fail-on", "inconclusive", FAKE_NCU, "true").returncode == 1


def test_ranks_of_two_checks_make_no_whole_job():
    for ranks in (launch(HARMLESS, HARMLESS), launch(HARMLESS, None)):
        run(COMMAND, "check", "-o", "v.json", FAKE_NCU, "sh", "-c", ranks)
    assert report("v.json")["job"]["missing"] == [1]


@pytest.mark.parametrize("options", [[], ["--ncu", "--set basic"]])
@pytest.mark.parametrize(("ending", "status"), [("true", 0), ("false", 3)])
def test_rank_that_only_starts_cuda_must_end_well(ending, status, options):
    ranks_with_one_path(HARMLESS, f"{FAKE_PROGRAM} no_kernel; {ending}")
    assert run(COMMAND, "report", *options, "out").returncode == status


def test_failed_run_counts_though_the_ncu_command_selects_nothing_in_it():
    shell([COMMAND, "-o", "out"], HARMLESS)
    shell([COMMAND, "-o", "local"], f"{FAKE_PROGRAM} no_kernel; false")
    result = run(COMMAND, "report", "--ncu", "--set basic", "out", "local")
    assert (result.returncode, "the program failed" in result.stdout) == (3, True)


@pytest.mark.parametrize("start", ["", "REPLAYCHECK_BEGAN=$began "], ids=["later", "same_instant"])
def test_failed_command_is_no_helper_of_one_that_ran_beside_it(start):
    failed = f"{COMMAND} -q -o out sh -c '{start}{FAKE_PROGRAM} no_kernel; false'"
    shell([COMMAND, "-o", "out"], f"export began=$REPLAYCHECK_BEGAN; {failed}; {HARMLESS}")
    assert run(COMMAND, "report", "out").returncode == 3


@pytest.mark.parametrize("options", [[], ["--ncu", "--set basic"]])
def test_journal_in_another_path_stands_for_its_verdict(options, tmp_path):
    shell([COMMAND, "-o", "out", "--journal-dir", tmp_path / "local"], HARMLESS)
    both = run(COMMAND, "report", *options, "out", "local")
    assert (both.returncode, both.stdout) == (0, run(COMMAND, "report", *options, "local").stdout)


def test_unsafe_rank_that_is_left_out_is_named():
    job("out", HARMLESS, HAZARD)
    (unsafe,) = (path for path in Path("out").glob("*.rcj") if report(path)["verdict"] == "unsafe")
    job("out", HARMLESS, HARMLESS)
    result = run(COMMAND, "report", "out")
    assert (result.returncode, f"{unsafe}, which is unsafe, and 1 more" in result.stderr) == (
        0,
        True,
    )


@pytest.mark.parametrize(("first", "status"), [(HARMLESS, 0), (f"{FAKE_PROGRAM} no_kernel", 1)])
def test_idle_rank_passes_a_gate_only_beside_one_that_works(first, status):
    gate = ["--fail-on", "unsafe,inconclusive"]
    ranks = launch(first, f"{FAKE_PROGRAM} no_kernel")
    assert shell([COMMAND, *gate, "-o", "out"], ranks).returncode == status
    assert run(COMMAND, "report", *gate, "out").returncode == status


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("false", 3), ("kill -KILL $PPID", 3)])
def test_rank_that_never_starts_cuda_must_end_well(script, status):
    ranks_with_one_path(HARMLESS, HARMLESS)
    ranks_with_one_path(HARMLESS, script)
    assert run(COMMAND, "report", "out").returncode == status


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: b"<Error>AccessDenied</Error>",
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-16-le"),
        lambda text: f"epoch 1\n{text}".encode(),
    ],
    ids=["error_page", "archive", "no_byte_order_mark", "after_other_output"],
)
def test_file_that_only_claims_to_be_json_is_named(spoil):
    shell([COMMAND, "-o", "out"], HARMLESS)
    Path("out/mine.json").write_bytes(spoil(json.dumps(report(RECORDINGS / "consumer_first.rcj"))))
    result = run(COMMAND, "report", "out")
    assert (result.returncode, "out/mine.json" in result.stderr) == (2, True)


@pytest.mark.parametrize("path", ["out", "out/v.json"])
@pytest.mark.parametrize("name", ["out/v-1234.json", "out/v-rank1.json"])
@pytest.mark.parametrize(("text", "status"), [("", 2), ('{"loss": 1}', 0)])
def test_empty_file_with_the_name_of_a_further_verdict_is_named(path, name, text, status):
    shell([COMMAND, "-o", "out/v.json"], HARMLESS)
    Path(name).write_text(text)
    result = run(COMMAND, "report", path)
    assert (result.returncode, name in result.stderr) == (status, status != 0)


def test_timeout_says_that_only_a_leftover_was_ended():
    result = shell([COMMAND, "--timeout", 1], "sleep 60 &")
    assert (result.returncode, "what sh left behind was ended" in result.stderr) == (124, True)


def test_each_job_that_is_named_counts():
    job("out", HAZARD, HARMLESS)
    job("local", HARMLESS, HARMLESS)
    total = parse(run(COMMAND, "report", "--format", "json", "out", "local/").stdout)
    assert [part["verdict"] for part in total["processes"]] == ["unsafe", "safe"]


def test_quick_rerun_of_a_job_with_no_id_replaces_each_of_its_ranks():
    for _ in range(2):
        for rank in range(2):
            run(COMMAND, "-o", "out", FAKE_PROGRAM, "plain", PMI_RANK=rank, PMI_SIZE=2)
    merged = report("out")
    assert (merged["verdict"], merged["job"]["stale"]) == ("safe", 2)


def test_rank_of_the_last_job_does_not_stand_in_for_a_missing_one():
    job("out", HARMLESS, HARMLESS)
    job("out", HARMLESS, None)
    assert (report("out")["job"]["missing"], report("out")["job"]["stale"]) == ([1], 2)


def test_idle_launcher_of_an_earlier_job_goes_with_that_job():
    for _ in range(2):
        job("out", f"{HARMLESS}; {FAKE_PROGRAM} no_kernel", HARMLESS)
    assert (report("out")["verdict"], report("out")["job"]["stale"]) == ("safe", 2)


def test_empty_name_suppresses_nothing():
    Path("known").write_text("*:^$")
    journal = RECORDINGS / "consumer_first.rcj"
    assert run(COMMAND, "report", "--suppressions", "known", journal).returncode == 1


@pytest.mark.parametrize("redirect", [">", ">>"])
def test_verdict_on_redirected_output_spoils_nothing(redirect):
    Path("log").write_text("before\n")
    program = f"sh -c 'echo first; {HARMLESS}; echo last'"
    run("sh", "-c", f"{COMMAND} -q -o /dev/stdout {program} {redirect}log")
    head, rest = Path("log").read_text().split("{", 1)
    verdict, tail = rest.rsplit("}", 1)
    assert parse("{" + verdict + "}")["verdict"] == "safe"
    earlier = ["before"] if redirect == ">>" else []
    assert (head + tail).split() == [*earlier, "first", "right", "last"]


def test_other_files_in_a_folder_change_nothing():
    shell([COMMAND, "-o", "out"], HARMLESS)
    alone = run(COMMAND, "report", "--format", "json", "out").stdout
    Path("out/copy.json").write_text(alone)
    Path("out/settings.json").write_text('{"run": 1, "schema_version": 4}')
    Path("out/broken.json").write_text('{"run":')
    Path("out/empty.json").touch()
    os.mkfifo("out/pipe.json")
    result = run(COMMAND, "report", "--format", "json", "out")
    assert (result.returncode, result.stdout, result.stderr) == (0, alone, "")


def record_ends(journal):
    """Where each record of a closed journal ends, from its header on."""
    ends = [16]
    while ends[-1] < len(journal):
        ends.append(ends[-1] + 8 * int.from_bytes(journal[ends[-1] + 1 : ends[-1] + 4], "little"))
    return ends


def test_journal_that_lacks_any_whole_record_is_not_safe():
    assert check("plain")["verdict"] == "safe"
    journal = Path("v.rcj").read_bytes()
    ends = record_ends(journal)
    assert len(ends) > 10
    for start, end in itertools.pairwise(ends):
        Path("less.rcj").write_bytes(journal[:start] + journal[end:])
        assert report("less.rcj")["verdict"] == "inconclusive", start


def test_journal_that_is_cut_between_records_passes_for_no_idle_helper():
    shell([COMMAND, "-o", "out"], f"{HARMLESS}; {HARMLESS}")
    path = min(Path("out").glob("*.rcj"))
    journal = path.read_bytes()
    for end in record_ends(journal)[:-1]:
        path.write_bytes(journal[:end])
        assert run(COMMAND, "report", "out").returncode == 3, end


def test_cut_journal_is_named_as_the_cause():
    Path("cut.rcj").write_bytes((RECORDINGS / "plain.rcj").read_bytes()[:-20])
    assert "cut short" in run(COMMAND, "report", "--format", "sarif", "cut.rcj").stdout
    several = run(COMMAND, "report", "--format", "sarif", "cut.rcj", RECORDINGS / "plain.rcj")
    assert "cut.rcj)" in several.stdout
    assert (
        "cut.rcj may be incomplete: the journal is cut" in run(COMMAND, "kernels", "cut.rcj").stderr
    )


def test_trace_names_what_it_lacks():
    Path("cut.rcj").write_bytes((RECORDINGS / "plain.rcj").read_bytes()[:-20])
    trace = [COMMAND, "report", "--format", "trace"]
    assert "may be incomplete: the journal is cut" in run(*trace, "cut.rcj").stderr
    check("consumer_first")
    Path("v.rcj").unlink()
    result = run(*trace, "v.json", RECORDINGS / "plain.rcj")
    assert (result.returncode, "needs the journal of v.json" in result.stderr) == (2, True)


def test_empty_folder_is_named_in_the_document():
    result = run(COMMAND, "report", "--format", "json", RECORDINGS / "plain.rcj", "out")
    verdict = parse(result.stdout)
    assert (result.returncode, verdict["verdict"]) == (2, "inconclusive")
    assert verdict["coverage"]["lost"] == ["there is no journal (.rcj) or verdict in out"]


def test_quiet_gate_says_which_condition_holds():
    result = shell([COMMAND, "-q", "--fail-on", "inconclusive,unsafe"], HAZARD)
    assert (result.returncode, result.stderr) == (
        1,
        "replaycheck: failing, as --fail-on unsafe holds\n",
    )


def test_gate_names_the_rule_of_a_finding_that_the_report_leaves_out():
    result = run(COMMAND, "report", "--fail-on", "range", RECORDINGS / "event_pipeline.rcj")
    assert (result.returncode, "range-missing" in result.stdout) == (1, False)
    assert "--fail-on range holds for range-missing" in result.stderr


def test_empty_name_of_a_suppression_file_is_refused():
    result = shell([COMMAND, "--suppressions", ""], "true")
    assert (result.returncode, "--suppressions: the file's name is empty" in result.stderr) == (
        2,
        True,
    )


def test_journal_that_is_cut_while_it_is_read_gives_a_message():
    # The trace is printed as the journal is read, so a full pipe stops the command half way.
    check("flood")
    command = [COMMAND, "report", "--format", "trace", "v.rcj"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        process.stdout.read(1)
        os.truncate("v.rcj", 0)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 2
    assert f"{os.path.realpath('v.rcj')} was cut short while it was read" in said.decode()


@pytest.mark.skipif(BUILD.name == "address", reason="that sanitizer needs more memory to start")
def test_lack_of_memory_is_said_wherever_it_comes():
    check("flood")
    ends = set()
    for kilobytes in range(1000, 8000, 100):
        result = run("sh", "-c", f"ulimit -d {kilobytes}; exec {COMMAND} report v.rcj")
        ends.add((result.returncode, result.stderr))
    assert ends == {(2, "replaycheck: out of memory\n"), (0, "")}


def test_idle_helper_does_not_spoil_its_run():
    script = f"{FAKE_PROGRAM} no_kernel; {HARMLESS}"
    assert shell([COMMAND, "--fail-on", "inconclusive", "-o", "out"], script).returncode == 0
    verdict = report("out")
    assert (verdict["verdict"], "processes" in verdict) == ("safe", False)


def test_run_that_launched_nothing_is_no_helper_of_one_in_another_folder():
    idle = f"env -i PATH=/usr/bin:/bin {COMMAND} -q -o local true"
    shell([COMMAND, "-o", "out"], f"{idle}; {HARMLESS}")
    assert run(COMMAND, "report", "out").returncode == 0
    assert run(COMMAND, "report", "out", "local").returncode == 3


def test_launcher_in_a_folder_of_its_own_goes_with_its_job():
    ranks = f"PMI_RANK=0 PMI_SIZE=2 {HARMLESS}; PMI_RANK=1 PMI_SIZE=2 {HARMLESS}"
    script = f"PLACE=local {FAKE_PROGRAM} no_kernel; {ranks}"
    shell([COMMAND, "-o", "%q{PLACE}/"], script, PLACE="out")
    assert run(COMMAND, "report", "local").returncode == 3
    assert run(COMMAND, "report", "out", "local").returncode == 0


def test_helper_that_failed_does_spoil_it():
    shell([COMMAND, "-o", "out"], f"{FAKE_PROGRAM} no_kernel 1; {HARMLESS}")
    assert report("out")["verdict"] == "inconclusive"


@pytest.mark.parametrize("later", [f"{FAKE_PROGRAM} no_kernel", "true"])
def test_earlier_run_does_not_pass_for_one_that_launched_nothing(later):
    shell([COMMAND, "-o", "out"], HARMLESS)
    shell([COMMAND, "-o", "out"], later)
    assert run(COMMAND, "report", "out").returncode == 3


def test_several_results_are_one_document_with_the_gravest_answer():
    journals = [RECORDINGS / f"{name}.rcj" for name in ("plain", "consumer_first", "graph_chain")]
    parts = [report(journal) for journal in journals]
    text = run(COMMAND, "report", "--format", "json", *journals).stdout
    total = parse(text)
    assert (total["verdict"], total["processes"]) == ("unsafe", parts)
    assert total["coverage"]["launches"] == sum(part["coverage"]["launches"] for part in parts)
    Path("sum.json").write_text(text)
    assert report("sum.json") == total
    for form in ("sarif", "trace"):
        assert json.loads(run(COMMAND, "report", "--format", form, *journals).stdout)


@pytest.mark.parametrize("subcommand", ["report", "kernels"])
def test_report_that_cannot_be_written_fails(subcommand):
    with Path("/dev/full").open("w") as full:
        command = [COMMAND, subcommand, RECORDINGS / "plain.rcj"]
        assert subprocess.call(command, stdout=full, env=environment()) == 2


@pytest.mark.parametrize("device", ["/dev/null", "/dev/stderr"])
def test_device_as_output_leaves_no_file(device, tmp_path):
    before = set(Path("/dev").iterdir())
    script = f"{HARMLESS}; {HAZARD}"
    result = shell([*GATE, "-o", device], script, TMPDIR=tmp_path / "tmp")
    assert result.returncode == 1
    assert result.stderr.count('"schema_version"') == (2 if device == "/dev/stderr" else 0)
    variables = {"CUDA_INJECTION64_PATH": LIBRARY, "REPLAYCHECK_OUTPUT": device}
    assert "safe: " in run(FAKE_PROGRAM, "plain", TMPDIR=tmp_path / "tmp", **variables).stderr
    assert (set(Path("/dev").iterdir()), os.listdir("tmp")) == (before, [])


def test_findings_are_folded_and_can_still_be_suppressed():
    rank = {"PMI_RANK": 0, "PMI_SIZE": 2}
    verdict = check("many_collectives", **rank)
    listed = [finding for finding in verdict["findings"] if finding["rule"] == "waits-for-peer"]
    assert [finding["folded"] for finding in listed if "folded" in finding] == [30]
    assert sum(finding["count"] for finding in listed) == 130
    assert "110 more findings" in run(COMMAND, "report", "v.json").stdout
    Path("known").write_text("waits-for-peer:^ncclDevKernel_\n")
    gate, program = [*GATE, "-o", "v.json"], [FAKE_PROGRAM, "many_collectives"]
    assert run(*gate, *program, **rank).returncode == 1
    assert run(*gate, "--suppressions", "known", *program, **rank).returncode == 0
    assert load()["suppressions"][0]["hits"] == 130


def test_moved_folder_gives_the_same_result():
    shell([COMMAND, "-o", "out"], HAZARD)
    before = report("out")
    shutil.move("out", "moved")
    assert report("moved") == before
