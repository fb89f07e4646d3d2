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


def test_more_host_memory_than_there_is():
    message = vrank("run all-reduce --shape 1024Gi --backend cpu", status=3).stderr
    assert "out of host memory: 41943" in message


NEEDS_256_MIB = "run all-reduce --shape 64Mi --ranks 2 --backend"


@needs_mounts
@BACKENDS
def test_host_memory_that_linux_would_grant_but_does_not_have(backend, tmp_path):
    (tmp_path / "meminfo").write_text("MemTotal: 999999 kB\nMemAvailable: 204800 kB\n")
    command = [VRANK, *NEEDS_256_MIB.split(), backend]
    message = refusal(Job(after_mounting(f"--bind {tmp_path}/meminfo /proc/meminfo", command)), 3)
    assert "out of host memory: 320 MiB more are needed, and 200 MiB are free" in message


@needs_mounts
def test_the_memory_limit_of_a_container(tmp_path):
    files = {
        "memory.max": 1000 << 20,
        "memory.current": 950 << 20,
        "memory.stat": f"anon 1\ninactive_file {100 << 20}\nactive_file {50 << 20}",
        "meminfo": "MemAvailable: 99999999 kB",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    command = [VRANK, *NEEDS_256_MIB.split(), "cpu"]
    command = after_mounting(f"--bind {tmp_path}/meminfo /proc/meminfo", command)
    message = refusal(Job(after_mounting(f"--bind {tmp_path} /sys/fs/cgroup", command)), 3)
    assert "and 200 MiB are free" in message


@pytest.mark.gpu
def test_too_little_gpu_memory():
    message = vrank("bench all-reduce --backend cuda --shape 128Gi", status=3).stderr
    assert "bytes of GPU memory: out of memory" in message
