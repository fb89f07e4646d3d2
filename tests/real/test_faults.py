"""A job that cannot go on ends in time, with one message, and leaves nothing behind."""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import campaign
import numpy as np
import pytest
from jobs import LOCAL_MPI, MPIRUN, VRANK, Fault, Job, each_its_own, on_mpich, start, wait_until

from program import digest, execute, vrank, vrank_on_each_rank

TIMEOUT = 2
LIBRARY = f"run all-reduce --backend mpi --route library -o out.npy --timeout {TIMEOUT}"
ORDERED = f"run all-reduce --backend mpi -o out.npy --timeout {TIMEOUT}"
RAN_OUT = f"the timeout of {TIMEOUT} s ran out: "
NO_TMPFILE = {"VRANK_FAULT_NO_TMPFILE": "1"}
EITHER_LAUNCHER = pytest.mark.parametrize("own", [False, True], ids=["by_vrank", "by_the_user"])


def message_of(job, status=3, timeout=TIMEOUT, grace=0):
    with job:
        assert job.await_fault(), job.finish(0)
        ending = job.finish(grace=grace)
    assert ending.status == status, ending
    assert ending.seconds < timeout + 5
    assert not ending.leftovers
    assert len(ending.messages) == 1, ending.stderr
    return ending.messages[0]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Fault("MPI_Allreduce", "kill", 1), "rank 1 died in MPI_Allreduce"),
        (Fault("MPI_Allreduce", "exit", 0), "rank 0 died in MPI_Allreduce"),
        (Fault("MPI_Allreduce", "error", 2), "on rank 2: MPI_Allreduce failed"),
        (Fault("MPI_Allreduce", "stop", 2), RAN_OUT + "rank 2 stopped answering in MPI_Allreduce"),
        (Fault("MPI_Allreduce", "sleep", 1), RAN_OUT + "rank 1 slept in MPI_Allreduce"),
        (Fault("MPI_Allreduce", "skip", 1), "in MPI_Allreduce; rank 1 waited in vrank's own"),
        (Fault("main", "sleep", 1), RAN_OUT + "rank 1 did not arrive; ranks 0, 2 "),
        (Fault("pwrite", "sleep", 0), RAN_OUT + "rank 0 slept after"),
    ],
    ids=lambda value: f"{value.action}_in_{value.call}" if isinstance(value, Fault) else "",
)
def test_the_message_names_the_rank_and_the_step(fault, expected):
    if on_mpich() and "died" in expected:
        expected = "died in MPI_Allreduce"  # its launcher kills the others at once
    assert expected in message_of(start(LIBRARY, 3, fault))


def test_no_file_is_written_while_another_rank_is_stuck():
    # The first rank has all that it needs for the file, and does not know that it is garbage.
    command = f"run all-gather --backend mpi -o out.npy --timeout {TIMEOUT}"
    message = message_of(start(command, 2, Fault("MPI_Allgather", "skip", 0)))
    assert "rank 1 waited in MPI_Allgather" in message


def test_a_job_of_one_rank_that_stops():
    message = message_of(start(LIBRARY, 1, Fault("MPI_Allreduce", "stop", 0)))
    assert "rank 0 stopped answering" in message


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (Fault("MPI_Allreduce", "stop", 0), RAN_OUT + "rank 0 stopped answering"),
        (Fault("MPI_Allreduce", "stop", 2), "ranks 0-1 waited in MPI_Allreduce"),
        (Fault("MPI_Allreduce", "error", 1), "on rank 1: MPI_Allreduce failed"),
    ],
    ids=["the_first_stops", "another_stops", "one_fails"],
)
def test_faults_under_the_launcher_of_the_user(fault, expected):
    assert expected in message_of(start(LIBRARY, 3, fault, own_launcher=True), grace=2)


def test_a_rank_that_never_starts_mpi():
    command = each_its_own([VRANK, *LIBRARY.split()], ["sleep", "600"])
    with Job(command, env=LOCAL_MPI) as job:
        ending = job.finish(grace=2)
    assert ending.status not in (0, None)
    assert not ending.leftovers
    assert re.search("rank 0 (waited|slept) in MPI_Init", ending.stderr)


@EITHER_LAUNCHER
def test_a_rank_may_work_for_longer_than_the_timeout(own):
    with start(f"{ORDERED} --json", 2, Fault("pwrite", "work", 0), own_launcher=own) as job:
        ending = job.finish()
    assert (ending.status, ending.stderr) == (0, "")
    assert ending.seconds > 2 * TIMEOUT
    assert json.loads(ending.stdout)["outputs"]["result"]["digest"] == digest(
        "all-reduce --ranks 2"
    )


def test_the_limit_is_on_by_default():
    assert "[60s]" in vrank("verify --help").stdout
    assert "not a time" in vrank("verify --timeout 0", status=2).stderr


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def test_a_job_may_be_suspended_for_longer_than_the_timeout():
    with start(ORDERED, 2, Fault("pwrite", "work", 0)) as job:
        assert job.await_fault()
        job.process.send_signal(signal.SIGTSTP)
        assert wait_until(lambda: {state_of(pid) for pid in job.processes()} == {"T"}, 10)
        time.sleep(TIMEOUT + 1)
        job.process.send_signal(signal.SIGCONT)
        assert job.finish().status == 0


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
@pytest.mark.parametrize(
    ("number", "env"),
    [(signal.SIGINT, {}), (signal.SIGKILL, {}), (signal.SIGINT, NO_TMPFILE)],
    ids=["ctrl_c", "killed", "ctrl_c_as_on_nfs"],
)
def test_a_signal_while_the_output_is_written(backend, number, env):
    as_rank = {"PMI_RANK": "0"} if backend == "cpu" else {}  # only ranks are struck
    command = f"run scan --backend {backend} -o out.npy"
    with start(command, 2, Fault("pwrite", "sleep", 0, after=1), env=env | as_rank) as job:
        assert job.await_fault()
        assert len(list(job.work.iterdir())) == (1 if env else 0)
        os.killpg(job.process.pid, number)
        ending = job.finish(grace=10 if number == signal.SIGKILL else 0)
    assert (ending.status, ending.leftovers, ending.stdout) == (-number, [], "")


def test_the_second_ctrl_c_ends_a_job_that_cannot_answer_the_first():
    with start("bench all-reduce --backend mpi", 2, Fault("MPI_Allreduce", "sleep", 1)) as job:
        assert job.await_fault()
        os.killpg(job.process.pid, signal.SIGINT)
        assert job.finish(1).status is None
        os.killpg(job.process.pid, signal.SIGINT)
        ending = job.finish(20)
    assert (ending.status, ending.leftovers) == (-signal.SIGINT, [])


@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_output_where_files_need_a_name(name):
    with start(f"run scan -o {name}", 2, Fault("none", "none", 0), env=NO_TMPFILE) as job:
        assert job.finish().leftovers == [str(job.work / name)]
        loaded = np.load(job.work / name)
        assert (loaded if name == "out.npy" else loaded["result"]).shape == (2, 1024)


def test_a_child_from_before_the_job_is_left_alone():
    script = f"exec {VRANK} run scan --backend mpi > >(sleep 2; cat >copy)"
    with Job(["bash", "-c", script]) as job:
        assert job.finish().status == 0
        copy = job.work / "copy"
        assert wait_until(lambda: copy.exists() and "digest" in copy.read_text(), 20)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("run reduce --backend cpu", "rank 1 has backend cpu, but rank 0 has backend mpi"),
        ("run reduce", "rank 1 has backend auto, but rank 0 has backend mpi"),
        ("verify reduce --backend mpi", "rank 1 has command verify, but rank 0 has command run"),
        ("run scan --backend mpi", "rank 1 has problem scan, but rank 0 has problem reduce"),
        ("run reduce --backend mpi --root 1", "rank 1 has root 1, but rank 0 has root 0"),
        ("run reduce --backend mpi --route library", "has route library, but rank 0 has route ord"),
    ],
)
def test_ranks_that_were_told_different_things(other, expected):
    result = vrank_on_each_rank(["run reduce --backend mpi"], [other])
    assert (result.returncode, result.stderr.count(expected)) == (2, 1), result.stderr


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('shift 2; exec "$@"', "does not tell its processes their ranks"),
        (f'shift 2; exec {MPIRUN} -n 1 "$@"', "was asked for 4 processes, but started 1"),
        ("exit 0", "the job failed"),
        ("exec sleep 600", "ranks 0-3 did not arrive"),
    ],
)
def test_a_launcher_that_does_not_do_its_job(script, expected, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text(f"#!/bin/sh\n{script}\n")
    launcher.chmod(0o755)
    command = f"verify --backend mpi --timeout {TIMEOUT}"
    with start(command, 4, env={"VRANK_MPIRUN": str(launcher)}) as job:
        ending = job.finish()
    assert (ending.status, ending.leftovers, ending.stdout) == (3, [], "")
    assert expected in ending.stderr


def test_a_launcher_is_found_by_its_name(tmp_path):
    (tmp_path / "starter").write_text(f'#!/bin/sh\nexec {MPIRUN} "$@"\n')
    (tmp_path / "starter").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    vrank("run scan --backend mpi", env={"VRANK_MPIRUN": "starter", "PATH": path})


def test_the_campaign_in_short():
    result = execute(Path(sys.executable), Path(campaign.__file__), "--faults 10 --seed 2")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("10 faults: 0 hangs, 0 passes, 0 leftovers\n")


def test_the_campaign_sees_what_it_looks_for():
    with Job(["sh", "-c", 'touch half "$TMPDIR/file"; sleep 600 &']) as job:
        left = job.finish()
    with Job(["sleep", "600"]) as job:
        hung = job.finish(0.1)
    assert len(left.leftovers) == 3
    assert campaign.Trial("", "", left, None, False).flaws(1) == ["passes", "leftovers"]
    assert "hangs" in campaign.Trial("", "", hung, None, False).flaws(1)


NCCL_TIMEOUT = 20  # NCCL takes seconds to start


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("kill", "rank 1 died"),
        ("stop", "rank 1 stopped answering"),
        ("disconnect", "NCCL's work in the background"),
    ],
)
def test_faults_on_nccl(action, expected):
    command = f"bench all-reduce --backend nccl --route library -n 200 --timeout {NCCL_TIMEOUT}"
    one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}  # so that NCCL uses sockets
    job = start(command, 2, Fault("MPI_Barrier", action, 1, after=3), env=one_gpu)
    assert expected in message_of(job, timeout=NCCL_TIMEOUT)


@pytest.mark.gpu
def test_a_collective_that_waits_on_the_gpu_for_ever():
    # Rank 0 runs ahead into a collective, while rank 1 waits for it in the barrier.
    command = f"bench all-reduce --backend nccl --route library -n 200 --timeout {NCCL_TIMEOUT}"
    job = start(command, 2, Fault("MPI_Barrier", "skip", 0, after=3))
    message = message_of(job, timeout=NCCL_TIMEOUT)
    assert "in ncclAllReduce" in message
    assert "rank 1 waited in MPI_Barrier" in message
