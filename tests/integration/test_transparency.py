"""The command and the library leave signals, descriptors, forks and the exit as they would be."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    FAKE_NCU,
    FAKE_PROGRAM,
    FAKES,
    LIBRARY,
    check,
    environment,
    load,
    report,
    run,
)

# It counts the signals of one kind, until a second has passed with none.
COUNTER = """
import os, signal, sys
number = int(sys.argv[1])
signal.pthread_sigmask(signal.SIG_BLOCK, [number])
if sys.argv[2] == "own_group":
    os.setpgid(0, 0)
print("ready", flush=True)
signal.sigtimedwait([number], 30) or sys.exit("none came")
count = 1
while signal.sigtimedwait([number], 1):
    count += 1
print(count)
"""


def start(*command):
    """Start a command in a process group of its own, and wait until it is ready."""
    process = subprocess.Popen(
        [str(word) for word in command],
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
@pytest.mark.parametrize(
    ("send", "group"), [(os.kill, "same"), (os.killpg, "same"), (os.killpg, "own_group")]
)
def test_signal_arrives_once(number, send, group):
    with start(COMMAND, "-q", sys.executable, "-c", COUNTER, int(number), group) as command:
        send(command.pid, number)
        assert (command.stdout.read(), command.wait()) == ("1\n", 0)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_rarer_signals_arrive_too(send):
    # Batch systems warn of a job's end with these, and `timeout -s ABRT` asks for a stack.
    numbers = [signal.SIGXCPU, signal.SIGABRT, signal.SIGPIPE, signal.SIGURG, signal.SIGRTMIN + 1]
    commands = [start(COMMAND, "-q", sys.executable, "-c", COUNTER, int(n), "-") for n in numbers]
    for command, number in zip(commands, numbers, strict=True):
        send(command.pid, number)
    ends = [(command.communicate()[0], command.returncode) for command in commands]
    assert ends == [("1\n", 0)] * len(numbers)


def test_signal_by_the_name_of_the_command_arrives():
    with start(COMMAND, "-q", sys.executable, "-c", COUNTER, int(signal.SIGTERM), "-") as command:
        children = Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split()
        for pid in [command.pid, *map(int, children)]:
            names = b"".join(
                Path(f"/proc/{pid}/{name}").read_bytes() for name in ("comm", "cmdline")
            )
            if b"bin/replaycheck" in names or names.startswith(b"replaycheck"):
                os.kill(pid, signal.SIGTERM)
        assert command.stdout.read() == "1\n"


def press_ctrl_c_in_a_loop(line, **variables):
    """Press it once the line has printed "ready". The shell must end by it, in its first turn."""
    loop = f"for i in 1 2; do echo $i >>turns; {line}; done"
    shell, terminal = pty.fork()
    if shell == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execvpe("bash", ["bash", "-c", loop], environment(**variables))
    printed = b""
    while b"ready" not in printed:
        printed += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    _, status = os.waitpid(shell, 0)
    os.close(terminal)
    assert (os.waitstatus_to_exitcode(status), Path("turns").read_text()) == (-signal.SIGINT, "1\n")


@pytest.mark.parametrize("words", ["", "check --runs 3 ncu"])
def test_ctrl_c_leaves_a_loop_of_the_shell(words):
    press_ctrl_c_in_a_loop(f"{COMMAND} {words} {FAKE_PROGRAM} wait_for_signal")
    assert [load(path)["verdict"] for path in Path().glob("*.json")] == ["inconclusive"]


def test_ctrl_c_under_ncu_leaves_a_loop_of_the_shell():
    profile = f"{COMMAND} profile -f --ncu {FAKE_NCU} --capsules never -- {FAKE_PROGRAM} plain"
    press_ctrl_c_in_a_loop(
        profile, FAKE_NCU_BEFORE="[ $(wc -l <turns) = 2 ] || { echo ready; sleep 20; }"
    )
    kernels = json.loads(Path("profile.json").read_text())["kernels"]
    assert {kernel["result"] for kernel in kernels} == {"none"}


def test_program_starts_with_the_signals_and_descriptors_that_env_gives_it():
    look = "grep -E 'SigIgn|SigBlk' /proc/self/status; ls /proc/self/fd"
    ignoring = ["env", "--ignore-signal=HUP,CHLD,INT"]
    for program in (["sh", "-c", look], ["grep", "SigIgn", "/proc/self/status"]):
        assert run(*ignoring, COMMAND, "-q", *program).stdout == run(*ignoring, *program).stdout


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("way_in", [f"{COMMAND} -o v.json", f"LD_PRELOAD={LIBRARY}"])
def test_closed_descriptors_do_not_become_the_journal(closed, way_in):
    script = f"{way_in} {FAKE_PROGRAM} server {closed}"
    result = run("sh", "-c", script, stdin="plain\n" * 3, REPLAYCHECK_OUTPUT="v.json")
    assert result.returncode == 0
    if "<" not in closed:
        assert load()["verdict"] == report("v.rcj")["verdict"] == "safe"


@pytest.mark.parametrize("length", [0, 4096])
def test_program_lives_on_when_its_journal_is_cut(length):
    command = [COMMAND, "-q", "-o", "v.json", FAKE_PROGRAM, "server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as server:
        print("start_up", file=server.stdin, flush=True)
        assert server.stdout.readline() == "done\n"
        os.truncate("v.rcj", length)
        assert server.communicate("start_up\nplain\n")[0] == "done\ndone\nright\n"
    assert server.returncode == 0
    assert run(COMMAND, "report", "v.json").returncode in (2, 3)


def test_bus_error_of_the_program_still_ends_it():
    assert run(COMMAND, FAKE_PROGRAM, "bus_error").returncode == 128 + signal.SIGBUS
    with start("env", f"LD_PRELOAD={LIBRARY}", FAKE_PROGRAM, "wait_for_signal") as program:
        program.send_signal(signal.SIGBUS)
    assert program.returncode == -signal.SIGBUS


def test_forked_children_can_use_the_loader():
    assert check("fork_beside_launches", FAKE_FORKS=3000)["coverage"]["launches"] > 0


def test_program_with_the_address_sanitizer_of_gcc_runs_with_hooks():
    Path("main.c").write_text("int cuInit(unsigned); int main() { return cuInit(0) + 7; }")
    build = ["gcc", "-fsanitize=address", "main.c", FAKES / "libcuda.so.1", "-o", "main"]
    if run("sh", "-c", 'exec "$@"', "-", *build, "-Wl,--allow-shlib-undefined").returncode != 0:
        pytest.skip("there is no gcc with the address sanitizer")
    hooked = [COMMAND, "--source", "driver", "-o", "v.json", "./main"]
    result = run(*hooked, ASAN_OPTIONS="detect_leaks=0")
    assert (result.returncode, load()["run"]["source"]) == (7, "driver"), result.stderr


def test_exit_that_cannot_wait_for_the_analysis_is_inconclusive():
    variables = {"REPLAYCHECK_OUTPUT": "v.json", "REPLAYCHECK_EXIT_WAIT_MS": 0}
    result = run(FAKE_PROGRAM, "consumer_first", CUDA_INJECTION64_PATH=LIBRARY, **variables)
    assert (result.returncode, result.stdout) == (0, "right\n")
    assert load()["verdict"] == "inconclusive"
    assert "not finished in time" in result.stderr
    assert report("v.json")["verdict"] == "unsafe"


@pytest.mark.parametrize("wait_ms", [0, 1])
def test_command_finishes_that_analysis(wait_ms):
    command = [COMMAND, "-o", "v.json", "--exit-wait-ms", wait_ms, "--fail-on", "unsafe"]
    result = run(*command, FAKE_PROGRAM, "consumer_first")
    assert (result.returncode, load()["verdict"]) == (1, "unsafe")
    assert [line for line in result.stderr.splitlines() if "replaycheck: " in line] == [
        "replaycheck: unsafe: this program would hang under ncu",
        "replaycheck: failing, as --fail-on unsafe holds",
    ]


def test_timeout_bounds_the_analysis_too():
    command = [COMMAND, "-o", "v.json", "--exit-wait-ms", "0", "--timeout", "5", FAKE_PROGRAM]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "server"], env=environment(), text=True, **pipes) as server:
        print("start_up\n" * 3, end="", file=server.stdin, flush=True)
        server.wait()
    assert server.returncode == 124
    assert "not finished in time" in load()["coverage"]["lost"][0]
    assert report("v.json")["coverage"]["launches"] > 0
