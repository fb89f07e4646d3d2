"""Distributed collectives, simulated on one device.

Row r of a packed array (R, ...) is what rank r holds; a list with one array a rank does as well.
NumPy, PyTorch, JAX and CuPy arrays are read where they lie, and results are of the same kind.
"""

from vrank import testing
from vrank._diagnosis import Cause, Check, Drift, DriftRow, Element, check, drift
from vrank._native import (
    BackendError,
    InputError,
    all_gather,
    all_reduce,
    all_reduce_mean,
    all_to_all,
    bitmask_or_popcount,
    broadcast,
    free_scratch,
    gather,
    importance_sampling,
    reduce,
    reduce_scatter,
    reduce_scatter_masked_sum,
    scan,
    scatter,
)
from vrank._native import __version__ as __version__

__all__ = [
    "BackendError",
    "Cause",
    "Check",
    "Drift",
    "DriftRow",
    "Element",
    "InputError",
    "all_gather",
    "all_reduce",
    "all_reduce_mean",
    "all_to_all",
    "bitmask_or_popcount",
    "broadcast",
    "check",
    "drift",
    "free_scratch",
    "gather",
    "importance_sampling",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_masked_sum",
    "scan",
    "scatter",
    "testing",
]
