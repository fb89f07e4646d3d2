import functools
import itertools
import os

import numpy as np
import pytest
import safetensors.numpy
from jobs import heed_keys

from program import VRANK, execute, vrank


@functools.cache
def why_no_gpu():
    return execute(VRANK, "run all-reduce --backend cuda").stderr.strip()


def pytest_configure():
    heed_keys()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        (pytest.fail if os.environ.get("VRANK_REQUIRE_GPU") == "1" else pytest.skip)(why_no_gpu())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def save(tmp_path):
    """Saves an array as .npy, or a dict of them as .safetensors."""
    numbers = itertools.count()

    def save(value, name=None):
        if isinstance(value, dict):
            path = tmp_path / (name or f"tensors{next(numbers)}.safetensors")
            safetensors.numpy.save_file(value, path)
        else:
            path = tmp_path / (name or f"array{next(numbers)}.npy")
            np.save(path, value)
        return path

    return save


@pytest.fixture
def result_of(tmp_path):
    """The outputs of `vrank run`, as the safetensors library reads them."""

    def result_of(*arguments, **options):
        path = tmp_path / "out.safetensors"
        vrank("run", *arguments, "-o", path, **options)
        outputs = safetensors.numpy.load_file(path)
        return outputs.get("result", outputs)

    return result_of
