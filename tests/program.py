"""Runs the built programs as a user would."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from jobs import LOCAL_MPI, each_its_own

BUILD = Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[1] / "build")).resolve()
VRANK = BUILD / "vrank"

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
NCCL = pytest.param("nccl", marks=pytest.mark.gpu)


def words(arguments):
    """Strings are split at spaces; paths stay whole."""
    return [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]


def execute(*arguments, mpirun=None, env=None, timeout=600):
    command = words(arguments)
    if mpirun:
        command = [os.environ.get("VRANK_MPIRUN", "mpirun"), "-n", str(mpirun), *command]
    environment = os.environ | (LOCAL_MPI if mpirun else {}) | (env or {})
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=timeout, check=False
    )


def vrank_on_each_rank(*ranks):
    """Each rank has a list of arguments of its own."""
    job = each_its_own(*(words([VRANK, *arguments]) for arguments in ranks))
    return subprocess.run(
        job, capture_output=True, text=True, env=os.environ | LOCAL_MPI, timeout=600, check=False
    )


def vrank(*arguments, status=0, **options):
    result = execute(VRANK, *arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def vrank_json(*arguments, **options):
    return json.loads(vrank(*arguments, "--json", **options).stdout)


def digest(*arguments, **options):
    return vrank_json("run", *arguments, **options)["outputs"]["result"]["digest"]


def with_fault(call, bit=None, rank=None):
    """Variables under which MPI misbehaves; see real/faults.cpp."""
    fault = {"CALL": call, "BIT": bit, "RANK": rank}
    settings = {
        f"VRANK_FAULT_{name}": str(value) for name, value in fault.items() if value is not None
    }
    return settings | {"LD_PRELOAD": str(BUILD / "libvrank_faults.so")}
