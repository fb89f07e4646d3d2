"""Whole calls from Python, with all that they cost besides the kernels."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.distributed as dist
import vrank

from cases import as_out, compile_ahead, compiled, error_on, label, make_case
from suites import NAMED_DEFAULT, NAMED_LARGE, WIDE, Ki, Row
from timing import Invocation, call_microseconds


def timed(own: Invocation, out: object, peers: dict[str, Invocation], device: str) -> Row:
    function, inputs = own
    calls = {"vrank, out=": (function, (*inputs, out)), "vrank": (function, (*inputs, None))}
    times = call_microseconds(calls | peers, device)
    best = min(times[peer] for peer in peers)
    return {f"{name} µs": f"{time:.2f}" for name, time in times.items()} | {
        f"best peer ÷ {name}": f"{best / times[name]:.2f}" for name in calls
    }


def on_gpu() -> Iterator[Row]:
    compile_ahead(NAMED_DEFAULT)
    print(f"\npython-gpu: {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    for spec in NAMED_DEFAULT:
        case = make_case(*spec, "cuda")
        inputs = tuple(case.inputs)
        peers = {"PyTorch": (case.in_torch, inputs), "torch.compile": (compiled(case), inputs)}
        times = timed((case.in_vrank, inputs), as_out(case.outputs), dict(peers), "cuda")
        yield {"case": label(spec), **times, "error": error_on("cuda", case)}


def on_numpy() -> Iterator[Row]:
    print(f"\npython-numpy: {torch.get_num_threads()} threads, NumPy {np.__version__}\n")
    for spec in NAMED_DEFAULT + [spec for spec in NAMED_LARGE if spec[1] != "bfloat16"]:
        case = make_case(*spec, "cpu")
        inputs = tuple(x.numpy() for x in case.inputs)
        out = as_out([x.numpy() for x in case.outputs])
        times = timed((case.in_vrank, inputs), out, {"NumPy": (case.in_numpy, inputs)}, "cpu")
        yield {"case": label(spec), **times, "error": error_on("cpu", case)}


def beside_local_tensor() -> Iterator[Row]:
    """PyTorch's own simulator of ranks. It works in place, and gives each rank a copy."""
    from torch.distributed._local_tensor import LocalTensor
    from torch.testing._internal.distributed.fake_pg import FakeStore

    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"\npython-local-tensor: {device}, PyTorch {torch.__version__}\n")
    for shape in [(4, 768), WIDE, (512, 64 * Ki)]:
        spec = ("mean", "float32", shape)
        case = make_case(*spec, device)
        x = case.inputs[0]
        dist.init_process_group("fake", rank=0, world_size=len(x), store=FakeStore())
        local = LocalTensor({rank: row.clone() for rank, row in enumerate(x)})
        dist.all_reduce(local, dist.ReduceOp.AVG)
        torch.testing.assert_close(local._local_tensors[1], vrank.all_reduce_mean(x))
        peers: dict[str, Invocation] = {
            "LocalTensor": (dist.all_reduce, (local, dist.ReduceOp.AVG))
        }
        times = timed((case.in_vrank, (x,)), case.outputs[0], peers, device)
        dist.destroy_process_group()
        yield {"case": label(spec), **times, "error": error_on(device, case)}


CALL_SUITES: dict[str, Callable[[], Iterator[Row]]] = {
    "python-gpu": on_gpu,
    "python-local-tensor": beside_local_tensor,
    "python-numpy": on_numpy,
}
