"""The package as it was built, and the kinds of array that it takes."""

import importlib
import os
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from program import BUILD, execute

PACKAGE = {"PYTHONPATH": str(BUILD / "python")}
sys.path.insert(0, PACKAGE["PYTHONPATH"])
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
vrank = importlib.import_module("vrank")

bfloat16 = np.dtype(ml_dtypes.bfloat16)


class Kind:
    """Turns NumPy arrays into one library's on one device, and back."""

    def __init__(self, library, device):
        self.library, self.device = library, device

    def __repr__(self):
        return f"{self.library}-{self.device}"

    @property
    def module(self):
        return pytest.importorskip(self.library)

    def __call__(self, array):
        array, module = np.array(array, order="C"), self.module
        if self.library == "torch":
            if array.dtype == bfloat16:
                return self(array.view(np.int16)).view(module.bfloat16)
            return module.from_numpy(array).to(self.device)
        if self.library == "jax":
            module.config.update("jax_enable_x64", True)
            return module.device_put(array, module.devices(self.device)[0])
        return module.asarray(array)

    def back(self, array):
        """Also asserts that the array is of this kind."""
        like = self(np.zeros(1))
        assert type(array) is type(like)
        assert getattr(array, "device", None) == getattr(like, "device", None)
        if self.library == "torch":
            if array.dtype == self.module.bfloat16:
                return self.back(array.view(self.module.int16)).view(bfloat16)
            return array.cpu().numpy()
        return array.get() if self.library == "cupy" else np.asarray(array)


def kinds(*libraries):
    """Runs a test for each device of each of the libraries, or of all."""
    every = [("numpy", "cpu"), ("torch", "cpu"), ("jax", "cpu")]
    every += [("torch", "cuda"), ("cupy", "cuda"), ("jax", "cuda")]
    return pytest.mark.parametrize(
        "kind",
        [
            pytest.param(Kind(library, device), marks=[pytest.mark.gpu] if device == "cuda" else [])
            for library, device in every
            if library in libraries or not libraries
        ],
        ids=repr,
    )


writable_kinds = kinds("numpy", "torch", "cupy")


def assert_same(got, expected):
    expected = np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes(), (got, expected)


def whole_numbers(rng, shape, dtype=np.float32):
    """Their sums are exact in any order."""
    return rng.integers(0, 10, shape).astype(dtype)


def sampling_input(rng, samples=500, dimensions=5, components=3):
    arrays = [
        3 * rng.standard_normal((samples, dimensions)),
        rng.uniform(0.1, 1, components),
        rng.standard_normal((components, dimensions)),
        rng.uniform(1, 2, (components, dimensions)),
        rng.standard_normal(dimensions) / 4,
        rng.uniform(2.5, 3.5, dimensions),
    ]
    return [array.astype(np.float32) for array in arrays]


def in_new_process(tmp_path, source):
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    result = execute(Path(sys.executable), script, env=PACKAGE, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
