"""Ways in which a host program can get in the package's way."""

import numpy as np
import pytest

from kinds import bfloat16, in_new_process, vrank

X = np.arange(24, dtype=np.float32).reshape(4, 6)


def test_a_daemon_thread_may_be_in_a_call_at_exit(tmp_path):
    in_new_process(
        tmp_path,
        """
        import threading, time, numpy, vrank
        x = numpy.ones((8, 1 << 14), "f4")
        def work():
            while True:
                vrank.all_reduce(x)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
        """,
    )


def test_jax_may_still_be_using_results_at_exit(tmp_path):
    pytest.importorskip("jax")
    in_new_process(
        tmp_path,
        """
        import jax, vrank
        work = jax.jit(lambda y, w: (w @ w).sum() + y.sum())
        results = [vrank.all_reduce(jax.numpy.ones((2, 64, 64))) for _ in range(300)]
        weights = jax.numpy.ones((300, 300))
        while results:
            work(results.pop(), weights)
        """,
    )


def test_an_out_that_overlaps_itself_is_refused():
    out = np.lib.stride_tricks.as_strided(np.zeros(9, np.float32), (4, 6), (4, 4))
    with pytest.raises(vrank.InputError):
        vrank.all_gather(X, out=out)


def test_blocks_of_the_wrong_sizes_are_refused():
    total = X.sum(0)
    assert vrank.check(X, np.array_split(total, 4), collective="reduce_scatter")
    with pytest.raises(vrank.InputError, match=r"\[2, 2, 1, 1\]"):
        vrank.check(X, np.split(total, [1, 2, 4]), collective="reduce_scatter")


def test_natural_forms_of_a_result():
    column = np.float32([2**24, 1, 1])
    assert [vrank.check(column, got).verdict for got in (16777218.0, 16777232)] == [
        "replayed",
        "wrong",
    ]
    with pytest.raises(vrank.InputError):
        vrank.check(np.int32([1, 2]), 3.5)
    ragged = [np.ones(n, np.float32) for n in (3, 0, 5)]
    assert vrank.check(ragged, vrank.reduce_scatter_masked_sum(ragged), collective="reduce_scatter")
    assert vrank.check(X / 7, vrank.all_reduce((X / 7).astype(bfloat16)), wire="bfloat16")


def test_a_view_of_freed_storage_is_refused():
    torch = pytest.importorskip("torch")
    whole = torch.ones(4, 1 << 20)
    view = whole[1:]
    whole.untyped_storage().resize_(0)
    # Without DLPack's C table, PyTorch itself refuses to export the view.
    exports = hasattr(torch.Tensor, "__dlpack_c_exchange_api__")
    with pytest.raises(vrank.InputError, match="no memory" if exports else "storage of size 0"):
        vrank.all_reduce(view)


def test_lists_of_tensors_stay_tensors():
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X).half()
    with torch.autocast("cpu"):
        got = vrank.all_reduce([list(x[:2]), list(x[2:])], axis=1)
    assert torch.equal(got, x.view(2, 2, 6).sum(1))
    model = torch.ones(2, 6)
    mean, _ = vrank.importance_sampling(x, [0.5, 0.5], list(model), list(model), model[0], model[0])
    assert torch.allclose(mean.float(), x.float().mean(0), rtol=1e-2)
