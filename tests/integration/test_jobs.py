"""Jobs of several ranks, and waits for a peer, over the fake driver."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    FAKE_NCU,
    FAKE_PROGRAM,
    causes,
    check,
    environment,
    load,
    outcomes,
    report,
    run,
)

LAUNCHERS = {
    "openmpi": ("OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE": 3, "PMIX_NAMESPACE": "a"}),
    "pmi": ("PMI_RANK", {"PMI_SIZE": 3}),
    "slurm": ("SLURM_PROCID", {"SLURM_STEP_NUM_TASKS": 3, "SLURM_JOB_ID": 5, "SLURM_STEP_ID": 0}),
    "torchrun": (
        "RANK",
        {"WORLD_SIZE": 3, "TORCHELASTIC_RUN_ID": "none", "PMI_RANK": 0, "PMI_SIZE": 9},
    ),
}
# It has mpirun's name and variables, and starts two ranks of what follows `-n 2`.
MPIRUN = """#!/bin/sh
shift 2
export OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=$$
OMPI_COMM_WORLD_RANK=1 "$@" &
OMPI_COMM_WORLD_RANK=0 "$@" && wait $!
"""


def script(name, text):
    Path(name).write_text(text)
    Path(name).chmod(0o755)
    return f"./{name}"


def job(*scenarios, launcher="openmpi", options=(), **more):
    """Run one rank for each scenario that is not None, all at once."""
    Path("out").mkdir(exist_ok=True)
    variable, others = LAUNCHERS[launcher]
    ranks = [
        subprocess.Popen(
            [COMMAND, "-q", "-o", "out", *options, FAKE_PROGRAM, scenario],
            env=environment(**others | more | {variable: rank}),
            stdout=subprocess.DEVNULL,
        )
        for rank, scenario in enumerate(scenarios)
        if scenario
    ]
    for rank in ranks:
        rank.wait(timeout=100)
    return report("out")


def finding(verdict, rule="waits-for-peer"):
    (found,) = (f for f in verdict["findings"] if f["rule"] == rule)
    return found


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_equal_findings_stand_once_with_their_ranks(launcher):
    merged = job("consumer_first", "plain", "consumer_first", launcher=launcher)
    found = finding(merged, "waits-for-later-work")
    assert (merged["verdict"], found["ranks"], found["count"]) == ("unsafe", [0, 2], 2)
    assert (merged["job"]["size"], merged["job"]["missing"], merged["coverage"]["launches"]) == (
        3,
        [],
        5,
    )
    assert "On ranks 0, 2." in run(COMMAND, "report", "out").stdout


@pytest.mark.parametrize(
    ("scenarios", "answer", "status", "missing", "incomplete"),
    [
        (["plain", "plain", "plain"], "safe", 0, [], []),
        (["plain", "no_cuda", "no_kernel"], "safe", 0, [], []),
        (["no_cuda", "no_cuda", "no_cuda"], "inconclusive", 3, [], []),
        (["plain", None, "plain"], "inconclusive", 3, [1], []),
        (["plain", "plain", "killed_when_safe"], "inconclusive", 3, [], [2]),
        ([None, "consumer_first", "killed_when_safe"], "unsafe", 1, [0], [2]),
    ],
)
def test_missing_or_killed_rank(scenarios, answer, status, missing, incomplete):
    merged = job(*scenarios)
    assert (merged["verdict"], merged["job"]["missing"], merged["job"]["incomplete"]) == (
        answer,
        missing,
        incomplete,
    )
    assert run(COMMAND, "report", "out").returncode == status


def test_stale_results_are_left_out():
    job("consumer_first", "plain", "plain")
    merged = job("plain", None, "plain", PMIX_NAMESPACE="b")
    assert (merged["verdict"], merged["job"]["missing"], merged["job"]["stale"]) == (
        "inconclusive",
        [1],
        3,
    )


def test_stale_results_are_told_by_time_where_an_id_comes_again():
    job("consumer_first", "plain", "plain", launcher="pmi")
    run("sleep", "1.2")
    merged = job("plain", None, "plain", launcher="pmi")
    assert (merged["verdict"], merged["job"]["missing"], merged["job"]["stale"]) == (
        "inconclusive",
        [1],
        3,
    )


def test_ranks_with_one_path_do_not_collide():
    for rank in range(2):
        run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "plain", PMI_RANK=rank, PMI_SIZE=2)
    assert [load(name)["run"]["job"]["rank"] for name in ("v.json", "v-rank1.json")] == [0, 1]


def test_journals_can_stay_on_the_nodes(tmp_path):
    Path("local").mkdir()
    merged = job(
        "consumer_first", "plain", "killed_when_safe", options=["--journal-dir", tmp_path / "local"]
    )
    assert [len(list(Path(folder).glob("*.rcj"))) for folder in ("out", "local")] == [0, 3]
    assert (merged["verdict"], merged["job"]["incomplete"]) == ("unsafe", [2])
    assert merged == report("local")
    assert "needs the journals" in run(COMMAND, "report", "--format", "trace", "out").stderr


def test_damaged_verdict_is_named_and_the_rest_is_merged(tmp_path):
    Path("local").mkdir()
    job("plain", "plain", "plain", options=["--journal-dir", tmp_path / "local"])
    (path,) = Path("out").glob("*rank1.json")
    path.write_text(json.dumps(load(path) | {"kernels": 7, "findings": [1]}))
    result = run(COMMAND, "report", "out")
    assert (result.returncode, str(path) in result.stderr) == (2, True)
    assert "No result from rank 1" in result.stdout


@pytest.mark.parametrize(
    ("waiter", "signaller", "named"),
    [
        ("exported", "imported", True),
        ("imported", "exported", True),
        ("host", "host", True),
        ("multicast", "multicast", False),
    ],
)
def test_wait_for_another_process_names_the_other_side(waiter, signaller, named):
    merged = job(f"waits_on_{waiter}", f"signals_{signaller}", "plain")
    found = finding(merged)
    assert (found["confidence"], found["ranks"], outcomes(merged)["application"]) == (
        "confirmed",
        [0],
        "hang",
    )
    assert [f["rule"] for f in merged["findings"] if f["outcomes"]["kernel"] == "hang"] == [
        "waits-for-peer"
    ]
    assert found.get("peers") == ([{"kernel": "runs_signal", "ranks": [1]}] if named else None)


def test_wait_that_was_over_at_once_is_unknown():
    verdict = check("already_set")
    assert (verdict["verdict"], finding(verdict)["confidence"]) == ("inconclusive", "possible")


def test_own_lock_in_exported_memory_is_no_wait_for_a_peer():
    verdict = check("lock_in_exported")
    assert (verdict["verdict"], causes(verdict)) == ("safe", set())


def test_collective_counts_only_with_several_ranks():
    assert check("sends_to_itself", PMI_RANK=0, PMI_SIZE=1)["verdict"] == "safe"
    assert check("sends_to_itself", PMI_RANK=0, PMI_SIZE=2)["verdict"] == "unsafe"
    # With one rank NCCL has no kernel for an all-reduce, so this needs no launcher to tell.
    assert check("collective")["verdict"] == "unsafe"
    verdict = check("collective", PMI_RANK=0, PMI_SIZE=2)
    assert (verdict["verdict"], causes(verdict)) == ("unsafe", {("waits-for-peer", "collective")})
    assert verdict["trace"]["argv"][:5] == ["mpirun", "-n", "2", "nsys", "profile"]


def test_two_gpus_of_one_process():
    verdict = check("two_gpus", FAKE_GPUS=2)
    assert (verdict["verdict"], finding(verdict)["cause"]) == ("unsafe", "mutual")
    assert (verdict["plan"], verdict["trace"]["argv"][0]) == ([], "nsys")


def test_name_filter_may_not_cure_it():
    check("collective", PMI_RANK=0, PMI_SIZE=2)
    assert run(COMMAND, "report", "--ncu", "-k runs_timer", "v.rcj").returncode == 3


@pytest.mark.parametrize("inside", [False, True])
def test_plan_keeps_the_launcher_and_profiles_one_rank(inside):
    Path("out").mkdir()
    launcher, own = [script("mpirun", MPIRUN), "-n", "2"], [COMMAND, "-o", "out", "--"]
    container = ["env", "A=$(odd) 'text'"]
    words = [*launcher, *container, *own] if inside else [*own, *launcher, *container]
    result = run(*words, FAKE_PROGRAM, "by_rank")
    assert result.stdout == "right\nright\n"
    assert ("job of 2 ranks: unsafe" in result.stderr) != inside
    merged = report("out")
    (step,) = merged["plan"]
    # As a process, a script comes after its interpreter.
    argv = step["argv"][inside:]
    assert (argv[:5], step["covers"], merged["uncovered"]) == (
        [*launcher, *container],
        ["runs_timer"],
        ["waits_volatile"],
    )
    assert shlex.split(step["command"]) == step["argv"]
    for name in ("waiting", "exported"):
        Path(name).unlink()
    path = f"{FAKE_NCU.parent}:{environment()['PATH']}"
    assert (
        run("sh", "-c", step["command"], PATH=path, FAKE_NCU_REPORT="report").stdout
        == "right\nright\n"
    )


@pytest.mark.parametrize(("capsules", "runs"), [("never", 2), ("auto", 3)])
def test_profile_runs_the_job_with_one_rank_under_ncu(capsules, runs):
    mpirun = [script("mpirun", MPIRUN), "-n", "2"]
    words = ["--capsules", capsules, "--", *mpirun, FAKE_PROGRAM, "collective"]
    result = run(COMMAND, "profile", "--ncu", FAKE_NCU, *words)
    assert (result.returncode, result.stdout.count("right")) == (1, 2 * runs)
    assert Path("profile.ncu-rep").read_text().split()[::3] == ["runs_timer"]


@pytest.mark.parametrize("shell", [[], ["sh"]])
def test_script_of_each_rank_also_runs_under_ncu(shell):
    wrapper = script("wrap.sh", f'#!/bin/sh\necho wrapper\nexec "{FAKE_PROGRAM}" collective\n')
    words = [script("mpirun", MPIRUN), "-n", "2", *shell, wrapper]
    result = run(COMMAND, "profile", "--ncu", FAKE_NCU, "--rank", "1", "--", *words)
    # Two ranks each: in the check, in the run that saves capsules, and under ncu.
    assert (result.stdout.count("wrapper"), result.stdout.count("right")) == (6, 6), result.stderr
    assert Path("profile.ncu-rep").read_text().split()[::3] == ["runs_timer"]


def test_script_that_starts_the_launcher_is_said_to_be_left_out():
    mpirun = script("mpirun", MPIRUN)
    outer = script("job.sh", f'#!/bin/sh\n{mpirun} -n 2 "{FAKE_PROGRAM}" collective\n')
    result = run(COMMAND, "profile", "--ncu", FAKE_NCU, "--dry-run", "--rank", "1", "--", outer)
    assert "It does not run ./job.sh" in " ".join(result.stderr.split())


def test_job_has_one_summary_which_recommends_one_rank():
    words = [script("mpirun", MPIRUN), "-n", "2", str(FAKE_PROGRAM), "collective"]
    said = run(COMMAND, "-o", "out/", "--", *words).stderr
    assert (said.count("replaycheck: "), said.count("waits-for-peer")) == (1, 1)
    assert f"    replaycheck profile --rank 0 -- {shlex.join(words)}\n" in said
    assert "sh -c" not in said + run(COMMAND, "report", "out").stdout
    assert "sh -c" in report("out")["plan"][0]["command"]


def test_only_the_first_rank_gives_its_whole_summary_inside_a_launcher():
    said = run(script("mpirun", MPIRUN), "-n", "2", COMMAND, FAKE_PROGRAM, "consumer_first").stderr
    assert (said.count(": unsafe: "), said.count("waits-for-later-work")) == (2, 1)


@pytest.mark.parametrize("top", [[], ["--top", "1"]])
def test_one_rank_is_profiled_and_the_job_runs_to_its_end(top):
    tell = script("tell", f'#!/bin/sh\necho "$OMPI_COMM_WORLD_RANK" >> ranks\nexec {FAKE_NCU} "$@"')
    job_words = ["--", script("mpirun", MPIRUN), "-n", "2", FAKE_PROGRAM, "plain"]
    result = run(COMMAND, "profile", "--ncu", tell, "--rank", "1", *top, *job_words)
    assert (result.returncode, result.stdout.count("right")) == (0, 4), result.stderr
    assert Path("ranks").read_text().split() == ["1"]
    assert Path("profile.ncu-rep").read_text().split()[::3] == ["runs_timer"]
    refused = run(COMMAND, "profile", "--ncu", tell, "--rank", "2", "-f", *job_words)
    assert (refused.returncode, "only ranks 0-1" in refused.stderr) == (2, True)


def test_only_rank_keeps_its_launcher():
    torchrun = script("torchrun", '#!/bin/sh\nshift 2\nRANK=0 WORLD_SIZE=1 "$@"')
    words = [torchrun, "--nproc-per-node", "1", str(FAKE_PROGRAM), "plain"]
    run(COMMAND, "-o", "v.json", "--", *words)
    assert load()["plan"][0]["argv"] == ["ncu", *words]


@pytest.mark.parametrize(
    ("words", "prefix"),
    [
        ("torchrun --nnodes 1 train.py 7", "torchrun --nnodes 1 --no-python"),
        ("torchrun --no-python train.py 7", "torchrun --no-python"),
        (
            "python -m torch.distributed.run train.py 7",
            "python -m torch.distributed.run --no-python",
        ),
        ("torchrun other.sh", "torchrun --nproc-per-node 2 --no-python"),
        ("torchrun outer.py 7", "torchrun --nproc-per-node 2 --no-python"),
    ],
)
def test_torchrun_starts_the_wrapper_in_place_of_its_script(words, prefix):
    program = [FAKE_PROGRAM, "plain", "0", "train.py", "7"]
    variables = {"RANK": 0, "WORLD_SIZE": 2, "REPLAYCHECK_COMMAND": words}
    run(
        *program,
        CUDA_INJECTION64_PATH=COMMAND.parents[1] / "lib/libreplaycheck.so",
        REPLAYCHECK_OUTPUT="v.json",
        **variables,
    )
    assert load()["plan"][0]["command"].startswith(f"{prefix} sh -c ")


def test_script_that_passes_its_arguments_on_keeps_them():
    torchrun = script("torchrun", '#!/bin/sh\nshift\nRANK=0 WORLD_SIZE=2 "$@"')
    inner = script("run.sh", f'#!/bin/sh\n{FAKE_PROGRAM} "$1"')
    run(COMMAND, "-o", "v.json", "--", torchrun, "--no-python", inner, "plain")
    argv = load()["plan"][0]["argv"]
    assert (argv[:3], argv[-2:]) == ([torchrun, "--no-python", "sh"], [inner, "plain"])


SLURM = {"SLURM_PROCID": 3, "SLURM_STEP_NUM_TASKS": 4, "PMI_RANK": 3, "PMI_SIZE": 4}


@pytest.mark.parametrize(
    ("variables", "launcher"),
    [
        (SLURM, "srun --mpi=pmi2 -n 4"),
        (SLURM | {"MPI_LOCALNRANKS": 1}, "mpirun -n 4"),
        (
            {"RANK": 9, "WORLD_SIZE": 16, "LOCAL_WORLD_SIZE": 8, "MASTER_ADDR": "a"},
            "torchrun --nproc-per-node 8 --nnodes 2 --node-rank 1 --master-addr a --no-python",
        ),
    ],
)
def test_launcher_that_is_not_seen_is_made_from_the_variables(variables, launcher):
    run(COMMAND, "-o", "v.json", FAKE_PROGRAM, "plain", **variables)
    (path,) = Path().glob("v-rank*.json")
    assert load(path)["plan"][0]["command"].startswith(f"{launcher} sh -c ")


def test_plan_uses_the_communicator_where_ncu_has_it():
    words = [
        COMMAND,
        "check",
        "-o",
        "v.json",
        FAKE_NCU,
        script("mpirun", MPIRUN),
        "-n",
        "2",
        FAKE_PROGRAM,
        "collective",
    ]
    run(*words)
    assert (len(load()["plan"]), "trace" in load()) == (1, True)
    run(*words, FAKE_NCU_HAS="communicator communicator-tcp-num-peers lockstep-kernel-launch")
    assert (load()["uncovered"], "trace" in load()) == ([], False)
    assert (
        "--communicator tcp --communicator-tcp-num-peers 2 --lockstep-kernel-launch"
        in load()["plan"][1]["command"]
    )
    assert "--replay-mode application" in load()["plan"][1]["command"]


def test_launcher_that_starts_cuda_itself_is_left_out():
    Path("out").mkdir()
    counts_gpus = f"{FAKE_PROGRAM} no_kernel 0 mpirun; "
    starts = f"{script('mpirun', MPIRUN)} -n 2 {FAKE_PROGRAM} plain"
    result = run(
        COMMAND, "-o", "out", "--fail-on", "inconclusive", "sh", "-c", counts_gpus + starts
    )
    assert (result.returncode, "no kernel" in result.stderr) == (0, False)
    assert (len(list(Path("out").glob("*.rcj"))), report("out")["verdict"]) == (3, "safe")
