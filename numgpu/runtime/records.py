"""A kernel's arguments as named, typed records.

A record is a NamedTuple whose annotations say how each field reaches the kernel:

    class Drift(NamedTuple):
        x: Pointer[real]
        dt: f8

The host fills it with numbers, and with a View or None for each pointer. Compiled code reads the same names.
Its signature is the record filled with type codes: `signature_of(Drift, real="f4")` is `Drift("f4*", "f8")`.
"""

from __future__ import annotations

import functools
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import numpy as np

from numgpu.numbers import dual
from numgpu.numbers.roles import Numbers, widened

T = TypeVar("T")

f8: TypeAlias = Annotated[float, "f8"]
f4: TypeAlias = Annotated[float, "f4"]
i8: TypeAlias = Annotated[int, "i8"]
i4: TypeAlias = Annotated[int, "i4"]
i1: TypeAlias = Annotated[int, "i1"]
u4: TypeAlias = Annotated[int, "u4"]
u1: TypeAlias = Annotated[int, "u1"]
flag: TypeAlias = Annotated[bool, "i4"]

# Any other label leaves a type open, for `signature_of` to fill in. These are the two usual ones.
real: TypeAlias = Annotated[Any, "real"]
"""The particles' type, float64 or float32."""
item: TypeAlias = Annotated[Any, "item"]
"""The type of an array's elements."""
RealVec: TypeAlias = tuple[real, real, real]

# With `real` for the state, these are the roles of Numbers.
parameter: TypeAlias = Annotated[Any, "parameter"]
geometry: TypeAlias = Annotated[Any, "geometry"]
time: TypeAlias = Annotated[Any, "time"]
instant: TypeAlias = Annotated[Any, "instant"]
"""The time of an event: as precise as float64, and with the state's slopes."""
ParameterVec: TypeAlias = tuple[parameter, parameter, parameter]
GeometryVec: TypeAlias = tuple[geometry, geometry, geometry]

STRUCT_FORMATS = dict(zip("f8 f4 f2 i8 i4 i2 i1 u8 u4 u2 u1".split(), "dfeqihbQIHB", strict=True))  # noqa: SIM905

Signature: TypeAlias = Any
"""A code such as "f8", "f8*" for a pointer or "f8[]" for a 1-D array; a RowPointer; or a tuple of these.

"d2" is a dual number with two slopes, for which the host passes a plain number or a Parameter.
"""


class _Memory(Generic[T]):
    if typing.TYPE_CHECKING:

        def __getitem__(self, i: Any) -> T: ...

        def __setitem__(self, i: Any, value: Any) -> None: ...


class _Array(_Memory[T]):
    size: int


Pointer: TypeAlias = typing.Union[_Memory[T], Any]  # noqa: UP007
"""Raw memory inside a kernel: indexable, with no bounds check and no wrap-around."""
AtomicArray: TypeAlias = typing.Union[_Array[T], Any]  # noqa: UP007
"""A 1-D array, which Numba's atomics need in place of a pointer. The host passes `array_argument(view)`."""


@dataclass(frozen=True)
class RowPointer:
    """In a signature, a pointer to records of the signature `row`, which lie in memory as C structs."""

    row: Signature


def signature_of(record: Any, numbers: Numbers | None = None, /, **open_types: Signature) -> Signature:
    """The signature of a record class, or of any annotation that one may hold."""
    if numbers:
        roles = {"real": numbers.state, "instant": widened(numbers.state), **numbers._asdict()}
        open_types = {**roles, **open_types}
    origin = typing.get_origin(record)
    parts = typing.get_args(record)
    if origin is Annotated:
        return parts[1] if parts[1] in STRUCT_FORMATS or dual.slope_count(parts[1]) else open_types[parts[1]]
    if origin is tuple:
        return tuple(signature_of(part, **open_types) for part in parts)
    if origin is typing.Union:
        memory = parts[0]
        element = signature_of(typing.get_args(memory)[0], **open_types)
        if not isinstance(element, str):
            return RowPointer(element)
        return element + ("[]" if typing.get_origin(memory) is _Array else "*")
    return record(*(signature_of(field, **open_types) for field in _annotations(record)))


@functools.cache
def _annotations(record: type) -> list[Any]:
    return list(typing.get_type_hints(record, include_extras=True).values())


@functools.cache
def code(dtype: Any) -> str:
    """The signature code of a dtype. Booleans are read as bytes."""
    dtype = np.dtype(dtype)
    return "u1" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize}"


def scalar_type(type_code: str) -> Any:
    """The cast to a code's type, for the host and for compiled code. A plain one is NumPy's scalar type."""
    count = dual.slope_count(type_code)
    return dual.cast_to(count) if count else np.dtype(type_code).type


def rounding_to(type_code: str) -> Any:
    """A cast to a code's precision that adds no slopes, since slopes of zero cost as much as any."""
    return dual.as_it_is if dual.slope_count(type_code) else scalar_type(type_code)


class Slots:
    """Hands out places in an array of numbers that kernels write. `size` counts those so far."""

    def __init__(self) -> None:
        self.size = 0

    def __call__(self, count: int = 1) -> int:
        self.size += count
        return self.size - count
