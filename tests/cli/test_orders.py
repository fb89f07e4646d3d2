"""`--order`, `vrank learn`, and `verify` with a learnt order."""

import functools
import json
import operator
import socket

import ml_dtypes
import numpy as np
import pytest

from program import BUILD, CUDA, VRANK, digest, execute, vrank, vrank_json, with_fault

BF16 = ml_dtypes.bfloat16
TO_THE_BIT = {"identical", "replayed"}


def chain(rows):
    return functools.reduce(operator.add, rows)


def with_allreduce(character):
    """See diagnosis/corruption.cpp."""
    return {"VRANK_ALLREDUCE": character, "LD_PRELOAD": str(BUILD / "libvrank_corruption.so")}


@pytest.mark.parametrize("backend", ["cpu", CUDA])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16])
def test_orders_round_as_numpy_does_step_by_step(backend, dtype, rng, save, result_of):
    x = rng.standard_normal((5, 73)).astype(dtype)
    run = functools.partial(result_of, "all-reduce --backend", backend, save({"x": x}))
    chunks = np.array_split(x, 5, axis=1)
    ring = np.concatenate([chain(np.roll(chunk, -c, axis=0)) for c, chunk in enumerate(chunks)])
    assert run("--order ring").tobytes() == ring.tobytes()
    before = run("--order two-level:3 --op mean --divide before")
    fifth = x / dtype(5)
    assert before.tobytes() == (chain(fifth[:3]) + chain(fifth[3:])).tobytes()


@pytest.mark.parametrize(
    ("values", "options", "answer"),
    [
        (np.float32([1e8, 1, -1e8, 1]), "--accumulate float64", 2),
        (np.array([256, 1, 1, 1, 1], BF16), "", 260),
        (np.array([256, 1, 1, 1, 1], BF16), "--order sequential", 256),
        (np.ones(512, BF16), "--order sequential", 256),
        (np.ones(512, BF16), "--order sequential --accumulate float32", 512),
        (np.float16([40000, 40000]), "--op mean --order ring", np.inf),
        (np.float16([40000, 40000]), "--op mean --divide before", 40000),
        (np.int8([100, 100]), "--order ring", -56),
    ],
)
def test_known_answers(values, options, answer, save, result_of):
    assert result_of("all-reduce", save({"x": values}), options) == answer


def test_an_order_is_the_same_on_the_ordered_route():
    problem = "reduce-scatter --ranks 50 --shape 30011 --order ring --dtype bfloat16"
    assert digest(problem) == digest(problem, "--backend mpi --processes 3")
    assert vrank_json("verify", problem, "--backend mpi --processes 3")["ok"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run all-reduce --order rings", "unknown order 'rings'"),
        ("run all-reduce --order two-level:0", "group size"),
        ("run all-reduce --order missing.json", "missing.json"),
        ("run all-reduce --divide before", "for a mean"),
        ("run all-reduce --accumulate int32", "float dtype"),
        ("run scan --order ring", "all-reduce, reduce or"),
        ("run all-reduce --order ring --backend mpi --route library", "order of its own"),
        ("learn all-reduce --op max", "a sum or a mean"),
        ("verify --iterations 0", "cannot be 0"),
        ("verify --duration soon", "not a time"),
    ],
)
def test_bad_options(arguments, message):
    assert message in vrank(arguments, status=2).stderr


def test_a_learnt_order_gives_the_library_s_bits_and_fits_one_case(tmp_path):
    order = tmp_path / "order.json"
    problem = "reduce-scatter --ranks 5 --shape 999"
    assert "+" in vrank("learn", problem, "--backend mpi -o", order).stdout
    library = digest(problem, "--seed 7 --backend mpi --route library")
    assert digest(problem, "--seed 7 --order", order) == library
    for other in ["--ranks 4 --shape 999", "--ranks 5 --shape 998"]:
        assert (
            "this order is for"
            in vrank("run reduce-scatter", other, "--order", order, status=2).stderr
        )


@pytest.mark.parametrize(
    ("algorithm", "order"),
    [
        (3, "recursive-doubling"),
        (4, "ring"),
        (5, "ring"),
        (6, "recursive-halving"),
        (1, None),
        (2, None),
    ],
)
def test_each_algorithm_of_open_mpi_is_learnt(algorithm, order):
    forced = {
        "OMPI_MCA_coll_tuned_use_dynamic_rules": "1",
        "OMPI_MCA_coll_tuned_allreduce_algorithm": str(algorithm),
    }
    named = f"--order {order}" if order else ""
    report = vrank_json(
        "verify all-reduce --ranks 6 --backend mpi --route library", named, env=forced
    )
    if not report["libraries"][0].startswith("Open MPI"):
        pytest.skip("these algorithms are Open MPI's")
    assert report["cases"][0]["replayed"] == report["cases"][0]["compared"] == 1024


def assert_replayed(problem, **options):
    (case,) = vrank_json("verify", problem, "--route library", **options)["cases"]
    assert case["learning"]["state"] == "confirmed", case
    assert case["verdict"] in TO_THE_BIT, case
    assert case["replayed"] == case["compared"] > 0


@pytest.mark.parametrize(
    "problem",
    [
        "all-reduce --ranks 2 --dtype float64",
        "all-reduce-mean --ranks 3 --shape 300001",
        "reduce-scatter --op mean --ranks 7 --dtype float64 --shape 73",
        "reduce-scatter-masked-sum --ranks 8 --shape 5",
        "reduce --root 2 --ranks 5 --dtype float16",
        "all-reduce --mesh 3x2 --axis 0 --dtype bfloat16",
    ],
)
def test_mpi_is_replayed(problem):
    assert_replayed(f"{problem} --backend mpi")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("problem", "algorithm"),
    [
        ("all-reduce --op mean --ranks 2 --dtype float16 --shape 300001", "Ring"),
        ("all-reduce --op mean --ranks 3 --dtype bfloat16 --shape 4Mi", "Ring"),
        ("all-reduce --op mean --ranks 5 --dtype float32 --shape 70001", "Tree"),
        ("all-reduce --op mean --ranks 4 --dtype float16 --shape 1001", "Tree"),
        ("reduce-scatter --op mean --ranks 3 --dtype float64 --shape 3003", "Ring"),
        ("reduce-scatter --ranks 8 --dtype bfloat16 --shape 64Ki", "Ring"),
    ],
)
def test_nccl_is_replayed(problem, algorithm):
    assert_replayed(f"{problem} --backend nccl --learn-seconds 300", env={"NCCL_ALGO": algorithm})


def library_case(options, env, status):
    report = vrank_json(
        "verify all-reduce --backend mpi --route library --ranks 3", options, env=env, status=status
    )
    return report, report["cases"][0]


@pytest.mark.parametrize(("character", "state"), [("unstable", "unstable"), ("wide", "no-tree")])
def test_an_order_that_cannot_be_learnt_is_left_to_the_bound(character, state, tmp_path):
    _, case = library_case("--iterations 3", with_allreduce(character), 0)
    assert case["learning"]["state"] == state
    assert case["verdict"] == "rounding"
    order = tmp_path / "order.json"
    vrank("learn all-reduce --ranks 3 -o", order, env=with_allreduce(character), status=4)
    assert not order.exists()


def test_probing_that_would_take_long_is_left_out():
    text = vrank("verify all-reduce --backend mpi --ranks 2 --learn-seconds 0").stdout
    assert "probing would take about" in text


def test_the_last_bit_on_all_ranks_in_every_call_is_wrong():
    fault = with_fault("MPI_Allreduce", bit=32 * 700)
    _, case = library_case("", fault, 1)
    assert (case["wrong"], case["first"]["index"], case["first"]["bit"]) == (1, 700, 0)
    assert case["cause"]["kind"] == "bit-flip"
    assert (
        "a fault, not an order" in vrank("learn all-reduce --ranks 3", env=fault, status=1).stdout
    )


@pytest.mark.parametrize("rank", [-1, 2])
def test_one_bit_in_a_thousand_iterations_is_found_and_saved(rank, tmp_path):
    calls = vrank_json("learn all-reduce --ranks 3", env=with_allreduce("flips -1 0"))["calls"]
    folder = tmp_path / "a failure"
    result = execute(
        VRANK,
        "verify all-reduce --backend mpi --route library --ranks 3 --iterations 1000",
        "--json --save-failure",
        folder,
        env=with_allreduce(f"flips {calls + 617} {rank}"),
    )
    assert result.returncode == 1, result.stderr
    report = json.loads(result.stdout)
    (case,) = report["cases"]
    first = case["first"]
    assert (case["iterations"], case["failed_iterations"]) == (1000, 1)
    # Learning takes fewer calls where they are slow.
    assert 616 <= first["iteration"] <= 619
    assert (first["rank"], first["index"], first["bit"]) == (max(rank, 0), 5, 0)
    assert first["host"] == socket.gethostname()
    assert [suspect["rank"] for suspect in report["suspects"]] == ([] if rank < 0 else [rank])

    again = json.loads(execute(VRANK, *map(type(folder), case["saved"]), "--json").stdout)
    assert (again["verdict"], again["cause"]) == ("wrong", case["cause"])
    assert again["first"].items() <= first.items()


@pytest.mark.parametrize(
    ("problem", "fault"),
    [
        ("all-reduce-mean", with_allreduce("skips")),
        ("reduce-scatter-masked-sum", with_fault("MPI_Reduce_scatter", 32 + 30, rank=2)),
        ("all-gather --counts 9,9,9,9", with_fault("MPI_Allgather", 70, rank=1)),
        ("all-reduce --mesh 2x2 --axis 0 --op max", with_fault("MPI_Allreduce", 22, rank=1)),
        ("importance-sampling", with_fault("MPI_Allgather", 64 * 3 + 62)),
    ],
)
def test_a_saved_failure_gets_the_same_verdict_from_check(problem, fault, tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    report = vrank_json(
        "verify --backend mpi", problem, "--save-failure", tmp_path, env=fault, status=1
    )
    case = next(case for case in report["cases"] if case["saved"])
    again = vrank_json(*map(type(tmp_path), case["saved"]), status=1)
    assert (again["verdict"], again["first"]["index"]) == (case["verdict"], case["first"]["index"])
    assert (tmp_path / "failure-2" / "check.txt").read_text().startswith("vrank check ")


@pytest.mark.parametrize("call", [0, 3])
def test_a_fault_while_the_order_is_learnt_counts(call):
    report, case = library_case("--iterations 3", with_allreduce(f"flips {call} 2"), 1)
    assert (case["first"]["rank"], case["first"]["index"], case["first"]["iteration"]) == (
        2,
        5,
        None,
    )
    assert [suspect["rank"] for suspect in report["suspects"]] == [2]


def test_an_order_that_only_a_second_try_finds_is_undecided():
    _, case = library_case("", with_allreduce("flips 6 -1"), 4)
    assert case["learning"]["state"] == "confirmed"


def test_a_given_order_that_does_not_fit_is_named():
    command = "verify all-reduce --backend mpi --route library --ranks 4 --order ring"
    assert "ring does not give these bits" in vrank(command, env=with_allreduce("plain")).stdout


def test_a_burn_in_sweeps_sizes_and_names_the_rank_that_is_left_out():
    report, _ = library_case("--duration 3s", with_allreduce("skips"), 1)
    assert len({case["bytes"] for case in report["cases"]}) > 1
    assert [suspect["rank"] for suspect in report["suspects"]] == [1]


def test_the_text_names_the_suspect_and_its_host():
    command = "verify all-reduce --backend mpi --route library --ranks 4 --iterations 3"
    text = vrank(command, env=with_allreduce("skips"), status=1).stdout
    assert f"Suspect: rank 1 on {socket.gethostname()}" in text


def test_iterations_change_generated_data():
    def largest_error(options):
        return [
            case["max_abs_error"]
            for case in vrank_json("verify --backend mpi --ranks 3 --route ordered", options)[
                "cases"
            ]
        ]

    once, often = largest_error(""), largest_error("--iterations 30")
    assert [a < b for a, b in zip(once, often, strict=True)] == [True, True, False, True]
