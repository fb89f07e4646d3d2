"""`vrank check`, on tensors as a job would dump them."""

import ml_dtypes
import numpy as np
import pytest

from program import BUILD, execute, vrank, vrank_json

BF16 = ml_dtypes.bfloat16
STATUS = {"wrong": 1, "overflow": 1, "undecided": 4}


@pytest.fixture
def check(save):
    """The report, once the verdict and the exit status are as expected."""

    def check(verdict, x, result, options="", problem="all-reduce"):
        def files(value, stem):
            parts = value if isinstance(value, list) else [value]
            return [
                save({"t": np.array(p, order="C")}, f"{stem}{i}.safetensors")
                for i, p in enumerate(parts)
            ]

        report = vrank_json(
            "check",
            problem,
            *files(x, "x"),
            options,
            "--result",
            *files(result, "y"),
            status=STATUS.get(verdict, 0),
        )
        assert report["verdict"] == verdict, report
        return report

    return check


@pytest.fixture
def x(rng):
    return rng.standard_normal((6, 20, 30)).astype(np.float32)


def shuffled_sum(x):
    """In no order that vrank knows."""
    total = np.zeros_like(x[0])
    for rank in np.random.default_rng(1).permutation(len(x)):
        total = total + x[rank]
    return total


def test_the_verdicts_that_pass(check, x):
    check("identical", x, (x[0] + x[1]) + (x[2] + x[3]) + (x[4] + x[5]))
    assert check("replayed", x, x.sum(0))["order"] == "sequential"
    assert check("rounding", x, shuffled_sum(x))["max_abs_error"] < 1e-5
    check("rounding", x, x.sum(0), "--order ring")
    report = check("replayed", x, (x / np.float32(6)).sum(0), problem="all-reduce-mean")
    assert (report["accumulate"], report["divide"]) == ("float32", "before")


def test_single_columns_at_the_edge_of_the_bound(check):
    values = np.float32([2**24, 1, 1])
    check("identical", values, np.float32(16777216))
    check("replayed", values, np.float32(16777218))
    check("wrong", values, np.float32(16777232))
    values = np.float32([1e8, 1, -1e8, 1])
    for verdict, got in [("identical", 0), ("replayed", 1), ("replayed", 2)]:
        check(verdict, values, np.float32(got))


def test_an_overflow_on_the_way(check):
    check("overflow", np.float16([40000, 40000]), np.float16(np.inf), problem="all-reduce-mean")


def flip(y, index, bit):
    y = y.copy()
    y.reshape(-1).view(np.uint32)[index] ^= np.uint32(1 << bit)
    return y


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda x: np.delete(x, 4, 0).sum(0), {"kind": "missing-rank", "rank": 4}),
        (lambda x: x.sum(0) + x[2], {"kind": "doubled-rank", "rank": 2}),
        (lambda x: x.mean(0), {"kind": "scaled", "factor": pytest.approx(1 / 6)}),
        (lambda x: x.sum(0) * (np.arange(30) < 25) + np.float32(0), {"kind": "unwritten"}),
        (lambda x: np.roll(x.sum(0), 7), {"kind": "shifted", "shift": -7}),
        (lambda x: flip(x.sum(0), 99, 20), {"kind": "bit-flip", "bit": 20}),
        (
            lambda x: [flip(x.sum(0), 3, 0) if r == 5 else x.sum(0) for r in range(6)],
            {"kind": "ranks-differ"},
        ),
        (
            lambda x: x.astype(BF16).sum(0).astype(np.float32),
            {"kind": "unknown", "wire": "bfloat16"},
        ),
    ],
)
def test_causes(fault, cause, check, x):
    found = check("wrong", list(x), fault(x))["cause"]
    assert {key: found[key] for key in cause} == cause


def test_causes_in_other_problems(check, x, rng):
    rows = x.reshape(6, -1)
    lengths = "--lengths 600,10,300,0,599,77"
    leak = check("wrong", rows, rows.sum(0), lengths, "reduce-scatter-masked-sum")
    assert leak["cause"]["kind"] == "padding-leak"
    rows[3, 8] = np.nan
    dropped = check("wrong", rows, np.nanmax(rows, 0), "--op max")
    assert (dropped["cause"]["kind"], dropped["first"]["index"]) == ("nan-dropped", 8)
    words = rng.integers(-99, 99, (4, 50))
    assert check("wrong", words, words[1:].sum(0))["cause"] == {"kind": "missing-rank", "rank": 0}


def test_wire_and_scale(check, x):
    sent = x.astype(BF16).sum(0)
    assert "--wire bfloat16" in check("wrong", x, sent.astype(np.float32))["message"]
    check("replayed", x, sent.astype(np.float32), "--wire bfloat16")
    check("replayed", x, sent, "--wire bfloat16")
    check("rounding", x, x.sum(0) * np.float32(-0.3), "--scale -0.3")
    check("wrong", x, x.sum(0), "--scale 1.001")


def test_where_the_bound_is_too_wide(check, rng):
    x = rng.standard_normal((300, 4096)).astype(BF16)
    check("rounding", x, shuffled_sum(x))
    report = check("undecided", x, shuffled_sum(np.delete(x, 123, 0)))
    assert report["cause"] == {"kind": "missing-rank", "rank": 123}
    assert check("undecided", x[:, :3], shuffled_sum(x[:, :3]))["cause"] is None
    check("undecided", x, np.zeros(4096, BF16))


def test_gross_faults_under_a_wide_bound_are_not_cleared_or_blamed_on_a_rank(check, rng):
    x = rng.standard_normal((256, 20_000), np.float32).astype(BF16)
    total = shuffled_sum(x)
    holed = total.copy()
    holed[9000:9080] = 0
    assert "From index 900" in check("undecided", x, holed)["message"]
    assert check("undecided", x, total * BF16(0))["cause"] is None
    cause = check("undecided", x, total * BF16(0.75))["cause"]
    assert (cause["kind"], cause["factor"]) == ("scaled", pytest.approx(0.75, abs=0.01))
    assert check("wrong", x[:64], shuffled_sum(x[:64]) / BF16(64))["cause"]["kind"] == "scaled"
    x[:, :700] = x[:, 2400:] = 0
    assert check("undecided", x, shuffled_sum(np.delete(x, 3, 0)))["cause"]["rank"] == 3


def test_a_fault_is_not_taken_for_a_narrow_wire(check, rng):
    x = rng.standard_normal((128, 4096), np.float32)
    for result in [x[2:].sum(0), x.sum(0) + np.float32(2) * (np.arange(4096) // 10 == 100)]:
        assert "wire" not in check("wrong", x, result)["cause"]


def test_other_ways_to_be_right(check, x):
    narrow = x.astype(BF16)
    check("replayed", x, x.sum(0), "--accumulate float32")
    check("rounding", x, x.sum(0), "--accumulate float64")
    check("identical", narrow[:2], narrow[:2].astype(np.float32).sum(0), "--wire float32")
    halves = (x + 100).astype(np.float16)
    check("rounding", halves, np.logaddexp.reduce(halves, 0), "--op logsumexp")


def test_data_in_the_wrong_place(check, x):
    assert check("wrong", x, x[::-1], problem="all-gather")["cause"]["kind"] == "shifted"
    blocks = x.sum(0).reshape(6, -1)[[0, 3, 2, 1, 4, 5]]
    assert check("wrong", x, list(blocks), problem="reduce-scatter")["cause"]["kind"] == "shifted"


def test_ranks_that_cannot_be_told_apart(check):
    ones = np.ones((4, 50), np.float32)
    assert "Other ranks would fit" in check("wrong", ones, ones[1:].sum(0))["message"]


def test_results_as_ranks_hold_them(check, x):
    total = x.sum(0)
    check("replayed", x, np.stack([total] * 6))
    check("replayed", x, total.ravel())
    blocks = np.array_split(x.reshape(6, -1)[:, :73].sum(0), 6)
    rows = x.reshape(6, -1)[:, :73]
    check("replayed", rows, blocks, problem="reduce-scatter")
    blocks[4] = blocks[4] * 2
    assert check("wrong", rows, blocks, problem="reduce-scatter")["first"]["rank"] == 4
    check("rounding", x, list(x.cumsum(0)), problem="scan")
    check("identical", x, x.reshape(6, 6, -1).swapaxes(0, 1), problem="all-to-all")
    groups = [x[r % 2 :: 2].sum(0) for r in range(6)]
    check("identical", x, groups, "--mesh 3x2 --axis 0")
    groups[1::2] = [x[1] + x[5]] * 3
    assert check("wrong", x, groups, "--mesh 3x2 --axis 0")["cause"]["rank"] == 3


def test_a_fault_far_into_a_large_tensor(check, rng):
    x = rng.standard_normal((3, 500_000)).astype(np.float32)
    y = x[::-1].sum(0)
    y[444_444] += 1e-3
    report = check("wrong", x, y)
    assert (report["wrong"], report["first"]["index"]) == (1, 444_444)


def test_results_that_do_not_fit(save, x):
    def refusal(*results, options=""):
        paths = [save(result, f"got{rank}.npy") for rank, result in enumerate(results)]
        return vrank("check all-reduce", save(x), options, "--result", *paths, status=2).stderr

    assert "(30, 20)" in refusal(x[0].T)
    assert "--wire float16" in refusal(x[0].astype(np.float16))
    assert "--wire float64" in refusal(x.astype(np.float64).sum(0))
    assert "there are 5 results for 6 ranks" in refusal(*[x.sum(0)] * 5)
    assert "this is a reduce-scatter" in refusal(*np.split(x.sum(0).ravel(), 6))
    assert "the scale cannot be 0" in refusal(x[0], options="--scale 0")
    assert "--result" in vrank("check all-reduce", save(x), status=2).stderr


def test_a_result_that_was_widened_for_saving(check, x):
    narrow = x.astype(BF16)
    check("replayed", narrow, narrow.sum(0).astype(np.float32))


def test_a_mean_and_a_sum_are_told_apart(check, x):
    assert "with the op mean" in check("wrong", x, x.mean(0))["message"]
    assert "with the op sum" in check("wrong", x, x.sum(0), "--op avg")["message"]
    assert "as the scale" in check("wrong", x, x.sum(0) / np.float32(5))["message"]


def test_copies_of_processes_with_several_ranks_each(check, x):
    copies = [x.sum(0), x.sum(0), flip(x.sum(0), 3, 0)]
    report = check("wrong", x, copies, "--processes 3")
    assert (report["first"]["rank"], report["wrong"], report["compared"]) == (4, 1, 601)


def test_files_that_are_not_the_ranks_of_the_job(save, x):
    ranks = [save(row, f"rank{rank}.npy") for rank, row in enumerate(x)]
    total = save(x.sum(0), "rank_sum.npy")
    caught = vrank("check all-reduce", *ranks, total, "--result", total, status=2)
    assert "both the result and one rank's input" in caught.stderr
    lost = vrank("check all-reduce", *ranks[:-1], "--result", total, status=1)
    assert "these files are taken as 5 ranks" in lost.stderr


def test_a_pattern_with_the_name_of_a_tensor(save, x, tmp_path):
    for rank, row in enumerate(x):
        save({"before": row, "after": x.sum(0)}, f"rank{rank}.safetensors")
    before, after = (tmp_path / f"rank*.safetensors:{name}" for name in ("before", "after"))
    report = vrank_json("check all-reduce", before, "--result", after)
    assert (report["verdict"], report["ranks"]) == ("replayed", 6)


def test_the_short_campaign():
    result = execute(BUILD / "vrank_verdict_campaign", "3000")
    assert result.returncode == 0, result.stdout
