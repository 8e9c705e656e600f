"""The zoo, the examples and the plan, on a real GPU."""

import re
import shutil
import sys

import pytest
from on_gpu import BUILD, COMMAND, EXAMPLE, LIBRARY, ROOT, check, needs_gpu, run, verdict
from record import SUITES

pytestmark = needs_gpu


def profile(found):
    """Carry out a verdict's plan."""
    if not shutil.which("ncu"):
        pytest.skip("there is no ncu")
    ncu, *arguments = found["plan"][0]["argv"]
    result = run(ncu, "--clock-control", "none", "--section", "SpeedOfLight", *arguments)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.parametrize("suite", SUITES)
def test_score(suite):
    zoo = ROOT / "tests/zoo"
    score = [sys.executable, zoo / "score.py", LIBRARY, BUILD / "zoo" / suite]
    result = run(*score, zoo / f"truth/{suite}.tsv")
    print(result.stdout)
    assert result.returncode == 0


@pytest.mark.parametrize("variable", ["CUDA_INJECTION64_PATH", "LD_PRELOAD", None])
def test_each_way_in(variable):
    result = run(EXAMPLE, **{variable: LIBRARY}) if variable else run(COMMAND, "--", EXAMPLE)
    assert (result.returncode, result.stdout) == (0, "result: 42\n")
    finding = verdict()["findings"][0]
    assert (finding["rule"], finding["confidence"]) == ("waits-for-later-work", "confirmed")
    assert finding["parties"][0]["nvtx_range"] == "exchange"


@pytest.mark.parametrize("example", ["flag_between_streams", "host_service", "event_pipeline"])
def test_plan_works_under_the_real_ncu(example):
    alone = run(COMMAND, "--", BUILD / "examples" / example).stdout
    report = profile(verdict())
    assert alone in report
    assert "Elapsed Cycles" in report


@pytest.mark.parametrize("window", ["--start profiler", "--start launches:1 --stop launches:2"])
def test_plan_of_a_window_selects_its_launches(window):
    report = profile(check("zoo", "graph_chain", *window.split()))
    assert re.findall(r'Profiling "(\w+)', report) == ["add_one", "add_one"]


def test_every_kind_of_call_and_imported_memory(tmp_path):
    result = run(COMMAND, "--", BUILD / "zoo/api_tour")
    assert (result.returncode, result.stdout) == (0, "total: 6\n")
    assert [verdict(path)["verdict"] for path in tmp_path.glob("*.json")] == ["safe", "safe"]


@pytest.mark.parametrize("case", ["released_by_launcher", "wait_value_gate", "chained_blocks"])
def test_probe_is_harmless_when_all_streams_share_one_queue(case):
    found = check("zoo", case, CUDA_DEVICE_MAX_CONNECTIONS=1)
    assert (found["verdict"] == "safe") == (case == "chained_blocks")
