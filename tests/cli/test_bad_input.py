"""Bad input gets one clear message and status 2, and an existing output file stays as it was."""

import numpy as np
import pytest

from program import LOCAL_MPI, vrank, vrank_json, vrank_on_each_rank


@pytest.fixture
def refused(tmp_path):
    def refused(message, *arguments, **options):
        out = tmp_path / "out.npz"
        out.write_text("precious")
        before = set(tmp_path.iterdir())
        result = vrank("run", *arguments, "-o", out, status=2, **options)
        assert result.stderr.count(message) == 1, result.stderr
        assert not result.stdout
        assert out.read_text() == "precious"
        assert set(tmp_path.iterdir()) == before

    return refused


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("all-reduse", "unknown problem 'all-reduse'"),
        ("all-reduce --frobnicate", "--frobnicate"),
        ("all-reduce --backend gloo", "unknown backend 'gloo'"),
        ("all-reduce --dtype float8", "unknown dtype 'float8'"),
        ("all-reduce --op xor", "no op 'xor' on float32"),
        ("all-reduce --shape 4xfour", "'four' is not a whole number"),
        ("all-reduce --shape 99999999999Gi", "too large"),
        ("all-reduce --ranks 0", "1 to 2147483647 ranks"),
        ("all-reduce --root 1", "takes no --root"),
        ("all-reduce --route library", "need a real backend"),
        ("all-reduce --mesh 2x4", "--mesh needs --axis"),
        ("all-reduce --mesh 2x4 --axis 1 --ranks 6", "the mesh has 8 ranks"),
        ("broadcast --root 4", "the root is 4"),
        ("all-gather --op sum", "takes no --op"),
        ("scatter --counts 1,2 --shape 4", "add up to 3"),
        ("bitmask-or-popcount --dtype float32", "cannot take float32"),
        ("reduce-scatter-masked-sum --lengths 1,21", "the length of rank 1 is 21"),
        ("reduce-scatter-masked-sum --lengths 1,2 --ranks 3", "2 lengths for 3 ranks"),
        ("importance-sampling --shape 0x4", "at least one sample"),
        ("importance-sampling --dtype int32", "takes float samples"),
        ("all-reduce --backend mpi --ranks 2 --processes 3", "3 processes are too many"),
        (
            "all-reduce --backend mpi --ranks 4 --processes 2 --route library",
            "one process for each",
        ),
        ("all-reduce --backend mpi --ranks 5000", "--processes"),
    ],
)
def test_bad_usage(arguments, message, refused):
    refused(message, arguments)


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
def test_bad_files(backend, refused, save):
    place = f"--backend {backend}"
    x = save(np.ones((3, 8), np.float32))
    refused("cannot take float32", "bitmask-or-popcount", x, place)
    refused("the input has 3 ranks", "all-reduce --ranks 2", x, place)
    refused("float64", "all-reduce --dtype float64", x, place)
    refused("has the shape (7,)", "all-reduce", save(np.ones(8)), save(np.ones(7)), place)
    masked = "reduce-scatter-masked-sum"
    refused("needs --mask or --lengths", masked, x, place)
    refused("has the shape (3, 7)", masked, x, "--mask", save(np.ones((3, 7), bool)), place)
    mask = np.ones((3, 8))
    mask[2, 5] = 0.5
    refused("0.5 at rank 2, index 5", masked, x, "--mask", save(mask), place)
    x.write_bytes(x.read_bytes()[:-1])
    refused(x.name, "all-reduce", x, place)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("mix_stds", [[1, 0.0]], "greater than 0"),
        ("q_std", [-1.0, 1], "greater than 0"),
        ("mix_mus", [[np.nan, 0]], "finite"),
        ("mix_weights", [0.0], "all 0"),
        ("q_mu", [0.0], "calls for (2,)"),
        ("q_mu", None, "no tensor"),
    ],
)
def test_bad_models(name, value, message, refused, save):
    model = {
        "mix_weights": [1.0],
        "mix_mus": [[0.0, 0]],
        "mix_stds": [[1.0, 1]],
        "q_mu": [0.0, 0],
        "q_std": [1.0, 1],
    } | {name: value}
    path = save({key: np.array(array) for key, array in model.items() if array is not None})
    refused(message, "importance-sampling --model", path)


@pytest.mark.parametrize("backend", ["cpu", "mpi"])
@pytest.mark.parametrize("samples", [[0, 1e20], [3e38, 3e38]])
def test_samples_that_overflow(backend, samples, refused, save):
    mu = np.full(1, float(samples[0]))
    model = save(
        {
            "mix_weights": np.ones(1),
            "mix_mus": mu[None],
            "mix_stds": np.ones((1, 1)),
            "q_mu": mu,
            "q_std": np.full(1, 2.0),
        }
    )
    x = save(np.repeat(np.float32(samples), 200)[:, None])
    refused(
        "give them as float64", "importance-sampling", x, "--model", model, "--backend", backend
    )


def test_ranks_whose_files_have_other_lengths(save):
    short, long = save(np.ones(1), "short.npy"), save(np.ones(4), "long.npy")
    command = "run all-gather --backend mpi"
    result = vrank_on_each_rank([command, short, long], [command, long, short])
    assert result.returncode == 2
    assert "rank 1 has input in files of sizes (4, 1), but rank 0 has" in result.stderr


def test_a_launcher_count_that_does_not_fit(refused):
    refused("3 processes are too many", "all-reduce --backend mpi --ranks 2", mpirun=3)
    refused("the launcher started 3", "all-reduce --backend mpi --processes 2", mpirun=3)
    refused("--frobnicate", "all-reduce --backend mpi --frobnicate", mpirun=3)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("--dtype int32", "rank 2 has dtype int32, but rank 0 has dtype float32"),
        ("--shape 5", "rank 2 has shape (5,), but rank 0 has shape (1024,)"),
        ("--op max", "rank 2 has op max, but rank 0 has op sum"),
        ("--op xor", "on rank 2: there is no op"),
    ],
)
def test_ranks_that_disagree(other, message):
    command = "verify all-reduce --backend mpi"
    result = vrank_on_each_rank([command], [command], [command, other])
    assert result.returncode == 2
    assert result.stderr.count(message) == 1


def test_a_backend_named_but_missing():
    result = vrank("run all-reduce --backend cuda", env={"CUDA_VISIBLE_DEVICES": ""}, status=3)
    assert "cuda is not available: " in result.stderr


def test_a_launcher_of_another_mpi():
    foreign = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    result = vrank("verify --backend mpi", env=LOCAL_MPI | foreign, status=3)
    assert "the launcher started 2 processes, but MPI counts 1" in result.stderr


def test_names_as_other_programs_spell_them():
    report = vrank_json("run AllReduce --op avg --dtype bf16 -np 3")
    named = [report[key] for key in ("problem", "op", "dtype", "ranks")]
    assert named == ["all-reduce", "mean", "bfloat16", 3]
    assert vrank("help check").stdout == vrank("check --help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("chek all-reduce", "unknown command 'chek'"),
        ("verify all-reduce -N -g", "not expected: -N -g"),
        ("verify -n 4", "not expected: -n"),
        ("drift --ranks 8", "Example: vrank drift all-reduce-mean"),
        ("check rank0.npy --result sum.npy", "name the collective before the files"),
        ("run all-reduce --op SUM", "unknown op 'SUM'; the ops are sum,"),
    ],
)
def test_slips_in_usage(arguments, message):
    assert message in vrank(arguments, status=2).stderr
