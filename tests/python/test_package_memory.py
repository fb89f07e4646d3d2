"""Layouts, `out`, threads and processes."""

import itertools
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from kinds import (
    assert_same,
    bfloat16,
    in_new_process,
    kinds,
    sampling_input,
    vrank,
    whole_numbers,
    writable_kinds,
)


def views(kind, x):
    """The same views, whichever library `x` is of."""
    steps = [slice(None), slice(1, None), slice(None, None, 2), slice(2, 3)]
    if kind.library != "torch":  # which has no negative strides
        steps.append(slice(None, None, -1))
    yield from (x[index] for index in itertools.product(steps, repeat=3))
    yield from (x.swapaxes(0, 1), x.swapaxes(1, 2), x.swapaxes(0, 2), x[:, 1, 2])
    spread = kind.module.broadcast_to
    yield from (spread(x[0], x.shape), spread(x[:, :1], x.shape), spread(x[..., :1], x.shape))


@writable_kinds
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("length", [6, 4099])
def test_any_layout(kind, rng, dtype, length):
    for view in views(kind, kind(whole_numbers(rng, (5, 4, length), dtype))):
        values = kind.back(view)
        for axis in range(view.ndim):
            summed = vrank.all_reduce(view, axis=axis)
            assert_same(kind.back(summed), values.sum(axis, dtype))
        assert_same(kind.back(vrank.all_gather(view)), values)
        assert_same(kind.back(vrank.scan(view)), values.cumsum(0, dtype))
        masked = vrank.reduce_scatter_masked_sum(view, mask=view > 4)
        assert_same(kind.back(masked), (values * (values > 4)).sum(0, dtype))


@pytest.mark.parametrize("shape", [(3, 200_003), (301, 2_001), (70_001, 5)])
@pytest.mark.parametrize("dtype", [np.float64, bfloat16])
def test_large_arrays_give_the_same_bits_in_any_layout(rng, shape, dtype):
    x = rng.standard_normal(shape).astype(dtype)
    calls = [vrank.all_reduce_mean, vrank.scan, vrank.all_gather, vrank.all_to_all]
    calls += [partial(vrank.all_reduce, order="ring"), partial(vrank.all_reduce, op="argmax")]
    for same in (x.T.copy().T, x.repeat(2, 1)[:, ::2], x[::-1].copy()[::-1], list(x)):
        for call in calls:
            assert_same(call(same), call(x))
    for op in ("mean", "argmax"):
        assert_same(vrank.all_reduce(x.T.copy(), op, axis=-1), vrank.all_reduce(x, op))


@writable_kinds
@pytest.mark.parametrize("shape", [(3, 200_003), (1_001, 2_301), (1_000, 3_000), (500_001, 5)])
def test_large_arrays_with_ranks_that_repeat_or_go_backwards(kind, rng, shape):
    x = kind(rng.standard_normal(shape).astype(np.float16))
    calls = [vrank.all_reduce_mean, vrank.scan, vrank.all_gather, vrank.all_to_all]
    calls += [partial(vrank.all_reduce, order="ring")]
    backwards = [] if kind.library == "torch" else [x[::-1]]
    for view in [kind.module.broadcast_to(x[-1], shape), *backwards]:
        for call in calls:
            assert_same(kind.back(call(view)), call(kind.back(view).copy()))


@writable_kinds
@pytest.mark.parametrize("shape", [(301, 7, 1), (5, 100, 3), (3, 1000, 2), (40, 21, 300)])
def test_groups_and_transposed_ranks_give_the_bits_of_plain_rows(kind, rng, shape):
    x = rng.standard_normal(shape).astype(np.float16)
    rows = x.swapaxes(0, 1).copy()
    for op in ("sum", "mean", "argmax"):
        scanned = vrank.scan(kind(x), op, axis=1)
        assert_same(kind.back(scanned), vrank.scan(rows, op).swapaxes(0, 1))
        reduced = vrank.all_reduce(rows, op)
        assert_same(kind.back(vrank.all_reduce(kind(x), op, axis=1)), reduced)
        with_gaps = kind(x.repeat(2, 1))[:, ::2]
        assert_same(kind.back(vrank.all_reduce(with_gaps, op, axis=1)), reduced)
        transposed = kind(rows.reshape(len(rows), -1).T.copy()).T
        assert_same(kind.back(vrank.all_reduce(transposed, op)), reduced.reshape(-1))


@writable_kinds
@pytest.mark.parametrize("shape", [(9, 3), (301, 2_001), (8, 600_001), (70_001, 5)])
@pytest.mark.parametrize("step", [2, 3, 4])
def test_what_lies_between_the_columns_does_not_matter(kind, rng, shape, step):
    x = rng.standard_normal(shape).astype(np.float32)
    around = np.full((shape[0], shape[1] * step), np.nan, np.float32)
    around[:, step - 1 :: step] = x
    view = kind(around)[:, step - 1 :: step]
    for op in ("sum", "mean", "argmax"):
        assert_same(kind.back(vrank.all_reduce(view, op)), vrank.all_reduce(x, op))
    assert_same(kind.back(vrank.reduce_scatter(view)), vrank.reduce_scatter(x))


def test_the_result_of_a_list_may_replace_one_of_its_rows(rng):
    x = whole_numbers(rng, (4, 300_000))
    rows = list(x.copy())
    assert_same(vrank.all_reduce(rows, out=rows[1]), x.sum(0))


@writable_kinds
def test_masks_lengths_and_samples_in_any_layout(kind, rng):
    x = whole_numbers(rng, (4, 6))
    wide = kind(rng.random((8, 12)) < 0.5)
    for mask in (wide[:4, 3:9], wide[::2, ::2], wide[:6, :4].T):
        got = vrank.reduce_scatter_masked_sum(kind(x), mask)
        assert_same(kind.back(got), (x * kind.back(mask)).sum(0))
    got = vrank.reduce_scatter_masked_sum(kind(x), lengths=kind([6, 1, 0, 1, 0, 1, 0, 1])[::2])
    assert_same(kind.back(got), x[0])

    arrays = sampling_input(rng)
    expected = vrank.importance_sampling(*arrays)
    model = [kind(a.repeat(2, -1))[..., ::2] for a in arrays[1:]]
    for samples in (kind(arrays[0].T).T, kind(np.tile(arrays[0], 2))[:, 5:]):
        for got, value in zip(vrank.importance_sampling(samples, *model), expected, strict=True):
            assert kind.back(got) == pytest.approx(value, rel=1e-4, abs=1e-5)


def test_read_only_misaligned_and_mapped_arrays(rng, save):
    x = whole_numbers(rng, (4, 9))
    misaligned = np.frombuffer(b"?" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    fields = np.zeros(4, [("row", np.float32, 9), ("flag", np.uint8)])
    fields["row"] = x
    for array in (misaligned, fields["row"], np.load(save(x), mmap_mode="r")):
        assert_same(vrank.all_reduce(array), x.sum(0))


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_rows_are_read_where_they_lie(dtype):
    x, out = np.ones((16, 100_000), dtype), np.empty(90_000, dtype)
    x.flags.writeable = False
    tracemalloc.start()
    vrank.all_reduce(x[::2, 10_000:], out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes
    assert (out == 8).all()


@kinds("torch")
def test_a_change_of_sign_that_pytorch_has_put_off(kind):
    def negated(*values):
        return kind(np.complex64(values) * 1j).conj().imag

    assert negated(1, 2).is_neg()
    assert vrank.all_reduce(negated(1, 2)) == -3
    assert vrank.all_reduce(kind(np.ones((2, 1), np.float32)), out=negated(0)) == 2


@writable_kinds
def test_out_is_filled_and_returned(kind, rng):
    x = whole_numbers(rng, (4, 3, 5))
    around = kind(np.full((5, 6), -1, np.float32))
    for out in (kind(np.empty((3, 5), np.float32)), around[:, ::2].T):
        assert vrank.all_reduce(kind(x), out=out) is out
        assert_same(kind.back(out), x.sum(0))
    assert (around[:, 1::2] == -1).all()

    both = kind(x)
    vrank.all_reduce(both[:3], out=both[3])
    assert_same(kind.back(both)[3], x[:3].sum(0))

    arrays = [kind(a) for a in sampling_input(rng)]
    outs = kind(np.empty(5, np.float32)), kind(np.float32(0))
    returned = vrank.importance_sampling(*arrays, out=outs)
    for got, out, fresh in zip(returned, outs, vrank.importance_sampling(*arrays), strict=True):
        assert got is out
        assert_same(kind.back(out), kind.back(fresh))


@kinds("torch")
def test_autograd_notices_an_out_that_it_has_saved(kind):
    weights, out = kind(np.ones(3)).requires_grad_(), kind(np.ones(3))
    loss = (weights * out).sum()
    vrank.all_reduce(kind(np.ones((2, 3))), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with kind.module.inference_mode():
        assert vrank.all_reduce(kind(np.ones((2, 3))), out=out + 1).tolist() == [2] * 3


@writable_kinds
def test_no_reference_is_kept(kind, rng):
    x, out = kind(whole_numbers(rng, (4, 6))), kind(np.empty(6, np.float32))
    before = sys.getrefcount(x), sys.getrefcount(out)
    vrank.all_reduce(x, out=out)
    with pytest.raises(vrank.InputError):
        vrank.scan(x, out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


@kinds()
def test_threads_do_not_disturb_each_other(kind, rng):
    inputs = [whole_numbers(rng, (20_000, 3 + n)) for n in range(4)]

    def work(x, given):
        for _ in range(20):
            assert_same(kind.back(vrank.all_reduce(given)), x.sum(0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, inputs, [kind(x) for x in inputs]))


def test_long_work_releases_the_gil():
    x, go, ran = np.ones((8, 1 << 18), np.float32), threading.Lock(), []
    out = np.empty(1 << 18, np.float32)
    vrank.all_reduce(x, out=out)
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the other thread now runs only if the GIL is given up
    try:
        other.start()
        go.release()
        for _ in itertools.takewhile(lambda _: not ran, range(5000)):
            vrank.all_reduce(x, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_scratch_can_be_freed():
    vrank.all_reduce(np.ones((100_000, 3)))
    assert vrank.free_scratch() > 0
    assert vrank.free_scratch() == 0


def test_the_child_of_a_fork_can_go_on(tmp_path):
    in_new_process(
        tmp_path,
        """
        import os, signal
        import numpy as np, vrank
        x = np.ones((8, 1 << 20), np.float32)
        vrank.all_reduce(x)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(not vrank.check(x, vrank.all_reduce(x)))
        assert os.wait()[1] == 0
        """,
    )


def test_calls_of_any_size_keep_the_same_threads(tmp_path):
    in_new_process(
        tmp_path,
        """
        import os
        os.environ["OMP_NUM_THREADS"] = "12"
        import numpy as np, vrank
        vrank.all_reduce(np.ones((8, 1 << 20), np.float32))
        team = set(os.listdir("/proc/self/task"))
        assert len(team) >= 12
        for columns in (20_000, 100_000, 1 << 20):
            x = np.ones((8, columns), np.float32)
            assert vrank.check(x, vrank.all_reduce(list(x)))
        assert set(os.listdir("/proc/self/task")) == team
        """,
    )


def test_importing_loads_no_array_library_and_no_mpi(tmp_path):
    in_new_process(
        tmp_path,
        """
        import sys, vrank
        assert not {"numpy", "torch", "jax", "cupy"} & set(sys.modules)
        assert "libmpi" not in open("/proc/self/maps").read()
        """,
    )


@kinds("torch")
def test_pytorch_from_before_the_c_exchange_api(kind, tmp_path):
    assert kind.module
    in_new_process(
        tmp_path,
        f"""
        import torch, vrank
        torch.Tensor.__dlpack_c_exchange_api__ = None
        x = torch.arange(12, dtype=torch.bfloat16, device="{kind.device}").view(3, 4)
        assert vrank.all_reduce(x.T, out=x.new_empty(3)).tolist() == [6, 22, 38]
        """,
    )


@kinds("jax")
def test_jax_without_64_bits(kind, tmp_path):
    assert kind.module
    in_new_process(
        tmp_path,
        f"""
        import jax, vrank
        with jax.default_device(jax.devices("{kind.device}")[0]):
            x, lengths = jax.numpy.array([[1.0, 5], [3, 4]]), jax.numpy.array([1, 2])
        assert vrank.all_reduce(x, "argmax").tolist() == [1, 0]
        assert vrank.reduce_scatter_masked_sum(x, lengths=lengths).tolist() == [4, 4]
        """,
    )
