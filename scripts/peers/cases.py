"""The problems, each as vrank, PyTorch and NumPy compute it, on the same random input."""

import multiprocessing
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import vrank
from torch import Tensor

from on_host import sampling_in_numpy
from suites import Spec


@dataclass
class Case:
    in_vrank: Callable[..., Any]  # takes the inputs, and then `out`
    outputs: list[Tensor]
    inputs: list[Tensor]
    in_torch: Callable[..., Any]
    in_numpy: Callable[..., Any]
    bytes_moved: int  # the fewest: each input that matters read once, each output written once

    def run(self) -> Callable[[], object]:
        """vrank, into `outputs`."""
        function, arguments = self.in_vrank, [*self.inputs, as_out(self.outputs)]
        return lambda: function(*arguments)


def as_out(outputs: list[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def random_tensor(shape: tuple[int, int], dtype: torch.dtype, device: str) -> Tensor:
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=dtype, device=device)
    size = shape[0] * shape[1] * dtype.itemsize
    return torch.randint(0, 256, (size,), dtype=torch.uint8, device=device).view(dtype).view(shape)


def popcount_in_torch(x: Tensor) -> Tensor:
    """PyTorch has neither an OR reduction nor a popcount."""
    bits = x[0]
    for row in x[1:]:
        bits = bits | row
    bits = bits - ((bits >> 1) & 0x55555555)
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return ((((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101) >> 24).float()


# For each op: PyTorch, then NumPy. Sums keep the dtype, as a collective's do.
REDUCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "sum": (lambda x: x.sum(0, dtype=x.dtype), lambda x: x.sum(0, dtype=x.dtype)),
    "prod": (lambda x: x.prod(0, dtype=x.dtype), lambda x: x.prod(0, dtype=x.dtype)),
    "mean": (
        lambda x: x.mean(0) if x.is_floating_point() else x.double().mean(0).to(x.dtype),
        lambda x: x.mean(0),
    ),
    "min": (lambda x: x.amin(0), lambda x: x.min(0)),
    "max": (lambda x: x.amax(0), lambda x: x.max(0)),
    "argmax": (lambda x: x.argmax(0), lambda x: x.argmax(0)),
    "logsumexp": (lambda x: x.logsumexp(0), lambda x: np.logaddexp.reduce(x, 0)),
    "or-popcount": (
        popcount_in_torch,
        lambda x: np.bitwise_count(np.bitwise_or.reduce(x.view(np.uint32), 0)).astype(np.float32),
    ),
    "and": (NotImplementedError, lambda x: np.bitwise_and.reduce(x, 0)),
    "or": (NotImplementedError, lambda x: np.bitwise_or.reduce(x, 0)),
    "xor": (NotImplementedError, lambda x: np.bitwise_xor.reduce(x, 0)),
}


def reduction(op: str, x: Tensor) -> Case:
    if op == "prod" and x.is_floating_point():
        x = 1 + x / 1024  # subnormal products would slow everyone down
    dtype = {"argmax": torch.int64, "or-popcount": torch.float32}.get(op, x.dtype)
    out = x.new_empty(x.shape[1], dtype=dtype)
    named: dict[str, Callable[..., Any]] = {
        "mean": lambda x, out: vrank.all_reduce_mean(x, out=out),
        "or-popcount": lambda x, out: vrank.bitmask_or_popcount(x, out=out),
    }
    return Case(
        named.get(op, lambda x, out: vrank.all_reduce(x, op, out=out)),
        [out],
        [x],
        *REDUCTIONS[op],
        x.nbytes + out.nbytes,
    )


def in_order(order: str, x: Tensor) -> Case:
    """The peers add in their own."""
    case = reduction("sum", x)
    case.in_vrank = lambda x, out: vrank.all_reduce(x, order=order, out=out)
    return case


def whole_tensor(kind: str, x: Tensor) -> Case:
    ranks = len(x)
    peers: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
        "scan": (lambda x: x.cumsum(0, dtype=x.dtype), lambda x: x.cumsum(0, dtype=x.dtype)),
        "all-gather": (torch.clone, np.copy),
        "all-to-all": (
            lambda x: x.view(ranks, ranks, -1).transpose(0, 1).contiguous().view(x.shape),
            lambda x: x.reshape(ranks, ranks, -1).swapaxes(0, 1).reshape(x.shape),
        ),
    }
    out = torch.empty_like(x)
    function = getattr(vrank, kind.replace("-", "_"))
    return Case(
        lambda x, out: function(x, out=out),
        [out],
        [x],
        *peers[kind],
        2 * x.nbytes,
    )


def masked_sum(how: str, x: Tensor) -> Case:
    """60% of the slots are valid."""
    ranks, columns = x.shape
    out = x.new_empty(columns)
    lengths = torch.tensor([8, 12, 10, 18], device=x.device).repeat(ranks)[:ranks] * columns // 20
    valid_bytes = int(lengths.sum()) * x.itemsize + out.nbytes
    if how == "lengths":
        return Case(
            lambda x, n, out: vrank.reduce_scatter_masked_sum(x, lengths=n, out=out),
            [out],
            [x, lengths],
            lambda x, n: torch.where(torch.arange(columns, device=x.device) < n[:, None], x, 0).sum(
                0
            ),
            lambda x, n: np.sum(x, 0, where=np.arange(columns) < n[:, None]),
            valid_bytes,
        )
    prefix = how == "prefix"
    mask = (
        torch.arange(columns, device=x.device) < lengths[:, None]
        if prefix
        else torch.rand_like(x) < 0.6
    )
    return Case(
        lambda x, mask, out: vrank.reduce_scatter_masked_sum(x, mask, out=out),
        [out],
        [x, mask],
        lambda x, mask: torch.where(mask, x, 0).sum(0),
        lambda x, mask: np.sum(x, 0, where=mask) if prefix else np.where(mask, x, 0).sum(0),
        mask.nbytes + (valid_bytes if prefix else x.nbytes + out.nbytes),
    )


def sampling_in_torch(
    x: Tensor, weights: Tensor, mus: Tensor, stds: Tensor, q_mu: Tensor, q_std: Tensor
) -> tuple[Tensor, Tensor]:
    log_p = weights.log() - stds.log().sum(1) - ((x[:, None] - mus) / stds).square().sum(2) / 2
    w = (log_p.logsumexp(1) + ((x - q_mu) / q_std).square().sum(1) / 2).softmax(0)
    return (w[:, None] * x).sum(0), 1 / w.square().sum()


def sampling(components: str, x: Tensor) -> Case:
    k, d = int(components), x.shape[1]
    x = 3 * x
    model = [
        x.new_full((k,), 1 / k),
        2 * torch.randn(k, d, device=x.device),
        x.new_ones(k, d),
        x.new_zeros(d),
        x.new_full((d,), 3),
    ]
    mean, ess = x.new_empty(d), x.new_empty(())
    return Case(
        vrank.importance_sampling,
        [mean, ess],
        [x, *model],
        sampling_in_torch,
        sampling_in_numpy,
        x.nbytes,
    )


def make_case(problem: str, dtype: str, shape: tuple[int, int], device: str) -> Case:
    """`problem` is an op, a collective, "masked HOW", "order NAME" or "sampling K"."""
    torch.manual_seed(0)
    x = random_tensor(shape, getattr(torch, dtype), device)
    name, _, detail = problem.partition(" ")
    if detail:
        return {"masked": masked_sum, "order": in_order, "sampling": sampling}[name](detail, x)
    return (reduction if name in REDUCTIONS else whole_tensor)(name, x)


def worst_error(case: Case, reference: Callable[..., Any], inputs: list[Any]) -> float:
    """vrank's outputs against a peer's, relative to the largest value of each."""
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


def error_on(device: str, case: Case) -> str:
    """Against a peer that computes in float64."""
    wide = [x.double() if x.is_floating_point() else x for x in case.inputs]
    if device == "cuda":
        return f"{worst_error(case, case.in_torch, wide):.0e}"
    return f"{worst_error(case, case.in_numpy, [x.numpy() for x in wide]):.0e}"


def compiled(case: Case) -> Any:
    torch.compiler.reset()
    return torch.compile(case.in_torch, dynamic=False)


def fill_compile_cache(spec: Spec) -> None:
    case = make_case(*spec, "cuda")
    compiled(case)(*case.inputs)
    torch.cuda.empty_cache()


def compile_ahead(specs: list[Spec]) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(
        min(12, len(specs), os.cpu_count() or 1)
    ) as pool:
        pool.map(fill_compile_cache, specs, chunksize=1)


def label(spec: Spec) -> str:
    problem, dtype, shape = spec
    return f"{problem} {dtype} {shape[0]}x{shape[1]}"
