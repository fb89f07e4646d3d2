"""Times whole commands, start-up and file reading included, beside what NumPy takes for the same.

Prints a Markdown table. NumPy's time is taken inside this process, so Python's start and
its imports do not count against it. The files are in the page cache for both.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

VRANK = Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[1] / "build")) / "vrank"


def vrank(command: str) -> str:
    return subprocess.run(
        [VRANK, *command.split()], capture_output=True, text=True, check=True
    ).stdout


def milliseconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def row(name: str, command: str, in_numpy: Callable[[], object] | None = None) -> None:
    own = milliseconds(lambda: vrank(command))
    peer = milliseconds(in_numpy) if in_numpy else None
    beside = f"{peer:.1f} | {peer / own:.2f}" if peer else "|"
    print(f"| {name} | {own:.1f} | {beside} |", flush=True)


def load(paths: list[Path]) -> np.ndarray:
    return np.stack([np.load(path) for path in paths]) if len(paths) > 1 else np.load(paths[0])


def all_close(inputs: list[Path], result: Path) -> None:
    if not np.allclose(np.load(result), load(inputs).sum(0, dtype=np.float64), 1e-2, 1e-1):
        raise ValueError("the result is not close")


def reduce(inputs: list[Path], op: str, result: Path) -> None:
    x = load(inputs)
    np.save(result, x.sum(0, dtype=x.dtype) if op == "sum" else getattr(x, op)(0))


def file_rows(folder: Path, dtype: str, op: str, shape: tuple[int, int], apart: bool) -> None:
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape, np.float32) * (1 if "float" in dtype else 30)
    inputs = [folder / f"rank{rank}.npy" for rank in range(len(x) if apart else 1)]
    for path, part in zip(inputs, x if apart else [x], strict=True):
        np.save(path, part.astype(dtype))
    result = folder / "result.npy"
    name = f"{op} {dtype} {shape[0]}x{shape[1]}{', a file a rank' if apart else ''}"
    problem = f"all-reduce --op {op} {' '.join(map(str, inputs))}"
    row(f"run, {name}", f"run {problem} -o {result}", partial(reduce, inputs, op, result))
    if "float" in dtype and op == "sum":  # the result is NumPy's now
        row(
            f"check, {name}",
            f"check {problem} --result {result}",
            partial(all_close, inputs, result),
        )


def gpu_rows() -> None:
    if subprocess.run(
        [VRANK, "run", "reduce", "--backend", "cuda"], capture_output=True
    ).returncode:
        return
    row("run, default shape, on cuda", "run all-reduce-mean --backend cuda")
    for dtype in ("float32", "bfloat16"):
        problem = f"all-reduce-mean --ranks 512 --shape 1Mi --dtype {dtype}"
        row(f"drift, mean {dtype} 512x1Mi, on cuda", f"drift {problem} --backend cuda")


def main() -> None:
    print(f"{os.cpu_count()} cores\n\n| command | vrank ms | NumPy ms | NumPy ÷ vrank |")
    print("| --- | ---: | ---: | ---: |")
    row("run, default shape", "run all-reduce-mean")
    row("verify, on mpi", "verify --backend mpi")
    row("drift, mean bfloat16 1024x1024", "drift all-reduce-mean --ranks 1024 --dtype bfloat16")
    gpu_rows()
    for dtype, op, shape, apart in [
        ("float32", "sum", (8, 16 << 20), False),
        ("float64", "sum", (7, 3_000_001), True),
        ("float16", "sum", (5, 10_000_019), False),
        ("float32", "sum", (3001, 1001), True),
        ("float32", "max", (1_000_003, 37), False),
        ("int8", "sum", (13, 10_000_019), False),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            file_rows(Path(folder), dtype, op, shape, apart)


if __name__ == "__main__":
    main()
