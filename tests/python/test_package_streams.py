"""Calls are queued on the caller's stream, and can be captured in a CUDA graph."""

import gc

import numpy as np
import pytest

from kinds import Kind, assert_same, in_new_process, sampling_input, vrank, whole_numbers

pytestmark = pytest.mark.gpu
tensor = Kind("torch", "cuda")


def test_pytorch_current_stream_without_a_wait():
    torch = tensor.module
    x, stream = tensor(np.zeros((4, 100), np.float32)), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        vrank.all_reduce(x.fill_(0))  # the first call may wait, to load and to allocate
        torch.cuda._sleep(2_000_000_000)
        result = vrank.all_reduce(x.fill_(1))
        assert not stream.query()
        assert result.tolist() == [4] * 100


def test_cupy_current_stream_and_graph():
    cupy = Kind("cupy", "cuda").module
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.zeros((4, 100)), cupy.zeros(100)
        stream.begin_capture()
        vrank.all_reduce(x, out=out)
        graph = stream.end_capture()
        x.fill(2)
        assert not out.any()
        graph.launch()
        assert (out == 8).all()


def test_graphs_follow_their_input(rng):
    torch = tensor.module
    x = tensor(np.zeros((100_000, 4), np.float32))  # tall, so that it needs scratch memory
    samples, *model = map(tensor, sampling_input(rng, samples=50_000))

    def calls():
        return [
            vrank.all_reduce(x),
            vrank.scan(x[:50].T),
            vrank.all_reduce(x[:50] / 3, order="ring"),
            vrank.reduce_scatter_masked_sum(x[:3], lengths=[1, 4, 2]),
            *vrank.importance_sampling(samples, *model),
        ]

    graphs, results = [torch.cuda.CUDAGraph() for _ in range(2)], []
    gc.collect()  # what other libraries free during a capture would spoil it
    for graph in graphs:
        with torch.cuda.graph(graph):
            results.append(calls())
    for _ in range(3):
        x.copy_(tensor(whole_numbers(rng, x.shape)))
        samples.mul_(0.9)
        expected = calls()
        vrank.free_scratch()
        torch.cuda.synchronize()
        for graph in reversed(graphs):  # at the same time, and the later one first
            with torch.cuda.stream(torch.cuda.Stream()):
                graph.replay()
        torch.cuda.synchronize()
        for replayed in results:
            for got, value in zip(replayed, expected, strict=True):
                assert_same(tensor.back(got), tensor.back(value))


def test_a_result_for_jax_can_be_freed_during_a_capture():
    torch = tensor.module
    x, graph = tensor(np.ones((2, 3), np.float32)), torch.cuda.CUDAGraph()
    for_jax = vrank.all_reduce(Kind("jax", "cuda")(np.ones((2, 3), np.float32)))
    gc.collect()
    with torch.cuda.graph(graph):
        del for_jax
        gc.collect()
        result = vrank.all_reduce(x)
    graph.replay()
    assert result.tolist() == [2] * 3


def test_the_very_first_call_can_be_captured(tmp_path):
    assert tensor.module
    in_new_process(
        tmp_path,
        """
        import torch, vrank
        x, graph = torch.zeros(100_000, 2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = vrank.all_reduce(x)
        x.fill_(1)
        graph.replay()
        assert result.tolist() == [100_000] * 2
        """,
    )


def test_lengths_on_the_gpu_are_clamped():
    x = tensor(np.ones((2, 5000), np.float32))
    assert (vrank.reduce_scatter_masked_sum(x, lengths=tensor([-3, 1 << 40])) == 1).all()
