"""Orders, check, drift and assert_reduces_to."""

import numpy as np
import pytest

from kinds import assert_same, bfloat16, kinds, vrank
from program import vrank_json


@pytest.fixture
def x(rng):
    return rng.standard_normal((8, 10, 50)).astype(np.float32)


def in_rank_order(x):
    return np.cumsum(x, 0, x.dtype)[-1]


@kinds()
def test_order_and_precision(kind, x):
    steps = kind(np.array([256, 1, 1, 1, 1], bfloat16))
    assert kind.back(vrank.all_reduce(steps, order="sequential")) == 256
    assert kind.back(vrank.reduce(steps, order="sequential", accumulate="float32")) == 260
    cancelling = kind(np.float32([1e8, 1, -1e8, 1]))
    assert kind.back(vrank.all_reduce(cancelling, accumulate=kind(np.zeros(1)).dtype)) == 2
    assert_same(kind.back(vrank.reduce_scatter(kind(x), order="sequential")), in_rank_order(x))
    by_group = vrank.all_reduce(kind(x), axis=1, order="sequential")
    assert_same(kind.back(by_group), in_rank_order(x.swapaxes(0, 1)))
    before = vrank.all_reduce(kind(x[:7]), "mean", order="sequential", divide="before")
    assert_same(kind.back(before), in_rank_order(x[:7] / np.float32(7)))


@kinds()
def test_verdicts_and_causes(kind, x):
    def check(result, **options):
        return vrank.check(kind(x), kind(result), **options)

    assert check(vrank.all_reduce(x)).verdict == "identical"
    replayed = check(in_rank_order(x))
    assert (replayed.verdict, replayed.order, replayed.cause) == ("replayed", "sequential", None)
    assert check(x.sum(0, np.float64).astype(np.float32))
    assert check(3 * x.mean(0), op="mean", scale=3)

    missing = check(np.delete(x, 5, 0).sum(0))
    assert not missing
    assert (missing.verdict, missing.cause.kind, missing.cause.rank) == ("wrong", "missing-rank", 5)
    assert missing.first.exact == pytest.approx(x.sum(0).flat[missing.first.index], abs=1e-5)
    assert check(x.argmax(0).astype(np.int32), op="argmax").verdict == "identical"


@kinds("torch")
def test_each_element_of_a_large_transposed_tensor_is_checked(kind, rng):
    x = rng.integers(0, 9, (5_000_003, 2), np.int32)
    result = x.sum(1, np.int32)
    assert vrank.check(kind(x).T, kind(result)).verdict == "identical"
    result[-1] += 1
    found = vrank.check(kind(x).T, kind(result))
    assert (found.wrong, found.first.index) == (1, len(x) - 1)
    assert vrank.check(kind(x[:0]).T, kind(result[:0]))
    assert vrank.check(kind(x[0]), kind(result[0]))


@kinds()
def test_lists_with_what_each_rank_has(kind, x):
    rows, total = [kind(row) for row in x], x.sum(0)
    copies = [total.copy() for _ in x]
    assert vrank.check(rows, [kind(copy) for copy in copies])
    copies[3][0, 7] = np.nextafter(total[0, 7], np.float32(100))
    differing = vrank.check(rows, copies)
    assert (differing.verdict, differing.first.rank, differing.first.index) == ("wrong", 3, 7)
    blocks = [kind(block) for block in np.array_split(total.ravel(), 8)]
    assert vrank.check(rows, blocks, collective="reduce_scatter")
    assert not vrank.check(rows, blocks[3::-1] + blocks[4:], collective="reduce_scatter")
    assert vrank.check(rows, rows[2], collective="broadcast", root=2)


@kinds()
def test_masks_and_wires(kind, x):
    mask = x > 0
    assert vrank.check(kind(x), (x * mask).sum(0), mask=kind(mask))
    assert vrank.check(kind(x), x[0], lengths=kind([500] + [0] * 7))
    assert not vrank.check(kind(x), x.sum(0), mask=kind(mask))
    sent = vrank.all_reduce(x.astype(bfloat16), order="ring").astype(np.float32)
    assert vrank.check(kind(x), sent).cause.wire == "bfloat16"
    assert vrank.check(kind(x), sent, wire=bfloat16)


def test_the_keys_are_those_of_the_program(x, save):
    result = x[1:].sum(0)
    expected = vrank_json("check all-reduce", save(x), "--result", save(result), status=1)
    found = vrank.check(x, result)
    assert (found.verdict, found.wrong) == (expected["verdict"], expected["wrong"])
    assert found.max_abs_error == expected["max_abs_error"]
    assert (found.cause.kind, found.cause.rank) == (expected["cause"]["kind"], 0)


def test_large_integers_are_exact():
    first = vrank.check(np.uint64([2**63, 1]), np.uint64(2**63)).first
    assert (first.got, first.exact) == (2**63, 2**63 + 1)


@kinds("torch")
def test_judging_needs_no_gradient(kind, x):
    weights = kind(x).requires_grad_()
    assert vrank.check(weights, weights.sum(0))
    assert vrank.drift(weights, order="ring").rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"result": np.zeros((10, 50))}, "result is float64"),
        ({"result": np.zeros((3, 10, 50), np.float32)}, r"gives float32 \(10, 50\)"),
        ({"collective": "shuffle"}, "unknown collective"),
        ({"order": "zigzag"}, "unknown order"),
        ({"wire": "int8"}, "float dtype"),
        ({"op": "max", "lengths": [1] * 8}, "for a sum"),
        ({"collective": "scan", "lengths": [1] * 8}, "for a sum"),
    ],
)
def test_bad_arguments(x, options, message):
    with pytest.raises(vrank.InputError, match=message):
        vrank.check(x, **{"result": x[0]} | options)


def test_the_assertion_gives_verdict_and_cause(x):
    assert vrank.testing.assert_reduces_to(x, x.mean(0), "mean").wrong == 0
    with pytest.raises(AssertionError, match=r"^wrong \(doubled-rank\).*[Rr]ank 4"):
        vrank.testing.assert_reduces_to(x, x.sum(0) + x[4])


def test_undecided_does_not_pass_by_default(rng):
    x = rng.standard_normal((256, 2000)).astype(bfloat16)
    result = vrank.all_reduce(x[1:])
    with pytest.raises(AssertionError, match=r"^undecided"):
        vrank.testing.assert_reduces_to(x, result)
    assert vrank.testing.assert_reduces_to(x, result, allow_undecided=True).cause.rank == 0


@kinds()
def test_drift(kind):
    found = vrank.drift(kind(np.ones((512, 3), bfloat16)))
    errors = {(row.order, row.accumulate): row.max_rel_error for row in found.rows}
    assert errors["sequential", "bfloat16"] == 0.5
    assert errors["sequential", "float32"] == errors["tree", "bfloat16"] == 0
    assert found.cheapest.rms_rel_error <= found.tolerance
    assert len(str(found).splitlines()) == 1 + len(found.rows)

    halves = kind(np.full((2, 3), 40000, np.float16))
    rows = vrank.drift(halves, "mean", "ring", np.float16, ["after", "before"]).rows
    assert [(row.divide, row.overflowed) for row in rows] == [("after", 3), ("before", 0)]


def test_a_large_scan_is_judged_in_slices_of_columns(rng):
    x = rng.standard_normal((5, 100_003))
    result = vrank.scan(x)
    result[4, 7] = result[2, 99_999] = 0
    found = vrank.check(x, result, collective="scan")
    assert (found.wrong, found.first.rank, found.first.index) == (2, 2, 2 * 100_003 + 99_999)


def test_values_that_the_wire_cannot_hold_do_not_pass_as_rounding():
    x = np.full((4, 2), 1e-320)
    assert vrank.check(x, x[0], wire="float32").verdict == "undecided"


def test_an_undecided_result_keeps_its_cause(rng):
    x = rng.standard_normal((256, 4096)).astype(bfloat16)
    found = vrank.check(x, (1.25 * x.astype(float).sum(0)).astype(bfloat16))
    assert (found.verdict, found.cause.kind) == ("undecided", "scaled")


@pytest.mark.parametrize("period", [2, 16, 63, 64])
def test_one_bad_lane_is_not_taken_for_a_narrow_wire(rng, period):
    x = rng.standard_normal((8, 8192), np.float32)
    narrowed = x.astype(bfloat16).astype(np.float32).sum(0)
    result = vrank.all_reduce(x)
    result[5::period] = narrowed[5::period]
    assert vrank.check(x, narrowed).cause.wire == "bfloat16"
    assert vrank.check(x, result).cause.wire is None


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(("ranks", "shape"), [(1, (2, 3)), (4, (3, 1)), (3, (2, 2))])
def test_a_list_of_matrices_keeps_its_axes(rng, ranks, shape):
    x = rng.standard_normal((ranks, *shape))
    assert vrank.check([np.matrix(row) for row in x], vrank.all_reduce(x)).verdict == "identical"
