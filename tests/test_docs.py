"""Runs the commands that the README and the manual show, a page at a time and in its order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from cli.made_up_logs import Run, osu

from program import BUILD, LOCAL_MPI, vrank

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_of(page):
    """Those that call vrank, unless their comment says that they need a cluster."""
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for line in block.splitlines():
            if re.match(r"(scripts/|mpirun -n \d+ )?vrank ", line) and "on a cluster" not in line:
                yield line.removeprefix("scripts/")


@pytest.fixture
def folder(tmp_path, rng):
    """With the files that the pages speak of."""
    x = rng.standard_normal((8, 4096), np.float32)
    mean = (x / 8).astype(ml_dtypes.bfloat16).sum(0)
    safetensors.numpy.save_file({"grads": x}, tmp_path / "grads.safetensors")
    for rank, row in enumerate(x):
        np.save(tmp_path / f"rank{rank}.npy", row)
        safetensors.numpy.save_file({"mean": mean}, tmp_path / f"got{rank}.safetensors")
    np.save(tmp_path / "sum.npy", x.sum(0))
    np.save(tmp_path / "bad.npy", np.delete(x, 5, 0).sum(0))
    (tmp_path / "nccl").mkdir()
    for name, nodes in {
        "old": 2,
        "new": 2,
        "nccl/a": 2,
        "1node": 1,
        "2nodes": 2,
        "4nodes": 4,
    }.items():
        hosts = tuple(f"node{i // 8}" for i in range(8 * nodes))
        (tmp_path / f"{name}.log").write_text(Run(hosts=hosts).log())
    (tmp_path / "osu.log").write_text(osu("MPI Allreduce Latency"))
    (tmp_path / "train.py").write_text("import os\nassert os.environ['WORLD_SIZE'] == '4'\n")
    vrank("bench all-reduce --backend cpu --output", tmp_path / "run.json")
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands_of(p))], ids=lambda p: p.name)
def test_commands(page, folder):
    path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in commands_of(page):
        environment = os.environ | {"PATH": path} | (LOCAL_MPI if "mpirun" in command else {})
        result = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        allowed = {0, 1} if "exits with 1 if" in command else {int("exits with 1" in command)}
        assert result.returncode in allowed, f"{command}\n{result.stdout}{result.stderr}"
        if "bad.npy" in command:
            assert result.stdout in page.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_cluster_suite(tmp_path):
    short = {"VRANK_BUILD": str(BUILD), "VRANK_BURN_IN": "1s", "VRANK_LARGEST": "1K"}
    result = subprocess.run(
        [ROOT / "scripts" / "test-cluster", "mpirun", "-n", "2"],
        cwd=tmp_path,
        env=os.environ | LOCAL_MPI | short,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "<svg" in (tmp_path / "cluster-reports" / "bench.html").read_text()
