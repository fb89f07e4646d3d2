"""Output that cannot be written, and too little memory, are errors that name their cause."""

import os

import pytest
from jobs import VRANK, Job, after_mounting, can_mount, on_mpich, start

from program import vrank

needs_mounts = pytest.mark.skipif(not can_mount(), reason="no mount namespace can be made here")
BACKENDS = pytest.mark.parametrize("backend", ["cpu", "mpi"])


def refusal(job, status):
    with job:
        ending = job.finish()
    assert (ending.status, ending.leftovers) == (status, []), ending
    (message,) = ending.messages
    return message


@BACKENDS
def test_standard_output_on_a_full_disk(backend):
    with open("/dev/full", "w") as full:
        message = refusal(start(f"run scan --backend {backend}", 2, stdout=full), 2)
    assert "cannot write to standard output: No space left" in message


@BACKENDS
def test_standard_output_into_a_closed_pipe(backend):
    reader, writer = os.pipe()
    os.close(reader)
    message = refusal(start(f"run scan --backend {backend}", 2, stdout=writer), 2)
    os.close(writer)
    assert "cannot write to standard output: Broken pipe" in message


@BACKENDS
def test_no_standard_output_at_all(backend):
    job = Job(["sh", "-c", f"exec {VRANK} run scan --backend {backend} >&-"])
    assert "cannot write to standard output" in refusal(job, 2)


def test_a_limit_on_file_size():
    job = Job(["sh", "-c", f"ulimit -f 8; exec {VRANK} run scan -o out.npy"])
    assert "out.npy: cannot write: File too large" in refusal(job, 2)


@needs_mounts
@BACKENDS
@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_an_output_file_on_a_full_disk(backend, name, tmp_path):
    out = tmp_path / name
    script = f"""echo precious >{out}
        {VRANK} run scan --shape 64Ki --backend {backend} -o {out}; status=$?
        ls -A {tmp_path}; cat {out}; exit $status"""
    with Job(after_mounting(f"-t tmpfs -o size=64k none {tmp_path}", ["sh", "-c", script])) as job:
        ending = job.finish()
    assert (ending.status, ending.leftovers, ending.stdout) == (2, [], f"{name}\nprecious\n")
    assert "No space left on device" in ending.stderr


@needs_mounts
@pytest.mark.parametrize(
    ("size", "ranks", "expected"),
    [
        ("1m", 4, "MiB are needed for 4 MPI processes, but /dev/shm has 1.0 MiB free"),
        # Enough for MPI's own queues.
        (*(("17m", 4) if on_mpich() else ("7m", 16)), "MiB are needed for the ordered route"),
    ],
)
def test_too_little_shared_memory(size, ranks, expected):
    command = [VRANK, *f"run all-reduce --backend mpi --ranks {ranks}".split()]
    message = refusal(Job(after_mounting(f"-t tmpfs -o size={size} none /dev/shm", command)), 3)
    assert expected in message


@pytest.mark.gpu
def test_too_little_gpu_memory():
    message = vrank("bench all-reduce --backend cuda --shape 128Gi", status=3).stderr
    assert "bytes of GPU memory: out of memory" in message
