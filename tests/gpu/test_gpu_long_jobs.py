"""Long runs, a shared GPU, CUPTI 12 and a server, on a real GPU."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from on_gpu import BUILD, COMMAND, ROOT, check, needs_gpu, run, verdict

pytestmark = needs_gpu
SAFE_WAITERS = [
    ("zoo", "chained_blocks"),
    ("zoo", "producer_first"),
    ("zoo", "flag_set_before_launch"),
    ("zoo", "wait_value_already_open"),
    ("zoo", "host_func_returns"),
    ("variations", "slow_producer_first"),
    ("variations", "slow_self_contained"),
    ("variations", "slow_host_func"),
]


def not_judged(found):
    return [gap["reason"] for gap in found["coverage"]["not_judged"]]


def package(name):
    spec = importlib.util.find_spec(name)
    if not spec:
        pytest.skip(f"there is no {name}")
    return Path(spec.origin).parent


def test_race_that_was_not_timed_is_not_judged():
    assert not_judged(check("long_run", "late_race_once")) == ["untimed"]
    assert check("long_run", "late_race_once", "--thorough")["verdict"] == "unsafe"


def test_race_that_repeats_is_timed_again():
    found = check("long_run", "late_race_repeated")
    assert (found["verdict"], found["coverage"]["timing_paused"]) == ("unsafe", True)


@pytest.mark.parametrize(("case", "paused"), [("early_resident", False), ("late_resident", True)])
def test_launches_beside_a_spinning_kernel_keep_timing_on_or_bring_it_back(case, paused):
    found = check("long_run", case)
    assert (found["verdict"], found["coverage"]["timing_paused"]) == ("unsafe", paused)


def test_body_of_a_conditional_node_is_judged():
    # Its waiter's word is set before the launch.
    found = check("long_run", "conditional_graph")
    assert (found["verdict"], not_judged(found)) == ("safe", [])
    in_graph = {kernel["name"].split("(")[0] for kernel in found["kernels"] if "in_graph" in kernel}
    assert in_graph == {"set_flag", "wait_flag"}


def test_stream_destroyed_by_its_own_callback():
    for _ in range(20):
        assert check("long_run", "destroy_after_callback")["verdict"] != "unsafe"


def test_exit_while_a_kernel_spins():
    assert check("long_run", "exit_while_spinning")["findings"][0]["rule"] == "resident-kernel"


def test_resident_kernel_from_before_the_window_is_not_judged():
    found = check("zoo", "resident_worker", "--start", "launches:2", "--patience-ms", "5")
    assert not_judged(found) == ["earlier-work"]


def test_another_process_on_the_gpu_raises_no_alarm():
    with subprocess.Popen([BUILD / "zoo/long_run", "load"], stdout=subprocess.PIPE) as load:
        try:
            load.stdout.readline()
            found = {case: check(binary, case)["verdict"] for binary, case in SAFE_WAITERS}
            assert load.poll() is None
        finally:
            load.kill()
    print(found)
    assert "unsafe" not in found.values()


@pytest.mark.parametrize("case", ["consumer_first", "lucky_race", "graph_exchange"])
def test_cupti_12(case):
    cupti = package("triton") / "backends/nvidia/lib/cupti/libcupti.so.12"
    found = check("zoo", case, "--cupti", cupti)
    assert (found["verdict"], found["coverage"]["lost"]) == ("unsafe", [])
    assert found["run"]["cupti"] < 100


def serve(*options):
    package("torch")
    command = [COMMAND, "-o", "./", "--timeout", "120", "--max-journal-mb", "1", *options]
    server = subprocess.Popen(
        [*command, sys.executable, ROOT / "tests/workloads/server.py"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert server.stdout.readline() == "ready\n"
    return server


def ask(server, *requests):
    for request in requests:
        print(request, file=server.stdin, flush=True)
        assert server.stdout.readline() == "right\n"


def answers():
    return sorted(verdict(path)["verdict"] for path in Path().glob("*.json"))


def test_server_gets_its_verdicts_by_command_and_runs_on():
    with serve("--start", "command") as server:
        ask(server, "plain", "plain")
        assert run(COMMAND, "start", ".").returncode == 0
        ask(server, "plain", "hazard", "plain", "plain")
        assert run(COMMAND, "report", ".").returncode == 1
        assert run(COMMAND, "stop", ".").returncode == 0
        assert answers() == ["safe", "unsafe"]
        ask(server, "plain", "plain")
    assert server.returncode == 0


def test_server_is_ended_after_one_request_of_each_worker():
    with serve("--start", "nvtx:request", "--end-after-window") as server:
        ask(server, "plain", "plain")
        assert server.wait(30) == 0
    assert answers() == ["safe", "safe"]
