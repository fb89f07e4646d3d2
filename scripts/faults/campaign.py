#!/usr/bin/env python3
"""Injects seeded faults into MPI jobs. Each must fail in time, say why, and leave nothing behind.

Run scripts/test first: it builds the library that injects them.
"""

import argparse
import collections
import os
import random
import signal
import sys
from dataclasses import dataclass

from jobs import LOCAL_MPI, VRANK, Ending, Fault, Job, each_its_own, heed_keys, start

MARGIN = 5  # seconds after --timeout within which a job must be over

ANYWHERE = ["kill", "crash", "exit", "stop", "sleep"]
IN_MPI = [*ANYWHERE, "spin"]
IN_A_CALL = [*IN_MPI, "error"]
IN_A_COLLECTIVE = [*IN_A_CALL, "skip"]


@dataclass(frozen=True)
class Site:
    command: str
    call: str
    actions: list[str]
    after: range = range(1)
    first_rank_only: bool = False


SITES = [
    Site("verify", "main", IN_MPI),
    Site("verify", "MPI_Init", IN_MPI),
    Site("verify", "MPI_Isend", IN_A_CALL, range(24)),
    Site("verify all-reduce", "MPI_Finalize", IN_MPI),
    Site("run all-reduce-mean --route library -o out.npy", "MPI_Allreduce", IN_A_COLLECTIVE),
    Site("run reduce-scatter --route library -o out.npz", "MPI_Reduce_scatter", IN_A_COLLECTIVE),
    Site("run all-gather -o out.safetensors", "MPI_Allgather", IN_A_COLLECTIVE),
    Site("run all-reduce --shape 1Mi -o out.npy", "MPI_Win_allocate_shared", IN_A_CALL),
    Site("run scan -o out.npy", "pwrite", [*ANYWHERE, "error"], range(1, 3), first_rank_only=True),
    Site("bench all-reduce --route library", "MPI_Allreduce", IN_A_CALL, range(20)),
    Site("bench all-reduce --route ordered", "MPI_Barrier", IN_A_CALL, range(20)),
]

# Sent while one rank is held up: whom it hits, and with what.
SIGNALS = [
    ("vrank", signal.SIGINT),
    ("vrank", signal.SIGTERM),
    ("vrank", signal.SIGHUP),
    ("vrank", signal.SIGKILL),
    ("mpirun", signal.SIGKILL),
    ("mpirun", signal.SIGSTOP),
]

DISAGREEMENTS = [
    "reduce --backend mpi --dtype int32",
    "reduce --backend mpi --shape 7",
    "reduce --backend mpi --op max",
    "reduce --backend mpi --root 1",
    "reduce --backend mpi --route library",
    "reduce --backend mpi missing.npy",
    "reduce --backend cpu",
    "all-reduce --backend mpi",
]


@dataclass(frozen=True)
class Trial:
    kind: str
    description: str
    ending: Ending
    status: int | None  # that it must have; None for any but 0
    must_speak: bool
    injected: bool = True

    def flaws(self, timeout: float) -> list[str]:
        ending = self.ending
        failed = ending.status not in (0, None)
        checks = {
            "not injected": not self.injected,
            "hangs": ending.status is None or (ending.seconds or 0) > timeout + MARGIN,
            "passes": ending.status == 0,
            "leftovers": bool(ending.leftovers),
            "other status": failed and self.status not in (None, ending.status),
            "not one message": self.must_speak and len(ending.messages) != 1,
        }
        return [name for name, found in checks.items() if found]


def draw_fault(rng: random.Random, ranks: int, site: Site, action: str) -> Fault:
    rank = 0 if site.first_rank_only else rng.randrange(ranks)
    return Fault(site.call, action, rank, rng.choice(site.after))


def break_a_rank(rng: random.Random, ranks: int, timeout: float) -> Trial:
    site = rng.choice(SITES)
    fault = draw_fault(rng, ranks, site, rng.choice(site.actions))
    own = rng.random() < 0.3
    with start(
        f"{site.command} --backend mpi --timeout {timeout}", ranks, fault, own_launcher=own
    ) as job:
        injected = job.await_fault()
        # A launcher does not wait for the processes that it has killed.
        ending = job.finish(timeout + 2 * MARGIN, grace=1 if own else 0)
    full_disk = (fault.call, fault.action) == ("pwrite", "error")
    status = None if own else 2 if full_disk else 3
    where = "under mpirun" if own else "started by vrank"
    description = f"{site.command}, {ranks} ranks {where}: {fault}"
    return Trial(fault.action, description, ending, status, not own, injected)


def send_a_signal(rng: random.Random, ranks: int, timeout: float) -> Trial:
    target, number = rng.choice(SIGNALS)
    site = rng.choice([site for site in SITES if site.command.startswith("run")])
    fault = draw_fault(rng, ranks, site, "sleep")
    with start(f"{site.command} --backend mpi --timeout {timeout}", ranks, fault) as job:
        injected = job.await_fault()
        if injected:
            os.kill(job.process.pid if target == "vrank" else job.launcher(), number)
        # A killed vrank cannot wait while its processes clear up.
        killed = (target, number) == ("vrank", signal.SIGKILL)
        ending = job.finish(timeout + 2 * MARGIN, grace=MARGIN if killed else 0)
    kind = f"{number.name} to {target}"
    status = -number if target == "vrank" else 3
    description = f"{site.command}, {ranks} ranks: {kind} at {fault}"
    return Trial(kind, description, ending, status, target != "vrank", injected)


def make_ranks_disagree(rng: random.Random, ranks: int, timeout: float) -> Trial:
    problems = ["reduce --backend mpi"] * ranks
    problems[rng.randrange(ranks)] = rng.choice(DISAGREEMENTS)
    commands = [[VRANK, *f"run {one} --timeout {timeout} -o out.npy".split()] for one in problems]
    with Job(each_its_own(*commands), env=LOCAL_MPI) as job:
        ending = job.finish(timeout + 2 * MARGIN, grace=1)
    return Trial("disagreement", " : ".join(problems), ending, 2, must_speak=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="start here, to repeat one fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=2, help="of each job, in seconds")
    options = parser.parse_args()
    heed_keys()

    kinds: collections.Counter[str] = collections.Counter()
    flaws = collections.Counter({"hangs": 0, "passes": 0, "leftovers": 0})
    slowest = 0.0
    for number in range(options.first, options.first + options.faults):
        rng = random.Random(f"{options.seed} {number}")
        (inject,) = rng.choices([break_a_rank, send_a_signal, make_ranks_disagree], [15, 3, 2])
        trial = inject(rng, rng.randint(2, 4), options.timeout)
        found = trial.flaws(options.timeout)
        kinds[trial.kind] += 1
        flaws.update(found)
        slowest = max(slowest, trial.ending.seconds or 0)
        print(f"{number}: {trial.description}: {', '.join(found) or 'ok'}", file=sys.stderr)
        print(f"    {trial.ending if found else trial.ending.messages}", file=sys.stderr)

    print(", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
    print(f"the slowest job ended {slowest:.1f} s after its fault (--timeout {options.timeout:g})")
    print(f"{options.faults} faults: " + ", ".join(f"{n} {flaw}" for flaw, n in flaws.items()))
    return 1 if flaws.total() else 0


if __name__ == "__main__":
    sys.exit(main())
