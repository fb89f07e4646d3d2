"""What the benchmarks share that needs no PyTorch."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def cpu_microseconds(call: Callable[[], object], seconds: float = 0.02) -> float:
    """The median of at least three calls, after one that warms up."""
    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def sampling_in_numpy(x: Any, weights: Any, mus: Any, stds: Any, q_mu: Any, q_std: Any) -> Any:
    def half_distance(mu: Any, std: Any) -> Any:
        z = (x - mu) / std
        return np.einsum("nd,nd->n", z, z) / 2

    log_p = [
        np.log(w) - np.log(s).sum() - half_distance(m, s)
        for w, m, s in zip(weights, mus, stds, strict=True)
    ]
    log_w = np.logaddexp.reduce(log_p, 0) + half_distance(q_mu, q_std)
    w = np.exp(log_w - log_w.max())
    return w @ x / w.sum(), w.sum() ** 2 / (w @ w)
