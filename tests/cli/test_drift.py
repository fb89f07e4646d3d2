"""`vrank drift`."""

import numpy as np
import pytest

from program import CUDA, vrank, vrank_json


def rows_of(*arguments):
    report = vrank_json("drift", *arguments)
    return {(row["order"], row["accumulate"], row["divide"]): row for row in report["rows"]}, report


@pytest.mark.parametrize("backend", ["cpu", CUDA])
def test_a_chain_of_bfloat16_ones_sticks_at_256(backend):
    rows, report = rows_of(
        "all-reduce --ranks 512 --dtype bfloat16 --distribution constant --backend", backend
    )
    assert rows["sequential", "bfloat16", None]["max_rel_error"] == 0.5
    assert rows["sequential", "float32", None]["max_rel_error"] == 0
    assert report["cheapest"][0]["order"] == "recursive-halving"


def test_bfloat16_is_best_averaged_in_float32():
    _, report = rows_of("all-reduce-mean --ranks 1024 --dtype bfloat16")
    assert [report[way][0]["accumulate"] for way in ("cheapest", "best")] == ["bfloat16", "float32"]


def test_errors_are_those_that_numpy_finds(rng, save):
    x = rng.standard_normal((200, 500)).astype(np.float32)
    rows, _ = rows_of("all-reduce", save(x), "--order sequential --accumulate float32")
    exact = x.astype(np.float64).sum(0)
    error = x.sum(0) - exact
    (row,) = rows.values()
    assert row["max_rel_error"] == pytest.approx(abs(error).max() / abs(exact).max(), rel=1e-6)
    assert row["rms_rel_error"] == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(exact), rel=1e-6
    )


def test_overflow_and_underflow_are_counted():
    mean = "all-reduce-mean --ranks 64 --shape 100 --dtype float16 --order tree"
    mean += " --distribution constant"
    rows, report = rows_of(mean, "--scale 4096")
    assert (
        rows["tree", "float16", "after"]["overflowed"],
        rows["tree", "float16", "after"]["rms_rel_error"],
    ) == (100, "inf")
    assert report["cheapest"][0]["divide"] == "before"
    rows, _ = rows_of(mean, "--scale 1e-4")
    assert [rows["tree", "float16", place]["underflowed"] for place in ("before", "after")] == [
        100,
        0,
    ]


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [("normal", 0, 1), ("log-normal", 1.6487, 2.1612), ("uniform", 0.5, 0.2887)],
)
def test_distributions(name, mean, deviation, result_of):
    values = result_of(f"broadcast --shape 400000 --distribution {name} --scale 10")
    assert (values.mean(), values.std()) == pytest.approx(
        (10 * mean, 10 * deviation), rel=0.03, abs=0.05
    )


@pytest.mark.parametrize(
    "options", ["--dtype float64 --scale 1e308", "--dtype float16 --scale 1e6", "--shape 0"]
)
def test_what_cannot_be_measured_is_not_recommended(options):
    rows, report = rows_of("all-reduce-mean --distribution constant --order ring", options)
    assert {row["rms_rel_error"] for row in rows.values()} <= {"nan", "inf"}
    assert report["cheapest"] == []


def test_a_range_of_rank_counts_is_drawn(tmp_path):
    page = tmp_path / "drift.html"
    _, report = rows_of("all-reduce --ranks 3:20,100000 --shape 8 --dtype bfloat16 -o", page)
    assert sorted({row["ranks"] for row in report["rows"]}) == [3, 4, 8, 16, 20, 100000]
    assert page.read_text().count("<svg") >= 3


@pytest.mark.parametrize(
    "arguments",
    [
        "all-reduce --dtype int32",
        "importance-sampling",
        "all-reduce --ranks 9:3",
        "all-reduce -o plot.png",
    ],
)
def test_bad_requests(arguments):
    assert vrank("drift", arguments, status=2).stderr.count("\n") == 1
