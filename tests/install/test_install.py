"""vrank as others get it: by `cmake --install`, and by pip from a git URL."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from program import BUILD, execute

ROOT = Path(__file__).parents[2]


def succeed(*arguments, **options):
    result = execute(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def setting(name):
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def assert_verifies_on_mpi(program, **options):
    report = json.loads(succeed(program, "verify all-reduce-mean --backend mpi --json", **options))
    assert report["ok"]
    assert report["cases"]


def test_cmake_package(tmp_path):
    succeed("cmake --install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert_verifies_on_mpi(prefix / "bin/vrank")
    for config in prefix.glob("lib*/cmake/vrank/*"):
        assert str(ROOT) not in config.read_text()

    source = shutil.copytree(ROOT / "examples/own_communicator", tmp_path / "source")
    succeed("cmake -G Ninja -S", source, "-B", source, Path(f"-DCMAKE_PREFIX_PATH={prefix}"))
    succeed("cmake --build", source)
    lines = succeed(source / "own_communicator", mpirun=4).splitlines()
    assert sorted(lines) == [f"rank {rank} has {1 + rank % 2}" for rank in range(4)]


def commit_working_tree(folder):
    listed = succeed("git -C", ROOT, "ls-files -z --cached --others --exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in ("init", "add -A", "-c user.name=test -c user.email=test commit -m tree"):
        succeed("git -C", folder, command)
    return folder


def test_wheel_from_a_git_url(tmp_path, monkeypatch):
    if "ccache" not in setting("CMAKE_CXX_COMPILER_LAUNCHER"):
        pytest.skip("this build does not use ccache, so a wheel would compile all of it again")
    repository = commit_working_tree(tmp_path / "repository")
    # The same commands as in this build, with the same relative paths, are found in the cache.
    alike = ["CXX_COMPILER", "CUDA_COMPILER", "CUDA_ARCHITECTURES", "COMPILE_WARNING_AS_ERROR"]
    alike += ["CXX_COMPILER_LAUNCHER", "CUDA_COMPILER_LAUNCHER"]
    names = ["VRANK_CUDA", *(f"CMAKE_{name}" for name in alike)]
    succeed(
        Path(sys.executable),
        "-m pip wheel --no-build-isolation --no-index --config-settings=build-dir=build",
        *(
            f"--config-settings=cmake.define.{name}={setting(name)}"
            for name in names
            if setting(name)
        ),
        "--wheel-dir",
        tmp_path,
        f"git+{repository.as_uri()}",
        env={"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)},
        timeout=1500,
    )
    shutil.rmtree(repository)

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    clean = tmp_path / "clean"
    python = clean / "bin/python"
    succeed(Path(sys.executable), "-m venv", clean)
    succeed(python, "-m pip install --no-index", *tmp_path.glob("vrank-*.whl"))
    assert_verifies_on_mpi(clean / "bin/vrank")
    assert execute(clean / "bin/vrank", "run nothing").returncode == 2

    (package,) = clean.glob("lib/*/site-packages/vrank")
    assert (package / "py.typed").exists()
    assert "def all_reduce(" in (package / "_native.pyi").read_text()
    for binary in (package / "vrank", *package.glob("_native*.so")):
        libraries = succeed("ldd", binary)
        assert not re.search(r"lib(mpi|cuda|nccl|torch)|libfmt\S* => /(usr|lib)", libraries)

    script = tmp_path / "script.py"
    script.write_text(
        "import sys, vrank\n"
        "sys.path.append(sys.argv[1])\n"
        "print(vrank.__version__, vrank.all_reduce_mean([[1.0], [4.0]]))\n"
    )
    with_numpy = Path(np.__file__).parents[1]
    version, mean = succeed(python, script, with_numpy).split()
    assert version in succeed(python, "-m vrank --version")
    assert mean == "[2.5]"
