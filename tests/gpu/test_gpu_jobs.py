"""Two ranks that wait for each other through CUDA IPC, under real launchers and the real ncu."""

import json
import re
import shutil
from pathlib import Path

import pytest
from measure import MULTI_PASS
from on_gpu import BUILD, COMMAND, KEEP_CLOCKS, needs_gpu, needs_ncu, run

pytestmark = [needs_gpu, needs_ncu]

LAUNCHERS = {
    "mpirun": ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"],
    "torchrun": ["torchrun", "--nproc-per-node", "2", "--no-python"],
}


def results(*command):
    result = run("timeout", "100", *command, ZOO_PATIENCE_MS=3000)
    print(result.stdout[-3000:], result.stderr[-3000:])
    return re.findall(r"ZOO \S+ (\w+)", result.stdout), result.stdout


@pytest.mark.parametrize(
    ("name", "case", "inside", "writer"),
    [
        ("mpirun", "mutual", True, "exchange"),
        ("mpirun", "one_sided", False, "set_flag"),
        ("torchrun", "mutual", False, "exchange"),
    ],
)
def test_wait_for_a_peer_hangs_ncu_and_the_plan_does_not(name, case, inside, writer):
    if not shutil.which(name):
        pytest.skip(f"there is no {name}")
    Path("out").mkdir()
    launcher, own, program = (
        LAUNCHERS[name],
        [COMMAND, "-o", "out", "--"],
        [BUILD / "zoo/peers", case],
    )
    assert results(*([*launcher, *own] if inside else [*own, *launcher]), *program)[0] == [
        "ok",
        "ok",
    ]
    merged = json.loads(run(COMMAND, "report", "--format", "json", "out").stdout)
    finding = merged["findings"][0]
    print(finding, merged["plan"])
    assert (merged["modes"]["kernel"]["outcome"], finding["rule"]) == ("hang", "waits-for-peer")
    assert [peer["kernel"].split("(")[0] for peer in finding["peers"]] == [writer]

    options = [*KEEP_CLOCKS, *MULTI_PASS]
    assert "starved" in results("ncu", *options, *launcher, *program)[0]

    (step,) = merged["plan"]
    assert step["argv"][: len(launcher)] == launcher
    at = step["argv"].index("ncu") + 1
    words, printed = results(*step["argv"][:at], *options, *step["argv"][at:])
    assert (words, re.findall(r'Profiling "(\w+)', printed)) == (
        ["ok", "ok"],
        ["bystander", "add_one"],
    )
