"""Jobs on two hosts: network namespaces with names of their own, and TCP between them."""

import json
import shlex
import shutil
import subprocess
import time
import warnings
from pathlib import Path

import pytest
from jobs import LOCAL_MPI, MPIRUN, VRANK, Fault, Job, after_mounting, on_mpich, wait_until

from program import digest, execute, vrank

TIMEOUT = 2
NAMES = ["left", "right"]
OVER_TCP = LOCAL_MPI | {
    "OMPI_MCA_btl": "self,vader,tcp",
    "OMPI_MCA_btl_tcp_if_include": "wire",
    "OMPI_MCA_oob_tcp_if_include": "wire",
    "PRTE_MCA_oob_tcp_if_include": "wire",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "HYDRA_IFACE": "wire",
    "UCX_TLS": "self,tcp",
    "UCX_NET_DEVICES": "wire",
}


class Hosts:
    """Each lives as long as the process that holds its namespaces, so nothing can be left."""

    def __init__(self, folder):
        self.folder = folder
        self.holders = {}

    def connect(self):
        for name in NAMES:
            holder = self.holders[name] = subprocess.Popen(
                [
                    "unshare",
                    "--net",
                    "--uts",
                    "sh",
                    "-c",
                    f"hostname {name} && echo up && exec cat",
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            assert holder.stdout.readline() == b"up\n"
        self.add_link("wire", "192.0.2")
        names = "192.0.2.1 left\n192.0.2.2 right\n"
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        # Stands in for ssh. Only the second host is ever called.
        agent = self.folder / "agent"
        agent.write_text(
            '#!/bin/sh\nwhile [ "$1" != right ]; do shift; done\nshift\n'
            f'exec {shlex.join(self.log_in("right"))} sh -c "$*"\n'
        )
        agent.chmod(0o755)

    def add_link(self, link, network):
        right = self.holders["right"].pid
        self.on("left", f"ip link add {link} type veth peer {link} netns {right}")
        for number, name in enumerate(NAMES, 1):
            self.on(name, f"ip address add {network}.{number}/24 dev {link}")
            self.on(name, "ip link set lo up")
            self.on(name, f"ip link set {link} up")
        show = f"ip link show {link}"
        assert wait_until(lambda: all("state UP" in self.on(name, show) for name in NAMES), 10)

    def close(self):
        for holder in self.holders.values():
            holder.communicate()

    def enter(self, name):
        return ["nsenter", "--net", "--uts", "--target", str(self.holders[name].pid)]

    def log_in(self, name):
        """With the host's own devices in /sys, where UCX looks for them."""
        return self.enter(name) + after_mounting("-t sysfs none /sys", [])

    def on(self, name, command):
        return subprocess.check_output(self.enter(name) + command.split(), text=True)

    def bytes_sent(self):
        (link,) = json.loads(self.on("left", "ip -json -statistics link show wire"))
        return link["stats64"]["tx"]["bytes"]

    def start(self, arguments, fault=None, env=None):
        """Ranks 0 and 1 on the left, with the launcher, and rank 2 on the right."""
        agent = str(self.folder / "agent")
        if on_mpich():
            options = ["-launcher", "ssh", "-launcher-exec", agent, "-hosts", "left:2,right:1"]
        else:
            options = [
                "--mca",
                "plm_rsh_agent",
                agent,
                "--host",
                "left:2,right:1",
                "--map-by",
                "slot",
            ]
        command = [*self.log_in("left"), MPIRUN, *options, "-n", "3", VRANK, *arguments.split()]
        return Job(
            after_mounting(f"--bind {self.folder}/hosts /etc/hosts", command),
            fault,
            OVER_TCP | (env or {}),
        )


@pytest.fixture
def hosts(tmp_path):
    trial = execute("sh -c", Path("unshare --net --uts --mount ip link add wire type veth"))
    if trial.returncode != 0:
        pytest.skip(f"network namespaces cannot be made here: {trial.stderr.strip()}")
    hosts = Hosts(tmp_path)
    try:
        hosts.connect()
        yield hosts
    finally:
        hosts.close()


def assert_fine(ending):
    # MPICH 4.0 over UCX's TCP often hangs there, in any program. The result is complete by then.
    if on_mpich() and "in MPI_Finalize" in ending.stderr:
        assert ending.status not in (0, None)  # its launcher may pick its own
        warnings.warn("MPICH hung in MPI_Finalize, and the timeout ended the job", stacklevel=1)
    else:
        assert (ending.status, ending.messages) == (0, []), ending


def report_of(job):
    with job:
        ending = job.finish(120)
    assert_fine(ending)
    # After a job that it had to end, MPICH's launcher adds a notice of its own to the output.
    report, end = json.JSONDecoder().raw_decode(ending.stdout)
    assert ending.status != 0 or ending.stdout[end:] == "\n"
    return report


@pytest.mark.parametrize("ranks", [3, 50])
def test_two_hosts_give_the_bits_of_one(hosts, ranks):
    problem = f"all-reduce-mean --shape 100003 --ranks {ranks}"
    report = report_of(hosts.start(f"run {problem} --backend mpi --json --timeout 5"))
    assert "MPI_Win_allocate_shared" not in report["calls"]
    assert hosts.bytes_sent() > 4 * 100003
    on_one_host = digest(problem, "--backend mpi --processes 3")
    assert report["outputs"]["result"]["digest"] == on_one_host == digest(problem)


def test_verify_on_two_hosts(hosts):
    report = report_of(hosts.start("verify --backend mpi --json --timeout 5"))
    assert report["ok"]
    assert len(report["cases"]) == 8


def test_a_rank_on_another_host_may_work_for_longer_than_the_timeout(hosts, save, rng):
    x = save(rng.random((3, 8)))
    with hosts.start(f"run scan {x} --backend mpi --timeout 2", Fault("pread", "work", 2)) as job:
        ending = job.finish()
    assert_fine(ending)
    assert ending.seconds > 4


def cut_the_wire(hosts, env=None):
    """The ending, and the seconds after which the ranks and the launcher were gone."""
    command = f"bench all-reduce --backend mpi --shape 16Ki -n 9000000 --timeout {TIMEOUT}"
    with hosts.start(command, env=env) as job:
        wait_until(lambda: hosts.bytes_sent() > 500_000 or job.process.poll() is not None, 60)
        assert len(job.ranks()) == 3, job.finish(0)
        time.sleep(0.5)  # until each watchdog has said where it is
        hosts.on("right", "ip link set wire down")
        cut = time.monotonic()
        wait_until(lambda: not job.ranks(), 60)
        ranks_gone = time.monotonic() - cut
        wait_until(lambda: job.process.poll() is not None, 60)
        launcher_gone = time.monotonic() - cut
        return job.finish(0, grace=2), ranks_gone, launcher_gone


def test_the_link_for_the_data_is_cut(hosts):
    hosts.add_link("admin", "198.51.100")
    launcher_apart = {
        "OMPI_MCA_oob_tcp_if_include": "admin",
        "PRTE_MCA_oob_tcp_if_include": "admin",
        "HYDRA_IFACE": "admin",
    }
    ending, _, launcher_gone = cut_the_wire(hosts, launcher_apart)
    assert (ending.status, ending.leftovers) == (3, []), ending
    assert launcher_gone < TIMEOUT + 5
    assert f"the timeout of {TIMEOUT} s ran out" in ending.messages[0]


def test_the_only_link_is_cut(hosts):
    # The launcher waits for its own lost daemon until TCP gives up: by default, for 15 minutes.
    shorten = "echo 4 >/proc/sys/net/ipv4/tcp_retries2"
    subprocess.run([*hosts.enter("left"), "sh", "-c", shorten], check=True)
    ending, ranks_gone, _ = cut_the_wire(hosts)
    assert ranks_gone < TIMEOUT + 5
    assert "rank 2 stopped answering" in ending.messages[0]
    assert "on right" in ending.messages[0]
    if ending.status == 0 and "PRTE has lost communication" in ending.stderr:
        pytest.xfail("Open MPI 5's mpirun drops the status of MPI_Abort when it loses a daemon")
    assert ending.status == 3, ending


@pytest.mark.skipif(on_mpich(), reason="this sets the ports of Open MPI")
def test_ranks_whose_watchdogs_cannot_meet_say_so(hosts):
    # Only MPI's ports are let through, as behind a strict firewall.
    others = "32768-60999"
    hosts.on("right", f"ip rule add priority 2 ipproto tcp dport {others} sport {others} prohibit")
    ports = {
        "OMPI_MCA_btl_tcp_port_min_v4": "20000",
        "OMPI_MCA_oob_tcp_dynamic_ipv4_ports": "21000-21100",
        "PRTE_MCA_oob_tcp_dynamic_ipv4_ports": "21000-21100",
    }
    with hosts.start("verify all-reduce --backend mpi", env=ports) as job:
        ending = job.finish()
    assert ending.status == 0, ending
    (message,) = ending.messages
    assert "not every rank can reach rank 0" in message


@pytest.mark.parametrize("own", [False, True], ids=["by_vrank", "by_the_user"])
def test_a_launcher_of_another_mpi(own):
    foreign = shutil.which("mpirun.openmpi" if on_mpich() else "mpirun.mpich")
    if not foreign:
        pytest.skip("this needs both Open MPI and MPICH")
    if own:
        result = execute(foreign, "-n 2", VRANK, "verify --backend mpi", env=LOCAL_MPI)
    else:
        result = vrank("verify --backend mpi --ranks 2", env={"VRANK_MPIRUN": foreign}, status=3)
    assert result.returncode != 0
    assert "agree" not in result.stdout
    assert "the launcher started 2 processes, but MPI counts 1" in result.stderr
