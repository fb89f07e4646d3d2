"""Assertions for tests of distributed code."""

from typing import Any

from vrank._diagnosis import Check, check
from vrank._types import DType, Numbers

__all__ = ["assert_reduces_to"]


def assert_reduces_to(
    x: Numbers,
    result: Numbers,
    op: str = "sum",
    wire: DType = None,
    scale: float = 1,
    *,
    allow_undecided: bool = False,
    **options: Any,
) -> Check:
    """Asserts that `result` is `op` over the ranks of `x`, up to rounding; there is no tolerance.

    The arguments are those of `vrank.check`. A failure gives the verdict and the cause. It is one
    too if the data could hide a missing rank, unless `allow_undecided` is set.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    found = check(x, result, op, wire, scale, **options)
    if not found and not (allow_undecided and found.verdict == "undecided"):
        raise AssertionError(str(found))
    return found
