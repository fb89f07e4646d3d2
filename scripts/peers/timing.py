"""One way of timing for each device, used for vrank and for every peer alike."""

import statistics
import time
from collections.abc import Callable

import torch


def event_microseconds(work: Callable[[], object]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop) * 1e3)


def gpu_microseconds(call: Callable[[], object]) -> float:
    """GPU time of one call, from replays of a CUDA graph of many. Needs a stream to be current."""
    call()
    once = event_microseconds(call)
    if once > 20_000:
        return once
    calls = max(2, min(200, int(3000 / once)))
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for _ in range(calls):
        call()
    graph.capture_end()
    graph.replay()
    return statistics.median(event_microseconds(graph.replay) for _ in range(7)) / calls


def cpu_microseconds(call: Callable[[], object]) -> float:
    """The median of at least three calls, after one that warms up."""
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.02:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def copy_bandwidth(device: str) -> float:
    """Bytes read plus bytes written, a microsecond, in the fastest way to copy 1 GiB."""
    source = torch.rand(1 << 28, device=device)
    target = torch.empty_like(source)
    copies = [lambda: target.copy_(source), lambda: torch.neg(source, out=target)]
    times = [*map(gpu_microseconds if device == "cuda" else cpu_microseconds, copies)]
    if device == "cuda":
        # The driver's copy is slower as a node of a graph than outside one.
        times.append(event_microseconds(lambda: [copies[0]() for _ in range(20)]) / 20)
    return float(2 * source.nbytes / min(times))
