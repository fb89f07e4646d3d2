"""Times whole commands and whole Python calls, beside what NumPy takes for the same.

Prints Markdown tables. A command's time includes its start and its files, which are in the page
cache. NumPy's is taken inside this process, so Python's start does not count against it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import vrank

from on_host import cpu_microseconds, sampling_in_numpy

PROGRAM = (
    Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[2] / "build")).resolve() / "vrank"
)
Work = Callable[[], object]
Contest = tuple[str, Work, Work | None]

UFUNCS: dict[str, Any] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "or": np.bitwise_or,
    "logsumexp": np.logaddexp,
}

# The op, the dtype and the shape; and whether the program gets a file a rank.
REDUCTIONS = [
    ("sum", "float32", (8, 16 << 20), False),
    ("sum", "float64", (7, 3_000_001), True),
    ("mean", "float16", (5, 10_000_019), False),
    ("mean", "bfloat16", (61, 300_007), False),
    ("sum", "float32", (3001, 1001), True),
    ("sum", "float64", (100_003, 5), False),
    ("max", "float32", (300_007, 37), False),
    ("sum", "int8", (13, 10_000_019), False),
    ("or", "int64", (11, 1_000_003), False),
    ("argmax", "float32", (13, 1_000_003), False),
    ("prod", "float32", (13, 1_000_003), False),
    ("logsumexp", "float32", (13, 300_007), False),
    ("scan", "float32", (13, 1_000_003), False),
    ("scan", "int32", (100_003, 37), False),
    ("sum", "float32", (3, 101), False),
]
MODELS = [(1_000_003, 3, 1), (20_011, 50, 40), (5003, 1000, 3)]  # N, D and K
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "every other rank": lambda x: x[::2],
    "every other column": lambda x: x[:, ::2],
    "ranks reversed": lambda x: x[::-1],
    "transposed": lambda x: x.T,
    "transposed, few ranks": lambda x: x.reshape(-1, 6).T,
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "as a list": list,
}


def random(dtype: str, shape: tuple[int, ...]) -> Any:
    x = np.random.default_rng(0).standard_normal(shape, "f8" if dtype == "float64" else "f4")
    scaled = x if "float" in dtype else 30 * x
    return scaled.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def in_numpy(op: str, x: Any, dtype: Any = None) -> Any:
    if op == "argmax":
        return x.argmax(0)
    if op == "mean":
        return x.mean(0, dtype or "f4").astype(dtype or x.dtype)
    reduce = np.add.accumulate if op == "scan" else UFUNCS[op].reduce
    return reduce(x, 0, dtype or x.dtype)


def check_in_numpy(op: str, x: Any, result: Any) -> bool:
    if op in ("max", "argmax") or x.dtype.kind == "i":
        return np.array_equal(result, in_numpy(op, x))
    return np.allclose(result, in_numpy(op, x, np.float64), 1e-2, 1e-1)


def ring_in_numpy(x: Any) -> Any:
    chunks = enumerate(np.array_split(x, len(x), 1))
    return np.concatenate([np.roll(chunk, -first, 0).sum(0) for first, chunk in chunks])


def sampling_input(n: int, d: int, k: int) -> dict[str, Any]:
    ones = partial(np.ones, dtype="f4")
    mixture = {
        "mix_weights": ones(k),
        "mix_mus": random("float32", (k, d)),
        "mix_stds": ones((k, d)),
    }
    return {
        "samples": random("float32", (n, d)),
        **mixture,
        "q_mu": 0 * ones(d),
        "q_std": 3 * ones(d),
    }


def command(words: str, statuses: tuple[int, ...] = (0,)) -> Work:
    def run() -> None:
        done = subprocess.run([PROGRAM, *words.split()], capture_output=True, text=True)
        if done.returncode not in statuses:
            raise RuntimeError(done.stdout + done.stderr)

    return run


def title(op: str, dtype: str, shape: tuple[int, int]) -> str:
    return f"{op} {dtype} {shape[0]}x{shape[1]}"


def on_files(op: str, dtype: str, shape: tuple[int, int], apart: bool) -> Iterator[Contest]:
    x = random(dtype, shape)
    paths = [f"rank{rank}.npy" for rank in range(len(x) if apart else 1)]
    for path, part in zip(paths, x if apart else [x], strict=True):
        np.save(path, part)
    np.save("result.npy", in_numpy(op, x))

    def load(*paths: str) -> Any:
        loaded = np.stack([*map(np.load, paths)]) if len(paths) > 1 else np.load(paths[0])
        return loaded.view(x.dtype) if loaded.dtype.kind == "V" else loaded

    name = title(op, dtype, shape) + (", a file a rank" if apart else "")
    problem = "scan" if op == "scan" else f"all-reduce --op {op}"
    problem += f" --dtype {dtype} {' '.join(paths)}"
    yield (
        f"run, {name}",
        command(f"run {problem} -o out.npy"),
        lambda: np.save("out.npy", in_numpy(op, load(*paths))),
    )
    yield (
        f"check, {name}",
        command(f"check {problem} --result result.npy"),
        lambda: check_in_numpy(op, load(*paths), load("result.npy")),
    )


def sampling_on_files(n: int, d: int, k: int) -> Iterator[Contest]:
    np.savez("in.npz", **sampling_input(n, d, k))
    problem = "importance-sampling in.npz:samples --model in.npz"

    def peer(dtype: str) -> Any:
        return sampling_in_numpy(*(np.asarray(a, dtype) for a in np.load("in.npz").values()))

    command(f"run {problem} -o out.npz")()
    name = f"importance sampling, {n}x{d}, K {k}"
    yield f"run, {name}", command(f"run {problem} -o out.npz"), partial(peer, "f4")
    yield f"check, {name}", command(f"check {problem} --result out.npz"), partial(peer, "f8")


def commands() -> Iterator[Contest]:
    start = partial(subprocess.run, [sys.executable, "-c", "import numpy"], check=True)
    yield "starting, against Python with NumPy", command("--version"), start
    yield "run, default shape", command("run all-reduce-mean"), None
    yield "verify, on mpi", command("verify --backend mpi"), None
    drift = "drift all-reduce-mean --dtype bfloat16 --ranks"
    yield "drift, mean bfloat16 1024x768", command(f"{drift} 1024"), None
    yield "learn, 7 ranks", command("learn all-reduce --ranks 7 --shape 100003"), None
    yield "doctor, on mpi", command("doctor --backend mpi --ranks 2", (0, 1)), None
    yield "launch, 4 ranks of true", command("launch -n 4 -- true"), None
    sweep = command("bench all-reduce --backend cpu -b 4 -e 4K -i 4 --output rows.csv")
    sweep()
    yield "bench, 1024 sizes", sweep, None
    yield "report, 1024 rows", command("report rows.csv --baseline rows.csv -o page.html"), None
    cluster = "--system a100-hdr --nodes 64 --gpus-per-node 8 -b 1K -e 1G -f 2"
    yield "predict, 64 nodes", command(f"predict all-reduce {cluster}"), None
    on_gpu = "run all-reduce-mean --backend cuda"
    if subprocess.run([PROGRAM, *on_gpu.split()], capture_output=True).returncode == 0:
        yield "run, default shape, on cuda", command(on_gpu), None
        large = f"{drift} 512 --shape 1Mi --backend cuda"
        yield "drift, mean bfloat16 512x1Mi, on cuda", command(large), None
    for reduction in REDUCTIONS:
        yield from on_files(*reduction)
    for model in MODELS:
        yield from sampling_on_files(*model)


def checking(name: str, op: str, x: Any, result: Any) -> Contest:
    how: Any = {"collective": "scan"} if op == "scan" else {"op": op}
    own = partial(vrank.check, x, result, **how)
    return f"check, {name}", own, partial(check_in_numpy, op, x, result)


def reductions() -> Iterator[Contest]:
    for op, dtype, shape, _ in REDUCTIONS:
        x = random(dtype, shape)
        own: Any = vrank.scan if op == "scan" else partial(vrank.all_reduce, op=op)
        yield title(op, dtype, shape), partial(own, x), partial(in_numpy, op, x)
        yield checking(title(op, dtype, shape), op, x, in_numpy(op, x))


def layouts(x: Any) -> Iterator[Contest]:
    for name, lay_out in LAYOUTS.items():
        view = lay_out(x)
        peer = partial(sum, view) if isinstance(view, list) else partial(np.sum, view, 0)
        yield f"sum float32, {name}", partial(vrank.all_reduce, view), peer
    for ranks in (6, len(x)):
        view = x.reshape(-1, ranks)
        last = partial(vrank.all_reduce, view, axis=-1)
        yield f"sum float32, {ranks} ranks on the last axis", last, partial(np.sum, view, -1)


def diagnoses(x: Any) -> Iterator[Contest]:
    for rows in (x.reshape(6, -1), x):
        name = title("sum", "float32", rows.shape)
        yield checking(f"{name}, in no known order", "sum", rows, rows[::-1].sum(0))
        yield checking(f"{name}, a rank missing", "sum", rows, rows[1:].sum(0))
    gathered = x.copy()
    check = partial(vrank.check, x, gathered, collective="all_gather")
    yield "check, all-gather", check, partial(np.array_equal, x, gathered)
    halves = x[:, :1001].astype("f2")
    drift = partial(vrank.drift, halves, order="ring", accumulate="float16")
    yield "drift, one way", drift, lambda: np.std(ring_in_numpy(halves) - halves.sum(0, "f8"))


def other_problems(x: Any) -> Iterator[Contest]:
    mask = random("float32", x.shape[::-1]).reshape(x.shape) > 0
    masked_sum = partial(vrank.reduce_scatter_masked_sum, x, mask)
    yield "masked sum, random mask", masked_sum, lambda: np.where(mask, x, 0).sum(0)
    result = np.where(mask, x, 0).sum(0)
    check = partial(vrank.check, x, result, mask=mask)
    yield "check, masked sum", check, lambda: check_in_numpy("sum", np.where(mask, x, 0), result)
    yield "sum in a ring", partial(vrank.all_reduce, x, order="ring"), partial(ring_in_numpy, x)
    yield "all-gather", partial(vrank.all_gather, x), x.copy
    for ranks, block in [(7, 100_003), (2001, 1)]:
        blocks = random("float32", (ranks, ranks, block))
        name = f"all-to-all, {ranks} ranks"
        yield name, partial(vrank.all_to_all, blocks), blocks.swapaxes(0, 1).copy
    for n, d, k in MODELS:
        inputs = sampling_input(n, d, k).values()
        own = partial(vrank.importance_sampling, *inputs)
        yield f"importance sampling, {n}x{d}, K {k}", own, partial(sampling_in_numpy, *inputs)


def calls() -> Iterator[Contest]:
    yield from reductions()
    x = random("float32", (1002, 10_007))
    for contests in (layouts, diagnoses, other_problems):
        yield from contests(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=["commands", "calls"])
    parser.add_argument("--only", default="", metavar="REGEX", help="rows to time")
    options = parser.parse_args()
    for suite in options.suites:
        print(f"\n{os.cpu_count()} cores, NumPy {np.__version__}\n")
        print(f"| {suite} | vrank ms | NumPy ms | NumPy ÷ vrank |\n| --- | ---: | ---: | ---: |")
        for name, own, peer in commands() if suite == "commands" else calls():
            if not re.search(options.only, name):
                continue
            time = cpu_microseconds(own, 0.3) / 1e3
            other = cpu_microseconds(peer, 0.3) / 1e3 if peer else None
            beside = f"{other:.4g} | {other / time:.2f}" if other else "|"
            print(f"| {name} | {time:.4g} | {beside} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
