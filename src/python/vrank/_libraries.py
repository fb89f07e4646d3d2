"""What differs between the array libraries. One is imported only when its arrays turn up."""

import functools
import importlib
import numbers
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vrank._native import InputError

Allocator = Callable[[tuple[int, ...]], Any]
HOST = -1
PINNED_BYTES = 16 << 20


@dataclass(frozen=True)
class Exported:
    """A finished result in vrank's own memory, as `from_dlpack` takes it."""

    capsule: object
    device: tuple[int, int]

    def __dlpack__(self, **_: object) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device


class Library:
    """The defaults are those of NumPy, which the others follow in part."""

    has_buffers = False  # its arrays are read by the buffer protocol; else by DLPack
    exchange: object = None  # DLPack's table of C functions; without one, `export` is called
    immutable = False  # results are made by `adopt`; else by `allocator`
    is_neg: object = None
    requires_grad: object = None
    increment_version: object = None
    storage_offset: object = None

    def __init__(self, module: str) -> None:
        self.module: Any = importlib.import_module(module)

    def admit(self, kind: type) -> None:
        """Refuses a subclass whose memory does not hold its values."""

    def dtype(self, name: str) -> Any:
        numpy = importlib.import_module("numpy")
        return numpy.dtype(
            importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name
        )

    def allocator(self, device: int, name: str) -> Allocator:
        """It is called with that device current."""
        empty, dtype = self.module.empty, self.dtype(name)
        return lambda shape: empty(shape, dtype)

    def dense(self, x: Any, dtype: str) -> Any:
        """A copy in C order."""
        return self.module.array(x, self.dtype(dtype), order="C")

    def numbers(self, values: Sequence[Any], dtype: str, like: Any) -> Any:
        """An array on the device of `like`."""
        return self.module.asarray(values, self.dtype(dtype))

    def concatenate(self, parts: Sequence[Any]) -> Any:
        return self.module.concatenate(parts)

    def stack(self, rows: Sequence[Any], name: str) -> Any:
        """Refuses rows that are not all alike."""
        kind, first = type(rows[0]), traits(rows[0])
        for rank, row in enumerate(rows):
            if type(row) is not kind and library_of(type(row)) is not self:
                raise TypeError(f"{name}[{rank}] is of another kind than {name}[0]")
            if traits(row) != first:
                raise InputError(
                    f"{name}[{rank}] is {describe(row)}, but {name}[0] is {describe(rows[0])}"
                )
        parts = rows if rows[0].ndim else [row[None] for row in rows]
        return self.concatenate(parts).reshape(len(rows), *rows[0].shape)

    def pad(self, row: Any, zeros: int) -> Any:
        return self.module.pad(row, (0, zeros))

    def detach(self, x: Any) -> Any:
        return x

    def download(self, x: Any) -> Any:
        return importlib.import_module("numpy").asanyarray(x)


class NumPy(Library):
    has_buffers = True

    def admit(self, kind: type) -> None:
        if issubclass(kind, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            raise TypeError("the mask of a masked array would be ignored; pass x.filled(0)")

    def concatenate(self, parts: Sequence[Any]) -> Any:
        return self.module.asarray(super().concatenate(parts))  # a matrix would keep two axes


class CuPy(Library):
    def export(self, x: Any) -> object:
        return x.__dlpack__(stream=-1)

    def stream(self, device: int) -> int:
        return int(self.module.cuda.get_current_stream(device).ptr)

    def download(self, x: Any) -> Any:
        return x.get()


class Jax(Library):
    """JAX shows nobody its streams. So we wait for the input, and for our own work."""

    immutable = True

    def admit(self, kind: type) -> None:
        if issubclass(kind, sys.modules["jax"].core.Tracer):
            raise TypeError("a traced array has no values yet; call vrank outside jit and grad")

    def export(self, x: Any) -> object:
        if len(x.devices()) > 1:
            raise InputError("the array lies on several devices; jax.device_put it on one")
        return x.block_until_ready().__dlpack__()

    def stream(self, device: int) -> int:
        return 0

    def adopt(self, memory: object) -> Any:
        return self.module.from_dlpack(memory)

    def dense(self, x: Any, dtype: str) -> Any:
        return x.reshape(-1).astype(self.dtype(dtype)).reshape(x.shape)

    def numbers(self, values: Sequence[Any], dtype: str, like: Any) -> Any:
        return self.module.asarray(values, self.dtype(dtype), device=like.device)


class PyTorch(Library):
    def __init__(self, module: str) -> None:
        super().__init__(module)
        self.exchange = getattr(self.module.Tensor, "__dlpack_c_exchange_api__", None)
        self.records_gradients = self.module.is_grad_enabled
        self.storage_offset = self.module.Tensor.storage_offset
        self.is_neg = self.module.Tensor.is_neg
        self.requires_grad = self.module.Tensor.requires_grad
        if self.exchange:
            self.increment_version = self.module._C._increment_version
        else:  # older ones take no tuple
            self.increment_version = lambda one: self.module.autograd.graph.increment_version(*one)

    def admit(self, kind: Any) -> None:
        if kind.__torch_dispatch__ is not self.module.Tensor.__torch_dispatch__:
            raise TypeError(f"a {kind.__name__} stands for other tensors; pass a plain one")

    def export(self, x: Any) -> object:
        return self.module.to_dlpack(x.detach())

    def stream(self, device: int) -> int:
        return int(self.module.cuda.current_stream(device).cuda_stream)

    def dtype(self, name: str) -> Any:
        return getattr(self.module, name)

    def allocator(self, device: int, name: str) -> Allocator:
        where = "cpu" if device == HOST else f"cuda:{device}"
        template = self.module.empty(0, dtype=self.dtype(name), device=where)
        self.admit(type(template))  # a mode may have made a fake one, which must not be kept
        allocate: Allocator = template.new_empty
        return allocate

    def dense(self, x: Any, dtype: str) -> Any:
        return x.new_empty(x.shape, dtype=self.dtype(dtype)).copy_(x)

    def numbers(self, values: Sequence[Any], dtype: str, like: Any) -> Any:
        return like.new_tensor(values, dtype=self.dtype(dtype))

    def concatenate(self, parts: Sequence[Any]) -> Any:
        with self.module.autocast(parts[0].device.type, enabled=False):
            return self.module.cat(parts)

    def stack(self, rows: Sequence[Any], name: str) -> Any:
        # PyTorch compares shapes and devices far faster than Python, but converts dtypes.
        if len({*map(type, rows)}) == 1 and len({row.dtype for row in rows}) == 1:
            with suppress(RuntimeError), self.module.autocast(rows[0].device.type, enabled=False):
                return self.module.stack(rows)
        return super().stack(rows, name)

    def pad(self, row: Any, zeros: int) -> Any:
        return self.concatenate([row, row.new_zeros(zeros)])

    def detach(self, x: Any) -> Any:
        return x.detach()

    def download(self, x: Any) -> Any:
        if not x.is_cuda or x.layout != self.module.strided or x.is_quantized or x.is_nested:
            return x.detach().cpu()
        # Through pinned memory the GPU sends at full speed, and all cores touch the new pages.
        flat, piece = x.detach().reshape(-1), PINNED_BYTES // x.element_size()
        host = flat.new_empty(len(flat), device="cpu")
        pinned = flat.new_empty(min(piece, len(flat)), device="cpu", pin_memory=True)
        for to, part in zip(host.split(piece), flat.split(piece), strict=True):
            to.copy_(pinned[: len(part)].copy_(part))
        return host.view(x.shape)


# By the module and the name of the arrays' class: the adapter, and the module that it works with.
LIBRARIES: dict[tuple[str, str], tuple[Callable[[str], Library], str]] = {
    ("numpy", "ndarray"): (NumPy, "numpy"),
    ("torch", "Tensor"): (PyTorch, "torch"),
    ("cupy", "ndarray"): (CuPy, "cupy"),
    ("jax", "Array"): (Jax, "jax.numpy"),
    ("jax.core", "Tracer"): (Jax, "jax.numpy"),
}


@functools.cache
def load(adapter: Callable[[str], Library], module: str) -> Library:
    return adapter(module)


def library_of(kind: type) -> Library | None:
    for (module, name), adapter in LIBRARIES.items():
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            library = load(*adapter)
            library.admit(kind)
            return library
    return None


def dtype_name(dtype: object) -> str:
    """Of a library's dtype, of its scalar type, or of a name."""
    if not getattr(dtype, "isnative", True):
        raise InputError(f"{dtype} is not in this machine's byte order; convert it with astype")
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")


def traits(x: Any) -> tuple[object, ...]:
    return x.dtype, x.shape, getattr(x, "device", "cpu")


def describe(x: Any) -> str:
    return f"{dtype_name(x.dtype)} {tuple(x.shape)} on {getattr(x, 'device', 'cpu')}"


def holds_arrays(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return library_of(type(value)) is not None


def pack(value: Any, name: str) -> Any:
    """An array from a list with one array a rank. Plain numbers give a NumPy array."""
    listed = isinstance(value, list | tuple)
    if listed and value and isinstance(value[0], list | tuple) and holds_arrays(value):
        value = [pack(row, f"{name}[{rank}]") for rank, row in enumerate(value)]
    if listed and value and (library := library_of(type(value[0]))):
        return library.stack(value, name)
    if listed or isinstance(value, numbers.Number) or hasattr(value, "__array_interface__"):
        return load(NumPy, "numpy").module.asarray(value)
    raise TypeError(
        f"{name} must be a NumPy, PyTorch, JAX or CuPy array, not {type(value).__name__}"
    )


def pad(rows: Any) -> list[Any]:
    """Fills 1-D arrays up with the +0 that a masked slot counts as."""
    libraries = [library_of(type(row)) for row in rows] if isinstance(rows, list | tuple) else []
    if not libraries or None in libraries or any(row.ndim != 1 for row in rows):
        raise InputError("give mask or lengths, or as x a list of 1-D arrays")
    longest = max(map(len, rows))
    return [
        library.pad(row, longest - len(row))
        for library, row in zip(libraries, rows, strict=True)
        if library
    ]


def values_of(x: Any, *, on_host: bool) -> Any:
    """An array, or a list of them, for a function that gives no array back."""
    if isinstance(x, list | tuple):
        return [values_of(row, on_host=on_host) for row in x]
    if library := library_of(type(x)):
        return library.download(x) if on_host else library.detach(x)
    return x


def join(blocks: Sequence[Any], sizes: Sequence[int]) -> Any:
    """Each rank's block of a result, flattened and end to end."""
    if not blocks or not (library := library_of(type(blocks[0]))):
        return blocks
    flat = [block.reshape(-1) for block in blocks]
    if (given := [len(block) for block in flat]) != list(sizes):
        raise InputError(f"the ranks' blocks have {given} elements, but should have {list(sizes)}")
    if len({dtype_name(block.dtype) for block in flat}) > 1:
        raise InputError("the ranks' blocks differ in dtype")
    return library.concatenate(flat)


def as_bools(mask: Any) -> Any:
    valid = mask == 1
    if not (valid | (mask == 0)).all():
        raise InputError("mask must hold only 0 and 1")
    return valid
