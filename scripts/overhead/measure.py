#!/usr/bin/env python3
"""Shows what `vrank bench` adds to MPI_Allreduce, against a bare loop under the same launcher.

The two programs take turns. Exits with 1 if they are over 10% apart at either size.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
VRANK = Path(os.environ.get("VRANK_BUILD", HERE.parents[1] / "build")) / "vrank"
CASES = [(8, 2000, 20000), (16 << 20, 5, 30)]  # bytes, calls to warm up, timed calls

# Open MPI: also as root, on shared memory only, and with each rank on a core of its own.
LOCAL_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "hwthread",
    "OMPI_MCA_hwloc_base_use_hwthreads_as_cpus": "1",
    "OMPI_MCA_rmaps_base_mapping_policy": "core",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def launch(ranks: int, *command: object) -> str:
    words = [str(word) for word in ("mpirun", "-n", ranks, *command)]
    return subprocess.check_output(words, text=True, env=LOCAL_MPI | dict(os.environ))


def one_turn(bare: Path, ranks: int, size: int, warmup: int, calls: int) -> list[float]:
    """The time of bench, and the three of the bare loop."""
    options = f"--backend mpi --route library -b {size} -e {size} -w {warmup} -n {calls} -c 0"
    output = launch(
        ranks, VRANK, "bench", "all-reduce", *options.split(), "--no-in-place", "--json"
    )
    times = launch(ranks, bare, size, warmup, calls).split()
    return [json.loads(output)["rows"][0]["time_us"], *map(float, times)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--turns", type=int, default=11)
    arguments = parser.parse_args()
    print(f"{arguments.ranks} ranks; medians of {arguments.turns} turns, in µs\n")
    print("| bytes | bench | bare loop | ratio | its quartiles | bare, with skew | back to back |")
    print("| --- " * 7 + "|")
    within = True
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder) / "bare_loop"
        subprocess.check_call(["mpicc", "-O2", HERE / "bare_loop.c", "-o", bare])
        for case in CASES:
            turns = [one_turn(bare, arguments.ranks, *case) for _ in range(arguments.turns)]
            ours, theirs, skewed, packed = map(statistics.median, zip(*turns, strict=True))
            low, ratio, high = statistics.quantiles(turn[0] / turn[1] for turn in turns)
            print(
                f"| {case[0]} | {ours:.3f} | {theirs:.3f} | {ratio:.3f} | {low:.2f} to {high:.2f} "
                f"| {skewed:.3f} | {packed:.3f} |"
            )
            within &= abs(ratio - 1) <= 0.1
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
