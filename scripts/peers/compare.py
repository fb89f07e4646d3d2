"""Times vrank beside its peers, in one run and by one method. Prints Markdown tables.

Needs PyTorch, NumPy 2 and a build of vrank with its tests.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

import bridge
from cases import Case, make_case
from suites import SUITES, Ki, Mi, Spec
from timing import copy_bandwidth, cpu_microseconds, gpu_microseconds

Row = dict[str, str]


def compiled(case: Case) -> Callable[[], object]:
    torch.compiler.reset()
    function = torch.compile(case.in_torch, dynamic=False)
    return lambda: function(*case.inputs)


def fill_compile_cache(spec: Spec) -> None:
    compiled(make_case(*spec, "cuda"))()
    torch.cuda.empty_cache()


def worst_error(case: Case, reference: Callable[..., Any], inputs: list[Any]) -> float:
    """vrank against a peer, relative to the largest value of each output."""
    expected = reference(*inputs)
    worst = 0.0
    for got, peer in zip(
        case.outputs, expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        exact = torch.as_tensor(peer).double()
        worst = max(
            worst, float((got.double() - exact).abs().max() / exact.abs().max().clamp(min=1))
        )
    return worst


def on_gpu(case: Case, with_compile: bool) -> tuple[dict[str, float], float]:
    times = {
        "vrank": gpu_microseconds(case.vrank),
        "PyTorch": gpu_microseconds(lambda: case.in_torch(*case.inputs)),
    }
    if with_compile:
        times["torch.compile"] = gpu_microseconds(compiled(case))
    wide = [x.double() if x.is_floating_point() else x for x in case.inputs]
    return times, worst_error(case, case.in_torch, wide)


def on_cpu(case: Case, with_torch: bool) -> tuple[dict[str, float], float]:
    times = {"vrank": cpu_microseconds(case.vrank)}
    if with_torch:
        times["PyTorch"] = cpu_microseconds(lambda: case.in_torch(*case.inputs))
    if case.inputs[0].dtype != torch.bfloat16:  # NumPy has none
        arrays = [x.numpy() for x in case.inputs]
        times["NumPy"] = cpu_microseconds(lambda: case.in_numpy(*arrays))
    wide = [(x.double() if x.is_floating_point() else x).numpy() for x in case.inputs]
    return times, worst_error(case, case.in_numpy, wide)


def kernel_rows(suite: str) -> Iterator[Row]:
    device, specs = SUITES[suite]
    # The widest suites leave out the peers that take longest to run or to compile.
    all_peers = suite not in ("gpu-family", "cpu-grid")
    if device == "cuda":
        if all_peers:
            os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
            with multiprocessing.get_context("spawn").Pool(min(12, os.cpu_count() or 1)) as pool:
                pool.map(fill_compile_cache, specs, chunksize=1)
        torch.cuda.set_stream(torch.cuda.Stream())
    bandwidth = copy_bandwidth(device)
    where = (
        torch.cuda.get_device_name() if device == "cuda" else f"{torch.get_num_threads()} threads"
    )
    print(f"\n{suite}: {where}, PyTorch {torch.__version__}, copy {bandwidth / 1e3:.0f} GB/s\n")
    peers = ["PyTorch", "torch.compile" if device == "cuda" else "NumPy"]
    for problem, dtype, shape in specs:
        case = make_case(problem, dtype, shape, device)
        times, error = (on_gpu if device == "cuda" else on_cpu)(case, all_peers)
        own = times.pop("vrank")
        yield {
            "case": f"{problem} {dtype} {shape[0]}x{shape[1]}",
            "vrank µs": f"{own:.2f}",
            "of copy": f"{case.bytes_moved / own / bandwidth:.1%}",
            **{f"{peer} µs": f"{times[peer]:.2f}" if peer in times else "" for peer in peers},
            "best peer ÷ vrank": f"{min(times.values()) / own:.2f}",
            "scratch": f"{case.vrank.scratch_bytes() / case.inputs[0].nbytes:.1%}",
            "error": f"{error:.0e}",
        }
        if device == "cuda":
            torch.cuda.empty_cache()


def mpi_rows() -> Iterator[Row]:
    ranks = max(2, min(8, (os.cpu_count() or 1) // 2))
    print(f"\nmpi: float32 all-reduce, {ranks} ranks on {os.cpu_count()} cores\n")
    for size in (8, 128, Ki, 4 * Ki, 16 * Ki, 64 * Ki, 256 * Ki, Mi, 4 * Mi, 16 * Mi, 64 * Mi):
        iterations = max(10, min(3000, 64 * Mi // size))
        options = f"--backend mpi --json --ranks {ranks} --shape {size // 4} -n {iterations}"
        output = subprocess.check_output(
            [bridge.BUILD / "vrank", "bench", "all-reduce", *options.split()]
        )
        library, ordered = (row["time_us"] for row in json.loads(output)["rows"])
        yield {
            "bytes a rank": str(size),
            "MPI_Allreduce µs": f"{library:.2f}",
            "ordered µs": f"{ordered:.2f}",
            "ratio": f"{library / ordered:.2f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=[*SUITES, "mpi"])
    warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's float16 sums overflow
    for suite in parser.parse_args().suites:
        for count, row in enumerate(mpi_rows() if suite == "mpi" else kernel_rows(suite)):
            if count == 0:
                print("|", " | ".join(row), "|\n|", " | ".join("---" for _ in row), "|")
            print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
