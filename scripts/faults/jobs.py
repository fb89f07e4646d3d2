"""Starts a vrank job so that all it leaves behind can be found."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[2] / "build")).resolve()
VRANK = str(BUILD / "vrank")
MPIRUN = os.environ.get("VRANK_MPIRUN", "mpirun")
SHARED_MEMORY = Path("/dev/shm")

# For a launcher that vrank did not start: as root, on few cores, and off the network.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "NCCL_SOCKET_IFNAME": "lo",
}


def heed_keys() -> None:
    """A shell's background job ignores these signals, and so would every process that it starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@functools.cache
def on_mpich() -> bool:
    version = subprocess.run(["sh", "-c", f"{MPIRUN} --version"], capture_output=True, check=False)
    return b"HYDRA" in version.stdout


@functools.cache
def can_mount() -> bool:
    """Whether a process can be given mounts of its own."""
    trial = ["sh", "-c", "unshare --mount mount -t tmpfs none /dev/shm"]
    return subprocess.run(trial, capture_output=True, check=False).returncode == 0


def after_mounting(mount: str, command: Sequence[str]) -> list[str]:
    """The command, in a mount namespace of its own. It keeps the process id."""
    return ["unshare", "--mount", "sh", "-c", f'mount {mount} && exec "$@"', "sh", *command]


def each_its_own(*commands: Sequence[str]) -> list[str]:
    """A job with a command for each rank. Debian 13's mpirun crashes on `A : B`."""
    cases = "".join(f"{rank}) exec {shlex.join(words)};; " for rank, words in enumerate(commands))
    script = f"case ${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} in {cases}esac"
    return [MPIRUN, "-n", str(len(commands)), "sh", "-c", script]


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def unattached_segments() -> set[str]:
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return {f"System V segment {row[1]}" for row in rows if row[6] == "0"}


@dataclass(frozen=True)
class Fault:
    """What tests/real/faults.cpp is to do."""

    call: str
    action: str
    rank: int
    after: int = 0


@dataclass(frozen=True)
class Ending:
    status: int | None  # None if the job had to be killed
    stdout: str
    stderr: str
    seconds: float | None  # since the fault, if there was one
    leftovers: list[str]

    @property
    def messages(self) -> list[str]:
        return [line for line in self.stderr.splitlines() if line.startswith("vrank: ")]


class Job:
    """Runs in an empty folder, `work`, with a TMPDIR and, if possible, a /dev/shm of its own."""

    def __init__(
        self,
        command: Sequence[str],
        fault: Fault | None = None,
        env: Mapping[str, str] | None = None,
        **streams: Any,
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="job-"))
        self.work = self.folder / "work"
        self._temporary = self.folder / "tmp"
        self._log = self.folder / "struck"
        self.work.mkdir()
        self._temporary.mkdir()
        self._shared = SHARED_MEMORY
        if can_mount():
            self._shared = Path(tempfile.mkdtemp(prefix="job-", dir=SHARED_MEMORY))
            command = after_mounting(f"--bind {self._shared} {SHARED_MEMORY}", command)
        self._there_before = self._files()

        variables = {**os.environ, "TMPDIR": str(self._temporary), **(env or {})}
        if fault:
            variables |= {
                f"VRANK_FAULT_{name.upper()}": str(value) for name, value in vars(fault).items()
            }
            variables["VRANK_FAULT_LOG"] = str(self._log)
            variables["LD_PRELOAD"] = str(BUILD / "libvrank_faults.so")
        # Files, because a process that is left over would keep a pipe open.
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            options: dict[str, Any] = {"stdout": out, "stderr": err, **streams}
            self.process = subprocess.Popen(
                command,
                cwd=self.work,
                env=variables,
                stdin=subprocess.DEVNULL,
                preexec_fn=os.setpgrp,
                **options,
            )

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._shared != SHARED_MEMORY:
            shutil.rmtree(self._shared, ignore_errors=True)

    def processes(self) -> list[int]:
        """Those of the job: its TMPDIR tells them from all others."""
        return self._processes_with(os.fsencode(f"\0TMPDIR={self._temporary}\0"))

    def ranks(self) -> list[int]:
        marks = (b"\0OMPI_COMM_WORLD_RANK=", b"\0PMI_RANK=")
        own = self.processes()
        return [pid for mark in marks for pid in self._processes_with(mark) if pid in own]

    def launcher(self) -> int:
        """The mpirun that vrank has started."""
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])

    def await_fault(self, seconds: float = 60) -> bool:
        wait_until(lambda: self._log.exists() or self.process.poll() is not None, seconds)
        return self._log.exists()

    def finish(self, seconds: float = 60, grace: float = 0) -> Ending:
        """Waits for the end. What is still there `grace` seconds after it is a leftover."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        since = time.time() - self._log.stat().st_mtime if self._log.exists() else None
        wait_until(lambda: not self._leftovers(), grace)
        out, err = ((self.folder / name).read_text() for name in ("out", "err"))
        return Ending(self.process.returncode, out, err, since, self._leftovers())

    @staticmethod
    def _processes_with(variable: bytes) -> list[int]:
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if variable in b"\0" + path.read_bytes():
                    found.append(int(path.parent.name))
        return found

    def _files(self) -> set[str]:
        folders = (self.work, self._temporary, self._shared)
        return {
            str(path) for folder in folders for path in folder.iterdir()
        } | unattached_segments()

    def _leftovers(self) -> list[str]:
        processes = [f"process {pid}" for pid in self.processes()]
        return processes + sorted(self._files() - self._there_before)


def start(
    arguments: str,
    ranks: int,
    fault: Fault | None = None,
    *,
    own_launcher: bool = False,
    env: Mapping[str, str] | None = None,
    **streams: Any,
) -> Job:
    """vrank on so many ranks: under a launcher of the user's own, or starting one itself."""
    command = [VRANK, *arguments.split()]
    if not own_launcher:
        return Job([*command, "--ranks", str(ranks)], fault, env, **streams)
    variables = {**LOCAL_MPI, **(env or {})}
    return Job([MPIRUN, "-n", str(ranks), *command], fault, variables, **streams)
