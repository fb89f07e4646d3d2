"""Rounding or bug, and how far each way of summing strays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vrank import _native
from vrank._libraries import join, pack, pad, values_of
from vrank._types import DType, Numbers, Order


@dataclass(frozen=True)
class Cause:
    """The fault that would give a result."""

    kind: str  # such as "missing-rank", "scaled" or "unknown"
    rank: int | None
    factor: float | None
    shift: int | None  # element i holds what belongs at i + shift
    bit: int | None
    wire: str | None  # a narrower dtype whose rounding would explain the result


@dataclass(frozen=True)
class Element:
    rank: int
    index: int  # in the flat result
    got: float
    exact: float
    bound: float


@dataclass(frozen=True)
class Check:
    """What `check` has found. It is true if the result is cleared."""

    verdict: str  # identical, replayed, rounding, undecided, overflow or wrong
    message: str = field(repr=False)
    order: str | None  # that gives exactly these bits
    wrong: int  # how many elements
    max_abs_error: float
    accumulate: str | None = None  # of that order
    divide: str | None = None
    cause: Cause | None = None
    first: Element | None = None  # of the wrong elements

    def __bool__(self) -> bool:
        return self.verdict in ("identical", "replayed", "rounding")

    def __str__(self) -> str:
        cause = f" ({self.cause.kind})" if self.cause else ""
        return f"{self.verdict}{cause}: {self.message}"


def block_sizes(x: Any, counts: Sequence[int] | None, senders: int) -> list[int]:
    size, longer = divmod(math.prod(x.shape[1:]), len(x))
    return [senders * n for n in counts or [size + (rank < longer) for rank in range(len(x))]]


def check(
    x: Numbers,
    result: Numbers,
    op: str = "sum",
    wire: DType = None,
    scale: float = 1,
    *,
    collective: str = "all_reduce",
    order: Order | None = None,
    accumulate: DType = None,
    divide: str | None = None,
    mask: Numbers | None = None,
    lengths: Numbers | None = None,
    root: int = 0,
    counts: Sequence[int] | None = None,
) -> Check:
    """Judges, against exact arithmetic, what a collective made of `x`.

    `x` is packed, or a list with one array a rank. `result` is the whole result, or a list with
    what each rank got. They may be on any device. `wire` is the dtype in which the job really
    reduced, and `scale` a factor that it applied. `order`, `accumulate` and `divide` narrow down
    the orders that are tried. The others are those of the function that `collective` names.
    """
    collective = collective.replace("-", "_")
    x, result, mask, lengths = values_of([x, result, mask, lengths], on_host=True)
    listed = isinstance(x, list) and all(getattr(row, "ndim", 0) == 1 for row in x)
    if listed and collective == "reduce_scatter" and mask is None and lengths is None and x:
        x = pad(x)
    x = pack(x, "x") if isinstance(x, list) else x
    if collective in ("reduce_scatter", "scatter", "all_to_all") and isinstance(result, list):
        result = join(result, block_sizes(x, counts, len(x) if collective == "all_to_all" else 1))
    found = _native.check(
        x,
        result,
        op,
        wire,
        scale,
        collective,
        order,
        accumulate,
        divide,
        mask,
        lengths,
        root,
        counts,
    )
    parts = {"cause": Cause, "first": Element}
    return Check(**found | {key: part(**found[key]) for key, part in parts.items() if key in found})


@dataclass(frozen=True)
class DriftRow:
    """The errors leave out elements that overflow, and those whose input is not finite."""

    order: str
    accumulate: str
    divide: str | None  # for a mean
    max_rel_error: float  # the largest error, over the largest exact result
    rms_rel_error: float  # the norm of the errors, over that of the exact results
    overflowed: int
    underflowed: int


@dataclass(frozen=True)
class Drift:
    """What `drift` has found. It prints as a table."""

    rows: list[DriftRow]
    tolerance: float
    cheapest: DriftRow | None  # of those within the tolerance
    best: DriftRow | None  # the cheapest whose error is within a tenth of the least
    unmeasured: int  # elements whose input, or whose sum in float64, is not finite

    def __str__(self) -> str:
        def text(value: object) -> str:
            return (
                f"{value:.2e}" if isinstance(value, float) else "" if value is None else str(value)
            )

        table = [list(DriftRow.__annotations__)]
        table += [[*map(text, vars(row).values())] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def drift(
    x: Numbers,
    op: str = "sum",
    order: Order | Sequence[Order] | None = None,
    accumulate: DType = None,
    divide: str | Sequence[str] | None = None,
    *,
    tolerance: float | None = None,
) -> Drift:
    """The error of each way to all-reduce `x` by a sum or a mean, computed on its device.

    `order`, `accumulate` and `divide` are each one choice, a list, or None for the usual ones.
    `tolerance` is the largest `rms_rel_error` that counts as accurate: by default, the dtype's
    epsilon.
    """

    def listed(choice: Any) -> list[Any]:
        return (
            list(choice) if isinstance(choice, list | tuple) else [] if choice is None else [choice]
        )

    orders = [str(name) for name in listed(order)]
    found = _native.drift(
        values_of(x, on_host=False), op, orders, listed(accumulate), listed(divide), tolerance
    )
    rows = [DriftRow(**row) for row in found["rows"]]
    cheapest, best = (None if found[k] is None else rows[found[k]] for k in ("cheapest", "best"))
    return Drift(rows, found["tolerance"], cheapest, best, found["unmeasured"])
