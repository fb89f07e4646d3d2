import re
import sys
from pathlib import Path

import pytest

from kinds import PACKAGE, kinds
from program import execute, vrank

EXAMPLES = Path(__file__).parents[2] / "examples"


@kinds("torch")
def test_the_planted_bug_in_ddp_is_named(kind):
    assert kind.module
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if kind.device == "cpu" else {}
    python = Path(sys.executable)
    output = vrank("launch -n 4 --", python, EXAMPLES / "ddp_check.py", env=PACKAGE | hidden).stdout
    assert re.search(r"as it should be: (identical|replayed|rounding)", output)
    assert re.search(r"with the bug: wrong \(missing-rank\).*[Rr]ank 2\b", output, re.DOTALL)


def test_a_ring_in_bfloat16_loses_most():
    result = execute(Path(sys.executable), EXAMPLES / "bfloat16_drift.py", env=PACKAGE)
    assert result.returncode == 0, result.stderr
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    errors = {(row[0], row[1]): float(row[4]) for row in rows}
    assert errors["ring", "bfloat16"] > 10 * errors["tree", "bfloat16"]
    assert errors["ring", "float32"] == pytest.approx(2**-9, rel=0.5)  # the last rounding alone
