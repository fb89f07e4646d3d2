"""`vrank run` against NumPy, on every backend."""

import ml_dtypes
import numpy as np
import pytest

from program import CUDA, NCCL, digest, vrank, vrank_json

BACKENDS = ["cpu", CUDA, "mpi", NCCL]
PLACES = [
    "--backend cpu",
    "--backend mpi",
    "--backend mpi --route library",
    "--backend mpi --processes 2",
    pytest.param("--backend cuda", marks=pytest.mark.gpu),
]


def tree_sum(x):
    """Adjacent pairs, level by level, an odd one carried up."""
    level = list(x)
    while len(level) > 1:
        level = [sum(level[i + 1 : i + 2], level[i]) for i in range(0, len(level), 2)]
    return level[0]


def assert_same_bits(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("backend", ["cpu", CUDA, "mpi"])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_mean_has_the_defined_bits(backend, dtype, rng, save, result_of):
    x = rng.normal(size=(5, 7, 301)).astype(dtype)
    wide = x if x.itemsize > 2 else x.astype(np.float32)
    got = result_of("all-reduce-mean", save({"x": x}), "--backend", backend)
    assert_same_bits(got, (tree_sum(wide) / wide.dtype.type(5)).astype(dtype))


@pytest.mark.parametrize("place", PLACES)
def test_masked_slots_never_matter(place, rng, save, result_of):
    x = rng.integers(-9, 9, size=(3, 73)).astype(np.float32)
    lengths = [0, 70, 31]
    mask = np.arange(73) < np.array(lengths)[:, None]
    expected = np.where(mask, x, 0).sum(0)
    packed = save(np.where(mask, x, np.nan).astype(np.float32))
    problem = f"reduce-scatter-masked-sum {place}"
    assert_same_bits(result_of(problem, packed, "--lengths 0,70,31"), expected)
    assert_same_bits(result_of(problem, packed, "--mask", save(mask)), expected)
    assert_same_bits(result_of(problem, packed, "--mask", save(mask.astype(np.float64))), expected)
    ragged = [save(x[r, :n], f"rank{r}.npy") for r, n in enumerate(lengths)]
    assert_same_bits(result_of(problem, *ragged), expected[:70])


@pytest.mark.parametrize("backend", BACKENDS)
def test_popcount_on_the_library_route_too(backend, rng, save, result_of):
    x = rng.integers(-128, 128, size=(3, 50), dtype=np.int8) & np.int8(-86)
    route = "--route library" if backend in ("mpi", "nccl") else ""
    got = result_of("bitmask-or-popcount", save(x), "--backend", backend, route)
    assert_same_bits(
        got, np.bitwise_count(np.bitwise_or.reduce(x).view(np.uint8)).astype(np.float32)
    )


@pytest.mark.parametrize("place", PLACES)
def test_importance_sampling_is_close_to_float64(place, rng, save, result_of):
    model = {
        "mix_weights": np.array([0.2, 0.5, 0.3]),
        "mix_mus": 2 * rng.normal(size=(3, 16)),
        "mix_stds": rng.uniform(1, 3, size=(3, 16)),
        "q_mu": np.zeros(16),
        "q_std": np.full(16, 3.0),
    }
    x = (3 * rng.normal(size=(4096, 16))).astype(np.float32)

    def log_normal(mu, std):
        return -(((x - mu) / std) ** 2).sum(1) / 2 - np.log(std).sum()

    parts = zip(model["mix_weights"], model["mix_mus"], model["mix_stds"], strict=True)
    log_w = np.logaddexp.reduce([np.log(w) + log_normal(m, s) for w, m, s in parts])
    w = np.exp(log_w - log_normal(model["q_mu"], model["q_std"]))
    w /= w.sum()
    shards = [save(part, f"shard{r}.npy") for r, part in enumerate(np.split(x, [1000, 1000]))]
    for files in ([save(x)], shards):
        got = result_of("importance-sampling", *files, "--model", save(model), place)
        np.testing.assert_allclose(got["weighted_mean"], w @ x, atol=1e-4)
        np.testing.assert_allclose(got["ess"], 1 / (w @ w), rtol=1e-4)
        assert (got["ess"].shape, got["ess"].dtype) == ((), np.float32)


def all_to_all(x, cuts):
    return np.concatenate([block.ravel() for block in np.split(x, cuts, axis=1)])


COLLECTIVES = {
    "all-reduce --op argmax": lambda x: x.argmax(0),
    "reduce --op min --root 2": lambda x: x.min(0),
    "reduce-scatter --counts 5,0,6,1": lambda x: x.sum(0, dtype=x.dtype),
    "scan --op xor": np.bitwise_xor.accumulate,
    "all-gather": lambda x: x,
    "gather --root 3 --counts 2,0,12,1": lambda x: np.r_[x[0, :2], x[2], x[3, :1]],
    "scatter --root 1": lambda x: x[1],
    "broadcast --root 3": lambda x: x[3],
    "all-to-all": lambda x: all_to_all(x, 4).reshape(x.shape),
    "all-to-all --counts 1,0,8,3": lambda x: all_to_all(x, [1, 1, 9]),
    "all-reduce --mesh 2x2 --axis 0": lambda x: x[:2] + x[2:],
    "reduce-scatter --mesh 2x2 --axis 1": lambda x: x[::2] + x[1::2],
    "scan --mesh 2x2 --axis 0": lambda x: np.r_[x[:2], x[:2] + x[2:]],
    "broadcast --mesh 2x2 --axis 0 --root 1": lambda x: x[2:],
    "all-gather --mesh 2x2 --axis 0": lambda x: x[[[0, 2], [1, 3]]],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("collective", COLLECTIVES)
def test_general_collectives(collective, place, rng, save, result_of):
    x = rng.integers(-(2**31), 2**31, size=(4, 12), dtype=np.int32)
    assert_same_bits(result_of(collective, save(x), place), COLLECTIVES[collective](x))


def test_files_of_one_rank_each_are_taken_in_rank_order(save, result_of):
    files = sorted(save(np.array([rank]), f"rank{rank}.npy") for rank in range(12))
    assert result_of("all-gather", *files).ravel().tolist() == list(range(12))


@pytest.mark.parametrize("backend", ["cpu", CUDA, "mpi"])
def test_one_rank_and_no_elements_are_valid(backend, save, result_of):
    assert result_of("all-reduce", save(np.array([7.0])), "--backend", backend) == 7
    assert result_of("scan", save(np.zeros((3, 0))), "--backend", backend).shape == (3, 0)


@pytest.mark.parametrize("backend", ["mpi", NCCL])
@pytest.mark.parametrize("processes", [3, 8])
def test_blocks_of_ranks_give_the_same_bits(backend, processes):
    problem = "all-reduce --op mean --ranks 100000 --shape 50 --seed 5"
    assert digest(problem, f"--backend {backend} --processes {processes}") == digest(problem)


@pytest.mark.parametrize("backend", ["cpu", CUDA])
def test_generated_input_is_the_same_for_every_problem_and_size(backend, result_of):
    x = result_of("all-gather --ranks 9 --shape 1001 --seed 3")
    got = result_of("all-reduce --ranks 6 --shape 77 --seed 3 --backend", backend)
    assert_same_bits(got, tree_sum(x[:6, :77]))


@pytest.mark.gpu
def test_eight_nccl_ranks_on_whatever_gpus_there_are(save, result_of):
    x = np.arange(1, 9, dtype=np.float32)
    assert result_of("all-reduce", save(x), "--backend nccl --route library") == 36


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
def test_a_launcher_gets_one_document(backend):
    report = vrank_json("run all-reduce-mean --backend", backend, mpirun=3)
    assert (report["problem"], report["backend"], report["ranks"]) == (
        "all-reduce-mean",
        backend,
        3,
    )
    assert report["outputs"]["result"]["shape"] == [16, 48]


def test_numpy_reads_the_output(tmp_path, save):
    x = save(np.arange(6, dtype=np.uint16).reshape(2, 3))
    vrank("run all-reduce", x, "-o", tmp_path / "sum.npy")
    vrank("run importance-sampling -o", tmp_path / "both.npz")
    assert np.load(tmp_path / "sum.npy").tolist() == [3, 5, 7]
    assert sorted(np.load(tmp_path / "both.npz")) == ["ess", "weighted_mean"]
