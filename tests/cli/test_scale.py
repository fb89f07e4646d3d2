"""Inputs too large to hold, and counts past 2^31."""

import sys

import pytest

from program import CUDA, VRANK, digest, execute

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def peak_mib(tmp_path, arguments):
    """Of the largest process."""
    script = tmp_path / "measure.py"
    script.write_text(MEASURE)
    result = execute(sys.executable, script, VRANK, arguments, env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 0, result.stderr
    return int(result.stdout)


@pytest.mark.parametrize(
    "arguments",
    [
        "run all-reduce --ranks 512 --shape 512Ki",
        "run all-reduce --ranks 64Mi --shape 4",
        "verify all-reduce --ranks 512 --shape 512Ki --backend mpi --processes 2",
    ],
)
def test_a_gibibyte_of_input_is_never_held(arguments, tmp_path):
    assert peak_mib(tmp_path, arguments) < 128


@pytest.mark.parametrize("backend", ["mpi --route library", CUDA])
def test_more_than_two_to_the_31_elements_a_rank(backend):
    problem = f"all-reduce --op xor --dtype uint8 --ranks 2 --shape {2**31 + 8}"
    assert digest(problem, "--backend", backend) == digest(problem, "--backend cpu")
