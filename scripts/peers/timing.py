"""One way of timing for each device, used for vrank and for every peer alike."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence

import torch

from on_host import cpu_microseconds

Invocation = tuple[Callable[..., object], Sequence[object]]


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


def call_microseconds(calls: dict[str, Invocation], device: str) -> dict[str, float]:
    """Wall time of a call from Python, in a batch that ends when the device is done.

    The contenders take turns, so that all meet the same noise; each gets its median batch.
    """
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    def batch(call: Invocation, count: int) -> float:
        function, arguments = call
        wait()
        start = time.perf_counter()
        for _ in range(count):
            function(*arguments)
        wait()
        return (time.perf_counter() - start) / count

    counts = {}
    for name, call in calls.items():
        batch(call, 1)
        counts[name] = max(1, min(2000, int(0.05 / batch(call, 1))))
    rounds = 3 if min(counts.values()) == 1 else 15
    times = [{name: batch(calls[name], n) for name, n in counts.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in times) * 1e6 for name in calls}


@functools.cache
def copy_bandwidth(device: str) -> float:
    """Bytes read plus bytes written, a microsecond, in the fastest way to copy 1 GiB."""
    source = torch.rand(1 << 28, device=device)
    target = torch.empty_like(source)
    copies = [lambda: target.copy_(source), lambda: torch.neg(source, out=target)]
    times = [*map(gpu_microseconds if device == "cuda" else cpu_microseconds, 3 * copies)]
    if device == "cuda":
        # The driver's copy is slower as a node of a graph than outside one.
        times.append(event_microseconds(lambda: [copies[0]() for _ in range(20)]) / 20)
    return float(2 * source.nbytes / min(times))
