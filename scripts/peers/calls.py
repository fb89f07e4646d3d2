"""Whole calls from Python, with all that they cost besides the kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
import vrank
from torch import Tensor

from cases import as_out, compile_ahead, compiled, error_on, label, make_case
from suites import NAMED_DEFAULT, NAMED_LARGE, UNTUNED, WIDE, Ki, Row
from timing import Invocation, call_microseconds
from whole import LAYOUTS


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


Contest = tuple[str, Callable[[], Any], Callable[[], Any]]


def layouts(x: Tensor) -> Iterator[Contest]:
    for name, lay_out in LAYOUTS.items():
        if name == "ranks reversed":  # PyTorch has no negative strides
            continue
        view = x[0].expand(x.shape) if name == "broadcast" else lay_out(x)
        pack: Any = torch.stack if isinstance(view, list) else torch.as_tensor
        yield name, partial(vrank.all_reduce, view), partial(lambda f, y: f(y).sum(0), pack, view)
    for shape, axis in [((-1, 6), 1), (x.shape, 1), ((-1, 3, 2), 1), ((6, 167, -1), 1)]:
        view = x.reshape(shape)
        own = partial(vrank.all_reduce, view, axis=axis)
        yield f"axis {axis} of {'x'.join(map(str, view.shape))}", own, partial(view.sum, axis)
    groups = x.reshape(167, 6, -1)
    yield "scan in 167 groups", partial(vrank.scan, groups, axis=1), partial(groups.cumsum, 1)


def other_contests() -> Iterator[Contest]:
    for spec in UNTUNED:
        case = make_case(*spec, "cuda")
        own = partial(case.in_vrank, *case.inputs, None)
        yield label(spec), own, partial(case.in_torch, *case.inputs)
    x = torch.randn(6, 1_671_169, device="cuda")
    result = x.sum(0)
    yield (
        "check, sum 6x1671169",
        lambda: bool(vrank.check(x, result)),
        lambda: torch.allclose(result.double(), x.sum(0, dtype=torch.float64), 1e-2, 1e-1),
    )


def untuned_on_gpu() -> Iterator[Row]:
    print(f"\npython-gpu-untuned: {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    x = torch.randn(1002, 10_007, device="cuda")
    for name, own, peer in chain(layouts(x), other_contests()):
        torch.testing.assert_close(own(), peer(), rtol=0.02, atol=0.02)
        times = call_microseconds({"vrank": (own, ()), "PyTorch": (peer, ())}, "cuda")
        yield {
            "case": name,
            **{f"{who} µs": f"{time:.1f}" for who, time in times.items()},
            "PyTorch ÷ vrank": f"{times['PyTorch'] / times['vrank']:.2f}",
        }


CALL_SUITES: dict[str, Callable[[], Iterator[Row]]] = {
    "python-gpu": on_gpu,
    "python-gpu-untuned": untuned_on_gpu,
    "python-local-tensor": beside_local_tensor,
    "python-numpy": on_numpy,
}
