"""`replaycheck capture` and `replay`, over the fake driver."""

import shutil
from pathlib import Path

import pytest
from harness import COMMAND, FAKE_NCU, FAKE_PROGRAM, ROOT, run

STEP = "runs_timer 1 1  runs_timer 4 30  "


def capture(scenario, *words, **variables):
    return run(COMMAND, "capture", *words, "--", FAKE_PROGRAM, scenario, **variables)


def capsules():
    return sorted(Path("capsules").iterdir())


def saved(scenario, *words):
    result = capture(scenario, *words)
    assert (result.returncode, result.stdout) == (0, "right\n"), result.stderr
    return capsules()


def replay(*words, **variables):
    return run(COMMAND, "replay", *words, **variables)


@pytest.mark.parametrize("source", ["cupti", "driver"])
def test_launches_run_alone_and_share_equal_blocks(source):
    first, second = saved("large_copies", "-c", "2", "--source", source)
    assert first.stat().st_mode & 0o777 == 0o700
    files = {path.stat().st_ino: path.stat().st_size for path in Path("capsules").glob("*/*.zst")}
    # Both capsules have the source, and a change that equals it.
    assert 36 << 20 < sum(files.values()) < 38 << 20
    shutil.rmtree(first)
    shutil.copytree(second, "a copy")
    result = replay(second, "a copy", "--repeat", "2")
    assert (result.returncode, result.stdout.count(": identical\n")) == (0, 2), result.stderr


@pytest.mark.parametrize("scenario", ["consumer_first", "set_after", "behind_pointer"])
def test_waiter_does_not_block_the_program_and_replays_without_waiting(scenario):
    (capsule,) = saved(scenario, "-k", "regex:^waits")
    for _ in range(2):
        result = replay(capsule)
        assert (result.returncode, ": identical" in result.stdout) == (0, True), result.stderr
        assert "4 bytes that others wrote are in place" in result.stdout
        assert ((capsule / "answers").exists(), result.stderr) == (True, "")


@pytest.mark.parametrize("source", ["cupti", "driver"])
@pytest.mark.parametrize("scenario", ["result_is_overwritten", "behind_gate"])
def test_busy_stream_pauses_while_the_memory_is_read(scenario, source):
    result = replay(*saved(scenario, "--source", source))
    assert (result.returncode, ": identical" in result.stdout) == (0, True), result.stdout


@pytest.mark.parametrize("scenario", ["result_is_overwritten", "behind_gate"])
def test_stream_that_cannot_be_paused_runs_as_it_would(scenario):
    result = capture(scenario, FAKE_NO_MAPPING=1)
    assert (result.returncode, result.stdout, capsules()) == (1, "right\n", [])
    assert "could not be paused" in result.stderr


@pytest.mark.parametrize("scenario", ["needs_no_dependent", "released_without_dependent"])
def test_waiter_that_ends_without_its_dependent_launch_is_saved(scenario):
    assert ": identical" in replay(*saved(scenario)).stdout


@pytest.mark.parametrize(
    ("scenario", "given"),
    [("dependent_follows", "12 bytes"), ("ordinary_launch_follows", "4 bytes")],
)
def test_stream_pauses_behind_dependent_launches_and_before_any_other(scenario, given):
    result = replay(*saved(scenario))
    assert ": identical" in result.stdout
    assert f"{given} that others wrote are in place" in result.stdout


def test_dependent_launch_of_a_blocked_waiter_is_refused():
    result = capture("dependent_follows", "-c", "2")
    assert (result.returncode, result.stdout, len(capsules())) == (1, "right\n", 1)
    assert "runs_signal, as it starts while the kernel before it runs" in result.stderr


def test_waiter_that_has_ended_is_saved_before_the_next_launch():
    assert capture("dies_after_next_launch").returncode == 0
    assert ": identical" in replay(*capsules()).stdout


def test_guarded_input_is_an_answer_and_the_sum_made_from_it_is_none():
    result = replay(*saved("counts_late_input"))
    assert ": identical" in result.stdout
    assert "8 bytes that others wrote are in place" in result.stdout


def test_output_that_is_only_guessed_to_be_polled_is_no_answer():
    result = replay(*saved("adds_late_payload"))
    assert ": identical" in result.stdout
    assert "8 bytes that others wrote are in place" in result.stdout


def test_variables_are_carried_and_followed():
    result = replay("--timeout", "5", *saved("waits_through_variables", "-c", "2"))
    assert (result.returncode, result.stdout.count(": identical\n")) == (0, 2), result.stdout
    assert result.stdout.count("4 bytes that others wrote are in place") == 2


@pytest.mark.parametrize("source", ["cupti", "driver"])
@pytest.mark.parametrize(("scenario", "status"), [("in_clusters", 0), ("plain", 2)])
def test_cluster_is_carried(scenario, status, source):
    result = replay(*saved(scenario, "--source", source), FAKE_NEEDS_CLUSTER=1)
    assert (result.returncode, ": identical" in result.stdout) == (status, status == 0)


def test_ncu_sees_one_launch_and_none_of_the_trials():
    (capsule,) = saved("consumer_first")
    result = run(FAKE_NCU, "--export", "alone.ncu-rep", COMMAND, "replay", capsule)
    assert (result.returncode, ": identical" in result.stdout) == (0, True), result.stderr
    assert Path("alone.ncu-rep").read_text().split()[::3] == ["waits_volatile"]


def test_waiter_that_would_give_up_gets_its_answer():
    result = replay(*saved("gives_up"))
    assert (result.returncode, "4 bytes that others wrote" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    "variables", [{"FAKE_AWAY_AT_LAUNCH_MS": 700}, {"CUDA_LAUNCH_BLOCKING": 1}]
)
def test_answer_is_found_on_a_shared_gpu_and_with_blocking_launches(variables):
    result = replay(*saved("behind_pointer", "-k", "regex:^waits"), **variables)
    assert (result.returncode, ": identical" in result.stdout) == (0, True), result.stdout
    assert "as 4 bytes that others wrote are in place" in result.stdout


def test_answers_of_another_capsule_are_found_anew():
    saved("behind_pointer", "-k", "regex:^waits")
    first, second = saved("consumer_first")
    replay(first)
    shutil.copy(first / "answers", second)
    assert ": identical" in replay("--timeout", "5", second).stdout


def test_odd_folder_and_options_that_are_no_filters_change_nothing():
    result = capture("plain", "-o", "a\n%p 'b'", "--replay-mode", "range", "--set", "full")
    assert (result.returncode, len(list(Path("a\n%p 'b'").iterdir()))) == (0, 1), result.stderr


@pytest.mark.parametrize("copies", [1, 2])
def test_waiter_with_no_fixed_answer_runs_with_its_loop_cut(copies):
    (capsule,) = saved("flag_is_taken_back")
    result = replay(*[capsule] * copies)
    assert (result.returncode, result.stdout.count(": identical\n")) == (0, copies), result.stderr
    assert result.stdout.count("to leave after one round") == copies
    assert run(FAKE_NCU, "--export", "alone.ncu-rep", COMMAND, "replay", capsule).returncode == 0
    assert Path("alone.ncu-rep").read_text().split()[::3] == ["waits_volatile"]


def test_work_that_a_cut_loop_skips_is_not_given_as_an_answer():
    result = replay(*saved("flag_is_taken_back"), FAKE_CUT_SKIPS_WORK=1)
    assert (result.returncode, "unfaithful: it leaves 4 bytes" in result.stdout) == (1, True)


def test_waiter_that_nothing_frees_is_unfaithful():
    result = replay(*saved("flag_is_taken_back"), FAKE_WAITS_ELSEWHERE=1)
    assert (result.returncode, "no fixed answer frees it" in result.stdout) == (1, True)


def test_memory_that_was_not_carried_is_never_taken_for_right():
    (capsule,) = saved("copies_from_heap")
    result = replay(capsule, capsule)
    assert (result.returncode != 0, "identical" in result.stdout) == (True, False)


def test_kernel_that_writes_a_surface_is_refused():
    Path("script").write_text("runs_surface_store 1 1")
    result = capture("scripted")
    assert (result.returncode, result.stdout, capsules()) == (1, "right\n", [])
    assert "as it writes to a surface" in result.stderr


@pytest.mark.parametrize("from_saved_run", [False, True])
def test_top_takes_a_typical_launch(from_saved_run):
    Path("script").write_text(STEP * 4)
    run(COMMAND, "-o", "run/", "--", FAKE_PROGRAM, "scripted")
    result = capture("scripted", "--top", "1", *["--from", "run"] * from_saved_run)
    assert (result.returncode, result.stdout.count("right")) == (0, 2 - from_saved_run)
    (capsule,) = capsules()
    run(FAKE_NCU, "--export", "alone.ncu-rep", COMMAND, "replay", capsule)
    assert Path("alone.ncu-rep").read_text().split()[:2] == ["runs_timer", "4"]


def test_top_notices_that_it_has_saved_another_launch():
    Path("script").write_text("runs_timer 4 400 " * 2)
    run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "scripted")
    Path("script").write_text("runs_timer 4 1 " * 2)
    result = capture("scripted", "--top", "1", "--from", "v.json")
    assert (result.returncode, "may be of another launch" in result.stderr) == (1, True)


def profiled(*capsules):
    """The blocks of each launch that ncu sees, all of which must replay identically."""
    result = run(FAKE_NCU, "--export", "alone.ncu-rep", COMMAND, "replay", *capsules)
    assert result.stdout.count(": identical\n") == len(capsules), result.stdout + result.stderr
    return [int(blocks) for blocks in Path("alone.ncu-rep").read_text().split()[1::3]]


@pytest.mark.parametrize("source", ["cupti", "driver"])
@pytest.mark.parametrize(
    ("words", "blocks"),
    [(["-c", "8"], [1, 2, 3, 4] * 2), (["-s", "2"], [3]), (["--kernel-id", ":::6"], [2])],
)
def test_nodes_of_a_graph_get_the_memory_as_it_is_at_each(words, blocks, source):
    assert profiled(*saved("relay", *words, "--source", source)) == blocks


def test_nodes_that_wait_for_each_other_replay_alone():
    assert replay(*saved("siblings", "-c", "2")).returncode == 0


@pytest.mark.parametrize("words", [["branches"], ["earlier_kernel_writes_beside", "-s", "1"]])
def test_other_work_may_write_beside_a_launch(words):
    result = replay(*saved(*words))
    assert (result.returncode, "what others wrote, in 4 bytes" in result.stdout) == (0, True)


def test_node_that_waits_for_its_launcher_does_not_block_it():
    assert profiled(*saved("node_waits_for_launcher")) == [1]


def test_top_takes_the_typical_node_of_a_graph():
    Path("script").write_text("capture runs_timer 1 1  runs_timer 4 30 end " + "graph " * 3)
    result = capture("scripted", "--top", "1")
    assert (result.returncode, profiled(*capsules())) == (0, [4]), result.stderr


@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({"FAKE_NODE_ERROR": 1}, "the driver does not let its graph be paused"),
        ({"FAKE_COPY_WAITS": 1}, "could not be read while its graph paused"),
    ],
)
def test_graph_that_cannot_be_paused_runs_as_it_would(variables, why):
    result = capture("relay", "-s", "1", **variables)
    assert (result.returncode, result.stdout, capsules()) == (1, "right\n", [])
    assert why in result.stderr


@pytest.mark.parametrize(("rank", "count"), [(0, 0), (1, 1)])
def test_only_the_rank_that_is_asked_for_saves(rank, count):
    capture("plain", "--rank", "1", PMI_RANK=rank, PMI_SIZE=2)
    assert len(capsules()) == count


@pytest.mark.parametrize(
    ("scenario", "words", "why"),
    [
        (
            "large_copies",
            ["--max-size-mb", "73"],
            "no capsule of runs_copy, as it reaches more than 73 MiB",
        ),
        ("relay_frees_memory", [], "its graph has a child graph, a conditional node, a sem"),
        ("relay_for_device", [], "its graph is made for the device to launch"),
        ("host_node_waits", [], "its graph has a host node that runs beside other nodes"),
        ("points_to_variable", [], "it has a pointer to the variable global_flag"),
        ("collective", ["-k", "regex:nccl"], "its cubin was not seen"),
        ("plain", ["-k", "nosuch"], "no launch was selected"),
        ("plain", ["--rank", "3"], "the run has no ranks"),
        ("plain", ["--start", "nvtx:none"], "the window never opened"),
    ],
)
def test_what_is_not_saved_is_named_and_leaves_nothing(scenario, words, why):
    result = capture(scenario, *words)
    assert (result.returncode, result.stdout, capsules()) == (1, "right\n", [])
    assert why in result.stderr


def test_only_reachable_memory_counts_for_the_limit():
    # The program has 148 MiB, and the kernel reaches 74 MiB and the module's variables.
    assert len(saved("large_copies", "--max-size-mb", "75")) == 1


def test_file_that_cannot_be_written_leaves_the_program_unharmed():
    program = ["sh", "-c", 'ulimit -f 4096; exec "$0" large_copies', FAKE_PROGRAM]
    result = run(COMMAND, "capture", "--", *program)
    assert (result.returncode, result.stdout, capsules()) == (1, "right\n", [])
    assert "its capsule cannot be written: File too large" in result.stderr


@pytest.mark.parametrize(
    ("file", "change", "why"),
    [
        ("manifest", lambda _: b"text", "it is not a capsule"),
        ("manifest", lambda data: data[:-3], "damaged"),
        ("manifest", lambda data: data[:8] + b"\2" + data[9:], "format 2"),
        ("1.zst", lambda data: data[:-1], "1.zst fails its checksum"),
    ],
)
def test_damaged_capsule_is_refused(file, change, why):
    (capsule,) = saved("plain")
    (capsule / file).write_bytes(change((capsule / file).read_bytes()))
    result = replay(capsule)
    assert (result.returncode, why in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("temporary", [".", "missing"])
def test_capsules_after_a_failed_one_are_replayed_once_each(temporary):
    (first,) = saved("plain")
    for name in ("damaged", "last"):
        shutil.copytree(first, name)
    Path("damaged/1.zst").write_bytes(b"")
    result = replay(first, first, "damaged", "last", "damaged", "last", TMPDIR=temporary)
    assert (result.returncode, result.stderr.count("cannot replay damaged")) == (2, 2)
    lines = [line for line in result.stdout.splitlines() if not line.startswith(" ")]
    assert lines == [f"{name}: identical" for name in (first, first, "last", "last")]
    assert list(Path().glob("replaycheck-replay-*")) == []


def test_link_in_place_of_the_answers_is_not_followed():
    (capsule,) = saved("consumer_first")
    Path("precious").write_text("kept")
    (capsule / "answers").symlink_to(Path("precious").absolute())
    assert (replay(capsule).returncode, Path("precious").read_text()) == (0, "kept")


@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({"FAKE_LOAD_ERROR": 209}, "its code is for sm_90"),
        ({"FAKE_CREATE_ERROR": 2}, "too little free memory"),
        ({"FAKE_ADDRESSES_TAKEN": 1}, "does not grant its addresses"),
    ],
)
def test_gpu_that_cannot_run_it_is_named(variables, why):
    result = replay(*saved("plain"), **variables)
    assert (result.returncode, why in result.stderr) == (2, True), result.stderr


def test_stored_capsule_of_format_1_still_replays():
    shutil.copytree(ROOT / "tests/data/waits_volatile.capsule", "old")
    result = replay("old")
    assert (result.returncode, "old: identical" in result.stdout) == (0, True), result.stderr


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["capture", "./app"], "the program must follow --"),
        (["capture", "--from", "run", "--", "./app"], "requires --top"),
        (["capture", "-o", "/dev/null/x", "--", "./app"], "cannot write to /dev/null/x"),
        (["capture", "--native-include", "f", "--", "./app"], "cannot follow --native-include"),
        (["replay", "."], "not a capsule's folder"),
    ],
)
def test_bad_usage_gets_its_cause(words, why):
    result = run(COMMAND, *words)
    assert (result.returncode, why in result.stderr) == (2, True), result.stderr
