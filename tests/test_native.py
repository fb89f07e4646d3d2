"""The C++ tests, so that one command runs and counts everything."""

import json
import math
import shutil

import pytest

from program import BUILD, execute

ON_GPU = "*/cuda"
SANITIZER = shutil.which("compute-sanitizer")


def native_tests():
    suite = ""
    for line in execute(BUILD / "vrank_tests", "--gtest_list_tests").stdout.splitlines():
        name = line.partition("#")[0].strip()
        if line.startswith(" "):
            yield pytest.param(
                suite + name, marks=[pytest.mark.gpu] if name.endswith("/cuda") else []
            )
        else:
            suite = name


def passed(result):
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 tests from" not in result.stdout
    if "[  SKIPPED ]" in result.stdout:
        pytest.skip(result.stdout.partition("Skipped\n")[2].partition("\n")[0])


@pytest.mark.parametrize("name", list(native_tests()))
def test_unit(name):
    passed(execute(BUILD / "vrank_tests", f"--gtest_filter={name}"))


def run_teams(pattern, processes):
    passed(
        execute(
            BUILD / "vrank_team_tests",
            f"--gtest_color=no --gtest_filter={pattern}",
            mpirun=processes,
        )
    )


@pytest.mark.parametrize("processes", [1, 2, 3, 4, 7])
def test_teams_on_mpi(processes):
    run_teams("-*/nccl", processes)


@pytest.mark.gpu
@pytest.mark.parametrize("processes", [2, 3, 4, 8])
def test_teams_on_nccl(processes):
    run_teams("*/nccl", processes)


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_kernels_under_compute_sanitizer(tool):
    assert SANITIZER, "compute-sanitizer comes with the CUDA toolkit"
    tests = (
        ON_GPU
        if tool == "memcheck"
        else "*EveryOp*/cuda:*Mesh*/cuda:*RandomTrials*/cuda:*WeighsAll*/cuda:*NanSample/cuda"
    )
    passed(
        execute(
            SANITIZER,
            f"--tool {tool} --error-exitcode 9",
            BUILD / "vrank_tests",
            f"--gtest_filter={tests}",
        )
    )


def test_an_op_from_outside_the_library():
    result = execute(BUILD / "gelu_sum", mpirun=3)
    assert result.returncode == 0, result.stderr
    inputs = [math.cos(rank * 10000) for rank in range(3)]
    exact = sum(x / 2 * (1 + math.erf(x / math.sqrt(2))) for x in inputs)
    values = {name: json.loads(value) for name, value in map(str.split, result.stdout.splitlines())}
    assert values == pytest.approx(
        dict.fromkeys(["virtual", "ordered", "library"], exact), rel=1e-6
    )
