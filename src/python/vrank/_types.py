"""The types that the signatures name."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Protocol, TypeVar


class Shaped(Protocol):
    @property
    def shape(self) -> Any: ...


Array = TypeVar("Array", bound=Shaped)
Numbers = Shaped | Sequence[Any]
Order = str | PathLike[str]
DType = object  # a name, or any library's dtype
