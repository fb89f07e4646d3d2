"""What each function computes, for each kind of array."""

import numpy as np
import pytest

from kinds import assert_same, bfloat16, kinds, sampling_input, vrank, whole_numbers

DTYPES = [np.dtype(f"{name}{bits}") for name in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += [np.dtype(name) for name in ("float16", "float32", "float64", "bool")] + [bfloat16]


@kinds()
def test_every_dtype_keeps_its_kind(kind, rng):
    for dtype in DTYPES:
        x = whole_numbers(rng, (5, 3, 7), dtype)
        assert_same(kind.back(vrank.all_reduce(kind(x), "max")), x.max(0))
        assert_same(kind.back(vrank.all_reduce(kind(x), op="argmax")), x.argmax(0))


@kinds()
def test_the_bits_are_those_of_the_program(kind, rng, save, result_of):
    x = rng.standard_normal((7, 16, 48)).astype(np.float32)
    expected = result_of("all-reduce-mean", save(x), "--backend cpu")
    assert_same(kind.back(vrank.all_reduce_mean(kind(x))), expected)


@kinds()
def test_narrow_floats_accumulate_widely(kind):
    assert kind.back(vrank.all_reduce(kind(np.ones(512, bfloat16)))) == 512
    assert kind.back(vrank.all_reduce_mean(kind(np.full(2, 40000, np.float16)))) == 40000


@kinds()
def test_popcount(kind, rng):
    x = rng.integers(-(2**31), 2**31, (2, 24), dtype=np.int32)
    expected = [np.float32(int(bits).bit_count()) for bits in (x[0] | x[1]).view(np.uint32)]
    assert_same(kind.back(vrank.bitmask_or_popcount(kind(x))), expected)


@kinds()
def test_masked_sum_in_every_form(kind, rng):
    lengths = [8, 0, 20, 18]
    mask = np.arange(20) < np.array(lengths)[:, None]
    x = np.where(mask, whole_numbers(rng, (4, 20)), np.float32("nan"))
    expected = np.nansum(x, 0)
    for valid in [
        {"mask": kind(mask)},
        {"mask": kind(mask.astype(np.float32))},
        {"lengths": lengths},
        {"lengths": kind(lengths)},
        {"lengths": kind(np.int32(lengths))},
    ]:
        assert_same(kind.back(vrank.reduce_scatter_masked_sum(kind(x), **valid)), expected)
    ragged = [kind(row[:length]) for row, length in zip(x, lengths, strict=True)]
    assert_same(kind.back(vrank.reduce_scatter_masked_sum(ragged)), expected)
    folded = vrank.reduce_scatter_masked_sum(kind(x.reshape(4, 2, 10)), lengths=lengths)
    assert_same(kind.back(folded), expected.reshape(2, 10))


def exact_sampling(*arrays):
    x, weights, mus, stds, q_mu, q_std = (array.astype(np.float64) for array in arrays)

    def density(mu, std):
        return (np.exp(-(((x - mu) / std) ** 2) / 2) / std).prod(1)

    w = sum(w * density(m, s) for w, m, s in zip(weights, mus, stds, strict=True))
    w /= density(q_mu, q_std)
    return w @ x / w.sum(), w.sum() ** 2 / (w @ w)


@kinds()
@pytest.mark.parametrize("form", ["float32", "float64", "lists"])
def test_importance_sampling(kind, rng, form):
    x, *model = sampling_input(rng)
    given = [a.tolist() if form == "lists" else kind(a.astype(form)) for a in model]
    mean, ess = map(kind.back, vrank.importance_sampling(kind(x), *given))
    assert (mean.dtype, ess.dtype, ess.shape) == (np.float32, np.float32, ())
    exact_mean, exact_ess = exact_sampling(x, *model)
    assert mean == pytest.approx(exact_mean, abs=1e-4)
    assert ess == pytest.approx(exact_ess, rel=1e-4)


@kinds("numpy", "cupy")
@pytest.mark.parametrize(("array", "factor"), [(1, -1), (1, 0), (3, -1), (3, 0), (5, -1), (5, 0)])
def test_a_model_that_is_no_density_gives_nan(kind, rng, array, factor):
    arrays = sampling_input(rng)
    arrays[array] *= factor
    for result in vrank.importance_sampling(*map(kind, arrays)):
        assert np.isnan(kind.back(result)).all()


@kinds()
def test_the_general_collectives(kind, rng):
    x = whole_numbers(rng, (3, 2, 3))
    flat, counts = x.reshape(3, 6), [1, 0, 5]
    gathered = np.concatenate([flat[0, :1], flat[2, :5]])
    given = kind(x)
    for got, expected in [
        (vrank.reduce(given, "min", root=2), x.min(0)),
        (vrank.reduce_scatter(given, counts=counts), x.sum(0)),
        (vrank.scan(given), x.cumsum(0)),
        (vrank.all_gather(given), x),
        (vrank.all_gather(given, counts), gathered),
        (vrank.gather(given, 1, counts), gathered),
        (vrank.scatter(given, 1), x[1]),
        (vrank.broadcast(given, root=2), x[2]),
        (vrank.all_to_all(given), x.reshape(3, 3, 2).swapaxes(0, 1).reshape(x.shape)),
        (vrank.all_to_all(given, counts), np.concatenate([flat[:, 0], flat[:, 1:].ravel()])),
        (vrank.all_reduce([kind(row) for row in x]), x.sum(0)),
    ]:
        assert_same(kind.back(got), expected)


@kinds()
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_ranks_along_any_axis(kind, rng, axis):
    x = whole_numbers(rng, (3, 50, 7))
    assert_same(kind.back(vrank.all_reduce(kind(x), axis=axis)), x.sum(axis))
    assert_same(kind.back(vrank.all_reduce(kind(x), "argmax", axis)), x.argmax(axis))
    assert_same(kind.back(vrank.scan(kind(x), axis=axis)), x.cumsum(axis))
    assert_same(kind.back(vrank.broadcast(kind(x), 2, axis=axis)), x.take(2, axis))


@kinds()
@pytest.mark.parametrize(("shape", "axis"), [((4,), 0), ((1, 5), 0), ((4, 0), 0), ((0, 4, 3), 1)])
def test_scalars_single_ranks_and_nothing(kind, rng, shape, axis):
    x = whole_numbers(rng, shape)
    assert_same(kind.back(vrank.all_reduce(kind(x), axis=axis)), x.sum(axis))
    assert_same(kind.back(vrank.scan(kind(x), axis=axis)), x.cumsum(axis))


def test_plain_numbers_are_numpy_arrays():
    assert_same(vrank.all_reduce([[1.0, 2.0], [3.0, 4.0]]), [4.0, 6.0])
