import contextlib
import importlib.util
import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from program import BUILD, VRANK, execute

TRAIN = Path(__file__).parents[1] / "launcher" / "train.py"
MPI_PROGRAM = BUILD / "vrank_mpi_program"
MPI_NCCL_PROGRAM = BUILD / "vrank_mpi_nccl_program"

needs_torch = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="PyTorch is not installed"
)
needs_mpi = pytest.mark.skipif(not MPI_PROGRAM.exists(), reason="vrank was built without MPI")
either_way = pytest.mark.parametrize("way", ["--no-mpi", pytest.param("--mpi", marks=needs_mpi)])

# Prints three ids: its own, a child's, and that of a daemon which ignores requests to end.
FAMILY = """
    sleep 600 & child=$!
    daemon=$(trap '' TERM INT HUP; setsid sleep 600 >/dev/null 2>&1 & echo $!)
    echo $$ $child $daemon
"""


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("NCCL_", "GLOO_", "OMP_NUM", "PYTHONUNBUFFERED")):
            monkeypatch.delenv(name)


def command_line(options, *program):
    return [VRANK, "launch", *options.split(), "--", *program]


def launch(options, *program, status=0, **how):
    how.setdefault("input", "")
    result = subprocess.run(
        command_line(options, *program), capture_output=True, text=True, timeout=300, **how
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


@contextlib.contextmanager
def started(options, script, **how):
    how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True} | how
    with subprocess.Popen(command_line(options, "sh", "-c", script), **how) as job:
        try:
            yield job
        finally:
            job.kill()


def lines(result):
    return sorted(result.stdout.splitlines())


def environments(options):
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    shown = lines(launch(options, sys.executable, "-S", "-c", show))
    return [json.loads(line.split("] ", 1)[1]) for line in shown]


def process_ids(text):
    return [int(word) for word in text.split() if word.isdigit()]


def alive(ids):
    assert ids
    return [number for number in ids if Path(f"/proc/{number}").exists()]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@either_way
def test_sets_what_torchrun_sets(way, monkeypatch):
    monkeypatch.setenv("RANK", "99")
    monkeypatch.setenv("MASTER_ADDR", "left-over")
    ranks = environments(f"-n 3 --gpus 4 {way}")
    for rank, got in enumerate(ranks):
        expected = {
            **dict.fromkeys(["RANK", "LOCAL_RANK", "ROLE_RANK"], str(rank)),
            **dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"], "3"),
            **dict.fromkeys(["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"], "lo"),
            "GROUP_RANK": "0",
            "GROUP_WORLD_SIZE": "1",
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": ranks[0]["MASTER_PORT"],
            "TORCHELASTIC_RUN_ID": ranks[0]["TORCHELASTIC_RUN_ID"],
            "OMP_NUM_THREADS": "1",
            "NCCL_HOSTID": None,
            "NCCL_NET": None,
        }
        assert {name: got.get(name) for name in expected} == expected
    assert len(ranks) == 3


@either_way
def test_ranks_that_share_gpus_pose_as_hosts(way):
    ranks = environments(f"-n 5 --gpus 2 {way}")
    names = "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE"
    places = ["".join(rank[name] for rank in ranks) for name in names]
    assert places == ["01010", "22221", "00112", "33333"]
    assert len({rank["NCCL_HOSTID"] for rank in ranks}) == 5
    assert {rank["NCCL_NET"] for rank in ranks} == {"Socket"}


def test_the_users_own_settings_stay(monkeypatch):
    own = {"NCCL_RAS_ENABLE": "1", "OMP_NUM_THREADS": "3"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    for got in environments("-n 2 --gpus 1 --master-port 29517"):
        assert got.items() >= (own | {"MASTER_PORT": "29517"}).items()


@either_way
def test_arguments_arrive_unchanged(way):
    arguments = ["[1,2]", "", "a b", "it's", "$HOME", ":", "--", "-n", "--help", "run", "{}", "é"]
    result = launch(f"-n 1 --no-label {way}", "printf", r"%s\n", *arguments)
    assert result.stdout.splitlines() == arguments


@either_way
def test_lines_stay_whole_and_labelled(way):
    script = """for i in $(seq 300); do printf $RANK-; printf "$i\\n"; done
                printf "%9000s\\n" $RANK; echo oops >&2; printf last"""
    result = launch(f"-n 3 {way}", "sh", "-c", script)
    for rank in range(3):
        own = [line[4:] for line in result.stdout.splitlines() if line.startswith(f"[{rank}] ")]
        assert own == [f"{rank}-{i + 1}" for i in range(300)] + [f"{rank:9000}", "last"]
        assert f"[{rank}] oops\n" in result.stderr
    assert result.stdout.count("\n") == 3 * 302


def test_a_progress_bar_keeps_its_label():
    command = command_line("-n 1", "printf", r"1%%\r2%%\r\n\377\n")
    assert subprocess.check_output(command, timeout=60) == b"[0] 1%\r[0] 2%\r\n[0] \xff\n"


@either_way
def test_input_goes_to_the_first_rank(way):
    assert lines(launch(f"-n 2 {way}", "cat", input="typed\n")) == ["[0] typed"]


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [("exit 7", 7, "exited with status 7"), ("kill -9 $$", 137, "was ended by signal 9")],
)
def test_the_first_failure_ends_the_job(ending, status, message, tmp_path):
    script = f"""{FAMILY}
        if [ $RANK = 1 ]; then until [ -e 0 -a -e 2 ]; do sleep 0.02; done; {ending}; fi
        trap 'exit 9' TERM; touch $RANK
        if [ $RANK = 2 ]; then kill -STOP $$; fi
        wait"""
    result = launch("-n 3 --grace 0.2", "sh", "-c", script, status=status, cwd=tmp_path)
    assert f"vrank: rank 1 {message}" in result.stderr
    assert len(process_ids(result.stdout)) == 9
    assert not alive(process_ids(result.stdout))


def test_a_job_that_succeeds_leaves_nothing_running():
    assert not alive(process_ids(launch("-n 2 --grace 0.2", "sh", "-c", FAMILY).stdout))


def test_timeout():
    result = launch("-n 2 --timeout 0.3", "sleep", "600", status=3)
    assert "--timeout 0.3" in result.stderr


@either_way
@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_ends_every_process(way, sent, status):
    with started(f"-n 2 --grace 0.3 {way}", FAMILY + "wait") as job:
        ids = process_ids(job.stdout.readline() + job.stdout.readline())
        assert len(alive(ids)) == 6
        job.send_signal(sent)
        assert job.wait(60) == status
        if sent == signal.SIGKILL:
            eventually(lambda: not alive(ids))
        assert not alive(ids)


def test_a_terminal_shows_prompts_and_ctrl_c_arrives_once():
    script = """trap 'echo interrupted; done=1' INT; printf 'ready? '
                until [ "$done" ]; do sleep 0.05; done; sleep 0.3; echo saved"""
    child, terminal = pty.fork()
    if child == 0:
        os.execv(VRANK, command_line("-n 2 --grace 60", "sh", "-c", script))
    shown = b""
    deadline = threading.Timer(60, os.kill, [child, signal.SIGKILL])
    deadline.start()
    while shown.count(b"ready? ") < 2:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 4096):
            shown += more
    deadline.cancel()
    os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGINT
    assert (shown.count(b"interrupted"), shown.count(b"saved")) == (2, 2)


def test_user_signals_are_the_ranks_to_handle():
    with started("-n 2", "trap 'exit 0' USR1; echo; while sleep 0.05; do :; done") as job:
        assert job.stdout.readline() + job.stdout.readline() in ("[0] \n[1] \n", "[1] \n[0] \n")
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 0


def test_a_reader_that_stalls_does_not_hold_up_a_signal():
    with started("-n 2 --grace 0.1", "yes") as job:
        job.stdout.readline()
        time.sleep(0.2)
        job.terminate()
        assert job.wait(60) == 143


def test_a_closed_pipe_ends_the_job():
    with started("-n 2", "yes", stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert job.wait(60) == 2
        assert "Broken pipe" in job.stderr.read()


def test_offline_has_only_loopback():
    if execute("unshare --map-root-user --net true").returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    script = """import os, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
print(open("/proc/net/route").read().count("\\n"), os.readlink("/proc/self/ns/net"))"""
    _, routes, network = launch("-n 1 --offline", sys.executable, "-c", script).stdout.split()
    assert int(routes) <= 1  # the header
    assert network != os.readlink("/proc/self/ns/net")


@pytest.mark.parametrize(
    ("options", "program", "message"),
    [
        ("", "true", "how many ranks"),
        ("-n 0", "true", "not from 1 to 1024"),
        ("-n 2 --mpi --no-mpi", "true", "exclude"),
        ("-n 2", "no-such-program", "no such program"),
        ("-n 2", str(TRAIN), "write -- python"),
    ],
)
def test_bad_usage(options, program, message):
    assert message in launch(options, program, status=2).stderr


def test_a_missing_mpirun_is_named(monkeypatch):
    monkeypatch.setenv("VRANK_MPIRUN", "/no/such/mpirun")
    assert "VRANK_MPIRUN" in launch("-n 2 --mpi", "true", status=3).stderr


@needs_mpi
@pytest.mark.parametrize("gpus", [0, 1])
def test_an_mpi_program_needs_no_option(gpus):
    result = launch(f"-n 3 --gpus {gpus}", "env", "A=1", MPI_PROGRAM)
    assert lines(result) == [f"[{rank}] rank {rank} of 3 has 6" for rank in range(3)]


@needs_mpi
def test_an_mpi_programs_status_is_passed_on():
    launch("-n 2", MPI_PROGRAM, "5", status=5)


@needs_mpi
def test_a_signal_to_the_whole_group_lets_mpirun_tidy_up(tmp_path):
    how = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    with started("-n 2 --mpi", "echo; exec sleep 600", **how) as job:
        assert (job.stdout.readline() + job.stdout.readline()).count("\n") == 2
        os.killpg(job.pid, signal.SIGTERM)
        assert job.wait(60) == 143
    assert not list(tmp_path.iterdir())


@needs_torch
@pytest.mark.parametrize(
    ("backend", "kind"),
    [
        ("gloo", "ddp"),
        pytest.param("nccl", "ddp", marks=pytest.mark.gpu),
        pytest.param("nccl", "fsdp2", marks=pytest.mark.gpu),
    ],
)
def test_pytorch(backend, kind):
    result = launch("-n 4", sys.executable, TRAIN, backend, kind)
    assert set(lines(result)) >= {f"[{rank}] rank {rank} of 4 agrees" for rank in range(4)}


@pytest.mark.gpu
@pytest.mark.skipif(not MPI_NCCL_PROGRAM.exists(), reason="vrank was built without MPI or NCCL")
def test_an_mpi_program_that_uses_nccl():
    result = launch("-n 4", MPI_NCCL_PROGRAM)
    assert set(lines(result)) >= {f"[{rank}] rank {rank} of 4 has 10" for rank in range(4)}
