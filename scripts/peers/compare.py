"""Times vrank beside its peers, in one run and by one method. Prints Markdown tables.

Needs PyTorch, NumPy 2 and the vrank package; the mpi suite runs the program in build/.
"""

import argparse
import json
import os
import subprocess
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch
import vrank

from calls import CALL_SUITES
from cases import Case, compile_ahead, compiled, error_on, label, make_case
from on_host import cpu_microseconds
from suites import SUITES, Ki, Mi, Row
from timing import copy_bandwidth, gpu_microseconds

BUILD = Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[2] / "build"))


def on_gpu(case: Case, with_compile: bool) -> dict[str, float]:
    times = {
        "vrank": gpu_microseconds(case.run()),
        "PyTorch": gpu_microseconds(lambda: case.in_torch(*case.inputs)),
    }
    if with_compile:
        function = compiled(case)
        times["torch.compile"] = gpu_microseconds(lambda: function(*case.inputs))
    return times


def on_cpu(case: Case, with_torch: bool) -> dict[str, float]:
    times = {"vrank": cpu_microseconds(case.run())}
    if with_torch:
        times["PyTorch"] = cpu_microseconds(lambda: case.in_torch(*case.inputs))
    if case.inputs[0].dtype != torch.bfloat16:  # NumPy has none
        arrays = [x.numpy() for x in case.inputs]
        times["NumPy"] = cpu_microseconds(lambda: case.in_numpy(*arrays))
    return times


def kernel_rows(suite: str) -> Iterator[Row]:
    device, specs = SUITES[suite]
    # The widest suites leave out the peers that take longest to run or to compile.
    all_peers = suite not in ("gpu-family", "gpu-orders", "cpu-grid")
    if device == "cuda":
        if all_peers:
            compile_ahead(specs)
        torch.cuda.set_stream(torch.cuda.Stream())
    bandwidth = copy_bandwidth(device)
    where = (
        torch.cuda.get_device_name() if device == "cuda" else f"{torch.get_num_threads()} threads"
    )
    print(f"\n{suite}: {where}, PyTorch {torch.__version__}, copy {bandwidth / 1e3:.0f} GB/s\n")
    peers = ["PyTorch", "torch.compile" if device == "cuda" else "NumPy"]
    for spec in specs:
        case = make_case(*spec, device)
        times = (on_gpu if device == "cuda" else on_cpu)(case, all_peers)
        own = times.pop("vrank")
        yield {
            "case": label(spec),
            "vrank µs": f"{own:.2f}",
            "of copy": f"{case.bytes_moved / own / bandwidth:.1%}",
            **{f"{peer} µs": f"{times[peer]:.2f}" if peer in times else "" for peer in peers},
            "best peer ÷ vrank": f"{min(times.values()) / own:.2f}",
            "scratch": f"{vrank.free_scratch() / case.inputs[0].nbytes:.1%}",
            "error": error_on(device, case),
        }
        if device == "cuda":
            torch.cuda.empty_cache()


def mpi_rows() -> Iterator[Row]:
    ranks = max(2, min(8, (os.cpu_count() or 1) // 2))
    print(f"\nmpi: float32 all-reduce, {ranks} ranks on {os.cpu_count()} cores\n")
    for size in (8, 128, Ki, 4 * Ki, 16 * Ki, 64 * Ki, 256 * Ki, Mi, 4 * Mi, 16 * Mi, 64 * Mi):
        iterations = max(10, min(3000, 64 * Mi // size))
        options = f"--backend mpi --json --ranks {ranks} --shape {size // 4} -n {iterations}"
        output = subprocess.check_output([BUILD / "vrank", "bench", "all-reduce", *options.split()])
        library, ordered = (row["time_us"] for row in json.loads(output)["rows"])
        yield {
            "bytes a rank": str(size),
            "MPI_Allreduce µs": f"{library:.2f}",
            "ordered µs": f"{ordered:.2f}",
            "ratio": f"{library / ordered:.2f}",
        }


def main() -> None:
    others = {"mpi": mpi_rows, **CALL_SUITES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=[*SUITES, *others])
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's float16 sums overflow
    for suite in parser.parse_args().suites:
        for count, row in enumerate(others[suite]() if suite in others else kernel_rows(suite)):
            if count == 0:
                print("|", " | ".join(row), "|\n|", " | ".join("---" for _ in row), "|")
            print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
