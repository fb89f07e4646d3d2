"""Bad arguments raise an exception that names the cause."""

import re

import numpy as np
import pytest

from kinds import Kind, kinds, sampling_input, vrank, writable_kinds

X = np.ones((4, 6), np.float32)
masked_sum = vrank.reduce_scatter_masked_sum


def refused(message, error=vrank.InputError):
    return pytest.raises(error, match=re.escape(message))


def test_the_exceptions_are_standard_ones_too():
    assert issubclass(vrank.InputError, ValueError)
    assert issubclass(vrank.BackendError, RuntimeError)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vrank.all_reduce(X, "median"), "unknown op 'median'"),
        (lambda: vrank.bitmask_or_popcount(X), "no op 'or-popcount' on float32"),
        (lambda: vrank.all_reduce(X, axis=2), "no axis 2"),
        (lambda: vrank.all_reduce(X, axis=-3), "no axis -3"),
        (lambda: vrank.all_reduce(np.float32(1)), "x has the shape ()"),
        (lambda: vrank.all_reduce(X[:0]), "ranks, not 0"),
        (lambda: vrank.all_reduce([]), "ranks, not 0"),
        (lambda: vrank.all_reduce(X.astype(">f4")), "byte order"),
        (lambda: vrank.all_reduce(X.astype(np.complex64)), "complex64"),
        (lambda: vrank.all_reduce(X.astype(object)), "object"),
        (lambda: vrank.broadcast(X, 4), "the root is 4"),
        (lambda: vrank.scatter(X, counts=[1, 1, 1, 1]), "the counts add up to 4"),
        (lambda: masked_sum(X), "give mask or lengths"),
        (lambda: masked_sum(X, X > 0, [1, 1, 1, 1]), "not both"),
        (lambda: masked_sum(X, X[0] > 0), "mask has the shape (6,)"),
        (lambda: masked_sum(X, X / 2), "only 0 and 1"),
        (lambda: masked_sum(X, lengths=[1, 1]), "there are 2 lengths for 4 ranks"),
        (lambda: masked_sum(X, lengths=np.ones((4, 1), int)), "lengths has the shape (4, 1)"),
        (lambda: masked_sum(X, lengths=[1, 7, 1, 1]), "the length of rank 1 is 7"),
        (lambda: masked_sum(X, lengths=np.int8([1, 1, -1, 1])), "the length of rank 2 is -1"),
        (lambda: masked_sum(X, lengths=X[:, 0]), "must be integers"),
        (lambda: vrank.all_reduce(X, out=np.broadcast_to(np.float32(0), 6)), "out is read-only"),
    ],
)
def test_bad_values(call, message):
    with refused(message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vrank.all_reduce("x.npy"), "not str"),
        (lambda: vrank.all_reduce(np.ma.masked_equal(X, 1)), "masked array"),
        (lambda: vrank.all_reduce([X[0], [1.0] * 6]), "x[1] is of another kind"),
        (lambda: vrank.all_reduce(X, out=[0.0] * 6), "out must be an array"),
        (lambda: masked_sum(X, lengths=[1.5] * 4), "integers"),
    ],
)
def test_bad_types(call, message):
    with refused(message, TypeError):
        call()


@pytest.mark.parametrize(
    ("position", "name"),
    list(enumerate(["samples", "mix_weights", "mix_mus", "mix_stds", "q_mu", "q_std"])),
)
def test_sampling_names_the_array_of_a_wrong_shape(rng, position, name):
    arrays = sampling_input(rng)
    arrays[position] = arrays[position][None]
    with pytest.raises(vrank.InputError, match=f"^{name} "):
        vrank.importance_sampling(*arrays)


@writable_kinds
def test_a_list_of_unlike_rows(kind):
    for other, message in [
        (X[0, 1:], "x[1] is float32 (5,)"),
        (X[0, :0], "x[1] is float32 (0,)"),
        (X[:1], "x[1] is float32 (1, 6)"),
        (X[0].astype(np.float16), "x[1] is float16"),
        (X[0].astype(float), "x[1] is float64"),
    ]:
        with refused(message):
            vrank.all_reduce([kind(X[0]), kind(other)])


@writable_kinds
def test_a_wrong_out(kind, rng):
    x, mask = kind(X), kind(np.ones((4, 24), bool))
    for out, message in [
        (kind(np.ones(5, np.float32)), "out is float32 (5,), but the result is float32 (6,)"),
        (kind(np.ones(6)), "out is float64 (6,)"),
        (x[3], "out overlaps x"),
    ]:
        with refused(message):
            vrank.all_reduce(x, out=out)
    with refused("out overlaps mask"):
        masked_sum(x, mask[:, :6], out=mask[1].view(x.dtype))
    mean = kind(np.ones(5, np.float32))
    with refused("out[1] overlaps out[0]"):
        vrank.importance_sampling(*map(kind, sampling_input(rng)), out=(mean, mean[:1].reshape(())))
    assert (x == 1).all()


@kinds("torch")
def test_tensors_that_cannot_be_used(kind):
    torch, x = kind.module, kind(X)
    weights = torch.nn.Parameter(x)
    with refused("x requires a gradient"):
        vrank.all_reduce(weights)
    with refused("out requires a gradient"):
        vrank.all_gather(x + 1, out=weights)
    with torch.no_grad():
        assert vrank.all_reduce(weights).tolist() == [4] * 6
    with refused("out is broadcast"):
        vrank.all_reduce(x, out=x.new_zeros(1).expand(6))
    with refused("x is no plain array"):
        vrank.all_reduce(x.to_sparse())
    with pytest.raises(vrank.InputError, match=r"^x is (neither|no plain)"):
        vrank.all_reduce(x.to("meta"))
    with refused("float8_e5m2"):
        vrank.all_reduce(x.to(torch.float8_e5m2))
    fake = torch._subclasses.FakeTensorMode().from_tensor(x)
    with refused("FakeTensor stands for other tensors", TypeError):
        vrank.all_reduce(fake)


@kinds("jax")
def test_what_jax_does_not_allow(kind):
    with refused("out is read-only"):
        vrank.all_reduce(kind(X), out=kind(X[0]))
    with refused("outside jit", TypeError):
        kind.module.jit(lambda x: vrank.all_reduce(x))(kind(X))


@pytest.mark.gpu
def test_mixed_devices_and_streams():
    x = Kind("torch", "cuda")(X)
    with refused("out is on the CPU, but x is on GPU 0"):
        vrank.all_reduce(x, out=x[0].cpu())
    with refused("mask is on GPU 0, but x is on the CPU"):
        masked_sum(X, x > 0)
    with refused("x[1] is float32 (6,) on cpu"):
        vrank.all_reduce([x[0], x[1].cpu()])
    with refused("lengths is on the CPU"):
        masked_sum(x, lengths=np.ones(4, int))
    with refused("different libraries"):
        vrank.all_reduce(x, out=Kind("cupy", "cuda")(X[0]))
