"""The second event source: the driver's hooks, alone and inside the fake ncu."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    FAKE_NCU,
    FAKE_PROGRAM,
    LIBRARY,
    check,
    environment,
    findings,
    load,
    report,
    run,
)

DRIVER = ["--source", "driver"]
STAND_IN = "libTreeLauncherTargetUpdatePreloadInjection.so"


@pytest.fixture
def ncu_folder(tmp_path, monkeypatch):
    folder = tmp_path / "installed"
    folder.mkdir()
    (folder / STAND_IN).write_bytes((FAKE_PROGRAM.parent / "libnvidia-ml.so.1").read_bytes())
    (folder / "other.so").touch()
    monkeypatch.setenv("FAKE_NCU_FOLDER", str(folder))
    return folder


def first_words(*command, **variables):
    """What the library prints up to its first verdict, at which the program is still running."""
    env = environment(REPLAYCHECK_OUTPUT="v.json", **variables)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as ncu:
        printed = ""
        while "Verdict: " not in printed and (line := ncu.stderr.readline()):
            printed += line
        assert ncu.poll() is None, printed
        os.kill(load()["run"]["pid"], 9)
    return printed


@pytest.mark.parametrize(
    "scenario", ["consumer_first", "by_handle", "by_default_scope", "by_proc_address", "by_plugin"]
)
def test_each_way_to_the_driver_is_hooked(scenario):
    verdict = check(scenario, *DRIVER)
    assert findings(verdict) == {"waits-for-later-work": "confirmed"}
    assert (verdict["run"]["source"], verdict["run"]["cupti"]) == ("driver", 0)
    assert verdict["coverage"]["launches"] == 2
    assert report("v.rcj") == verdict


@pytest.mark.parametrize(
    "scenario",
    [
        "producer_first",
        "set_after",
        "closed_gate",
        "siblings",
        "ordered_upload",
        "fork",
        "many_threads",
    ],
)
def test_both_sources_agree(scenario):
    hooked, traced = check(scenario, *DRIVER), check(scenario)
    assert (hooked["verdict"], findings(hooked)) == (traced["verdict"], findings(traced))
    assert hooked["coverage"]["launches"] == traced["coverage"]["launches"]


def test_race_is_not_called_safe_without_times():
    assert check("racing_upload", *DRIVER)["verdict"] == "inconclusive"


def test_other_look_ups_are_unchanged():
    assert check("other_look_ups", *DRIVER)["verdict"] == "safe"


def test_hooks_need_a_preload():
    variables = {"CUDA_INJECTION64_PATH": LIBRARY, "REPLAYCHECK_SOURCE": "driver"}
    result = run(FAKE_PROGRAM, "plain", **variables)
    assert result.stdout == "right\n"
    assert "need the library in LD_PRELOAD" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "variable"),
    [("own_client", "LD_PRELOAD"), ("linked_client", "CUDA_INJECTION64_PATH")],
)
def test_own_cupti_client_is_reported_and_works_beside_the_hooks(scenario, variable):
    result = run(FAKE_PROGRAM, scenario, REPLAYCHECK_OUTPUT="v.json", **{variable: LIBRARY})
    assert "--source driver" in result.stderr
    assert list(findings(load())) == ["cupti-conflict"]
    assert list(findings(check(scenario, *DRIVER))) == ["cupti-conflict"]


def test_own_cupti_client_gets_its_copies_and_none_of_the_probes():
    assert set(findings(check("own_records", *DRIVER))) == {
        "cupti-conflict",
        "waits-for-later-work",
    }


@pytest.mark.parametrize(
    ("scenario", "rule"),
    [("consumer_first", "waits-for-later-work"), ("set_after", "waits-for-launcher")],
)
def test_stall_inside_ncu_is_explained_while_it_lasts(scenario, rule):
    printed = first_words(
        FAKE_NCU, "--preload-library", LIBRARY, FAKE_PROGRAM, scenario, FAKE_GPU_LOAD=100
    )
    assert re.search(r"kept this launch for \d+ s: waits_volatile waits for", printed)
    assert f"replaycheck profile -- {FAKE_PROGRAM} {scenario}" in printed
    assert (load()["verdict"], findings(load())) == ("unsafe", {rule: "likely"})


def test_slow_kernel_inside_ncu_is_not_called_hung():
    printed = first_words(
        FAKE_NCU, "--preload-library", LIBRARY, FAKE_PROGRAM, "slow", FAKE_GPU_LOAD=100
    )
    assert "slow, not hung" in printed
    assert (load()["verdict"], findings(load())) == ("inconclusive", {})


def test_inside_ncu_a_harmless_program_is_left_in_peace():
    result = run(
        FAKE_NCU, "--preload-library", LIBRARY, FAKE_PROGRAM, "plain", REPLAYCHECK_OUTPUT="v.json"
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "right\n", "")
    assert (load()["run"]["inside_ncu"], load()["verdict"]) == (True, "inconclusive")


def test_injection_folder_is_a_way_in_and_leaves_ncu_alone(ncu_folder):
    before = {path.name: path.read_bytes() for path in ncu_folder.iterdir()}
    for _ in range(2):
        made = run(COMMAND, "injection-dir", "--ncu", FAKE_NCU)
        assert made.returncode == 0, made.stderr
    way = ["--injection-path-64", made.stdout.strip()]
    run(FAKE_NCU, *way, FAKE_PROGRAM, "plain", REPLAYCHECK_OUTPUT="v.json")
    assert load()["coverage"]["launches"] == 1
    assert {path.name: path.read_bytes() for path in ncu_folder.iterdir()} == before


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("installed/new", "part of the ncu installation"),
        ("mine", "holds other files"),
        ("a b", "a space"),
    ],
)
@pytest.mark.usefixtures("ncu_folder")
def test_injection_folder_is_refused_where_it_would_do_harm(folder, cause):
    Path("mine").mkdir()
    Path("mine/file").touch()
    before = sorted(Path().rglob("*"))
    result = run(COMMAND, "injection-dir", "--ncu", FAKE_NCU, folder)
    assert (result.returncode, sorted(Path().rglob("*"))) == (2, before)
    assert cause in result.stderr


@pytest.mark.parametrize(("mode", "named"), [("range", False), ("app-range", True)])
def test_kernels_are_not_asked_for_their_names_under_range_replay(mode, named):
    ncu = [FAKE_NCU, "--preload-library", LIBRARY, f"--replay-mode={mode}"]
    assert run(*ncu, FAKE_PROGRAM, "plain", REPLAYCHECK_OUTPUT="v.json").stdout == "right\n"
    assert [kernel["symbol"] == "runs_timer" for kernel in load()["kernels"]] == [named]
