"""Calls vrank's kernels on PyTorch tensors, through the library built from bridge.cpp."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import torch

BUILD = Path(os.environ.get("VRANK_BUILD", Path(__file__).parents[2] / "build"))
KINDS = {"all-reduce": 0, "scan": 3, "all-gather": 4, "all-to-all": 8}  # as in pattern.hpp

_library = ctypes.CDLL(str(BUILD / "libvrank_bridge.so"))
_COMMON: list[Any] = [c_bool, c_void_p, c_char_p, c_int64, c_int64, c_void_p, c_void_p]
_library.bridge_collective.argtypes = [*_COMMON, c_int, c_char_p, c_void_p, c_void_p]
_library.bridge_sampling.argtypes = [*_COMMON, c_void_p, c_int64, c_void_p]
_library.bridge_collective.restype = _library.bridge_sampling.restype = c_void_p
_library.bridge_scratch_bytes.restype = c_int64


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Call:
    """One prepared call, on the stream that is current now. Keeps its tensors alive."""

    def __init__(self, function: str, x: torch.Tensor, *rest: object) -> None:
        self._tensors = (x, *rest)
        stream = torch.cuda.current_stream().cuda_stream if x.is_cuda else None
        arguments = [a.data_ptr() if isinstance(a, torch.Tensor) else a for a in self._tensors]
        make = getattr(_library, function)
        self._call = c_void_p(
            make(x.is_cuda, stream, dtype_name(x.dtype).encode(), *x.shape, *arguments)
        )

    def __call__(self) -> None:
        _library.bridge_run(self._call)

    def __del__(self) -> None:
        _library.bridge_free(self._call)

    def scratch_bytes(self) -> int:
        return int(_library.bridge_scratch_bytes(self._call))


def collective(
    kind: str,
    op: str,
    x: torch.Tensor,
    out: torch.Tensor,
    mask: torch.Tensor | None = None,
    lengths: torch.Tensor | None = None,
) -> Call:
    return Call("bridge_collective", x, out, KINDS[kind], op.encode(), mask, lengths)


def sampling(
    x: torch.Tensor, model: list[torch.Tensor], mean: torch.Tensor, ess: torch.Tensor
) -> Call:
    return Call(
        "bridge_sampling", x, mean, ess, len(model[0]), torch.cat([a.flatten() for a in model])
    )
