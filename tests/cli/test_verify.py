"""`vrank verify` passes what is right, and is seen to fail on what is not."""

import json

import numpy as np
import pytest

from program import BUILD, NCCL, VRANK, execute, vrank, vrank_json, with_fault

NAMED = [
    "all-reduce-mean",
    "reduce-scatter-masked-sum",
    "bitmask-or-popcount",
    "importance-sampling",
]


def assert_all_agree(report, backend, ranks):
    assert report["ok"]
    cases = {(case["problem"], case["route"]): case for case in report["cases"]}
    assert set(cases) == {(name, route) for name in NAMED for route in ("library", "ordered")}
    for (name, route), case in cases.items():
        exact = name == "bitmask-or-popcount" or (route == "ordered" and name != NAMED[3])
        inexact = "rounding" if name == NAMED[3] else "replayed"
        assert case["verdict"] in (["identical"] if exact else ["identical", inexact])
        assert (case["backend"], case["ranks"], case["wrong"]) == (backend, ranks, 0)
        assert case["calls"]
        assert case["compared"] > 0
    return cases


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 7])
def test_named_problems_under_mpirun(ranks):
    cases = assert_all_agree(vrank_json("verify --backend mpi", mpirun=ranks), "mpi", ranks)
    assert cases[NAMED[0], "library"]["calls"] == ["MPI_Allreduce"]
    assert cases[NAMED[1], "library"]["calls"] == ["MPI_Reduce_scatter"]


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [2, 3, 4, 8])
def test_named_problems_on_nccl(ranks):
    cases = assert_all_agree(vrank_json(f"verify --backend nccl --ranks {ranks}"), "nccl", ranks)
    assert cases[NAMED[0], "library"]["virtual_backend"] == "cuda"
    assert cases[NAMED[1], "library"]["calls"] == [
        "ncclReduce" if 20 % ranks else "ncclReduceScatter"
    ]


def test_bare_verify_leaves_out_what_cannot_take_the_dtype():
    result = vrank("verify --backend mpi --dtype bfloat16")
    assert "6 of 6 agree" in result.stdout
    assert "bitmask-or-popcount is left out" in result.stderr


def test_bare_verify_starts_mpirun_and_prints_a_table():
    result = vrank("verify")
    assert all(name in result.stdout for name in NAMED)
    assert result.stdout.count("verdict") == 1
    assert " nccl " in result.stdout or "nccl is not available: " in result.stderr


@pytest.mark.parametrize(
    "problem",
    [
        "all-reduce-mean --dtype float16 --ranks 5",
        "reduce-scatter-masked-sum --dtype bfloat16 --shape 73",
        "importance-sampling --shape 3x50 --ranks 5 --components 7 --dtype float64",
        "scan --op logsumexp --ranks 6 --mesh 3x2 --axis 0",
        "all-to-all --ranks 24 --mesh 4x6 --axis 1 --processes 7 --shape 25",
        "all-reduce --ranks 24 --mesh 4x6 --axis 0 --processes 4",
        "reduce-scatter --op prod --ranks 1000 --processes 3 --shape 10007",
    ],
)
def test_other_shapes_and_dtypes(problem):
    assert vrank_json("verify --backend mpi", problem)["ok"]


@pytest.mark.gpu
def test_nccl_on_a_mesh():
    report = vrank_json("verify all-reduce --backend nccl --dtype bfloat16 --mesh 2x2 --axis 0")
    assert report["ok"]
    assert "MPI_Comm_split" in report["cases"][0]["calls"]


@pytest.mark.gpu
def test_a_route_that_nccl_lacks_is_named_and_not_passed():
    report = vrank_json("verify scan --backend nccl --ranks 2")
    assert [case["route"] for case in report["cases"]] == ["ordered"]
    assert report["unavailable"][0]["reason"] == "NCCL has no scan"


def failed_case(problem, fault, **options):
    report = vrank_json("verify --backend mpi", problem, env=fault, status=1, **options)
    assert not report["ok"]
    return next(case for case in report["cases"] if case["verdict"] == "wrong")


def test_a_result_corrupted_on_all_ranks_is_wrong():
    case = failed_case("all-reduce-mean", with_fault("MPI_Allreduce", bit=32 * 700 + 22))
    assert (case["route"], case["wrong"], case["first"]["index"]) == ("library", 1, 700)
    assert abs(case["first"]["got"] - case["first"]["exact"]) > case["first"]["bound"] > 0


@pytest.mark.parametrize("rank", [0, 2])
def test_the_last_bit_on_one_rank_is_wrong(rank):
    case = failed_case("all-reduce", with_fault("MPI_Allreduce", bit=32 * 9, rank=rank), mpirun=3)
    assert (case["first"]["rank"], case["first"]["index"], case["wrong"]) == (rank, 9, 1)
    assert case["cause"]["kind"] == "ranks-differ"
    assert case["first"]["exact"] == pytest.approx(case["first"]["got"], abs=1e-5)


def test_a_corrupted_block_is_found_on_its_rank():
    case = failed_case(
        "reduce-scatter-masked-sum", with_fault("MPI_Reduce_scatter", 32 + 30, rank=2)
    )
    assert (case["first"]["rank"], case["first"]["index"]) == (2, 11)


def test_corrupted_movement_and_states_are_found():
    case = failed_case("all-gather", with_fault("MPI_Allgather", bit=32 * 3000, rank=1))
    assert (case["first"]["rank"], case["first"]["index"]) == (1, 3000)
    assert failed_case("importance-sampling", with_fault("MPI_Allgather", 64 * 3 + 62))["wrong"] > 0


@pytest.mark.parametrize("command", ["verify", "bench"])
def test_a_gross_error_within_a_wide_bound_is_undecided(command):
    problem = "importance-sampling --shape 256x4096 --ranks 1 --route ordered --backend mpi"
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    vrank(command, problem, env=no_gpu)
    assert (
        "undecided"
        in vrank(command, problem, env=with_fault("MPI_Allgather", 115) | no_gpu, status=4).stdout
    )


def test_the_table_names_the_first_bad_element():
    fault = with_fault("MPI_Allreduce", bit=32 * 5, rank=3)
    text = vrank("verify bitmask-or-popcount --backend mpi", env=fault, status=1).stdout
    assert "index 5 on rank 3" in text


def test_a_rank_that_dies_fails_the_job():
    result = vrank(
        "verify all-reduce --backend mpi", env=with_fault("MPI_Allreduce", rank=1), status=3
    )
    assert not result.stdout


@pytest.mark.parametrize(
    ("op", "values"), [("sum", np.uint8([200, 100])), ("max", np.float32([1, np.nan]))]
)
def test_a_library_fault_is_reported_exactly_when_the_library_has_it(op, values, save):
    departs = any(map(int, execute(BUILD / "vrank_bare_allreduce", op, mpirun=2).stdout.split()))
    x = save(np.repeat(values[:, None], 1027, axis=1))
    result = execute(VRANK, "verify all-reduce --backend mpi --json --op", op, x)
    library, ordered = json.loads(result.stdout)["cases"]
    assert library["verdict"] == ("wrong" if departs else "identical")
    assert ordered["verdict"] == "identical"
    assert result.returncode == departs


@pytest.mark.parametrize("backend", ["mpi", NCCL])
def test_a_sum_that_overflows_on_the_way_to_a_mean(backend, save):
    x = save(np.full((2, 4), 2**31 - 1, np.int32))
    library, ordered = vrank_json("verify all-reduce-mean --backend", backend, x, status=1)["cases"]
    assert (library["verdict"], ordered["verdict"]) == ("overflow", "identical")


def test_verify_never_passes_with_nothing_compared():
    result = vrank("verify", env={"VRANK_MPIRUN": "/nowhere/mpirun"}, status=3)
    assert "nothing was compared" in result.stderr
    assert "/nowhere/mpirun" in result.stderr
