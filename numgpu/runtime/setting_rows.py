"""Pack records that hold Parameters as C structs, once for each setting."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from numgpu.numbers import dual
from numgpu.numbers.parameters import Floats, Varied, VariedObject
from numgpu.runtime.arrays import View
from numgpu.runtime.arrays.stacks import Stack
from numgpu.runtime.device import Record
from numgpu.runtime.packing import array_format, flatten
from numgpu.runtime.records import STRUCT_FORMATS, RowPointer, Signature


class Copies:
    """An array of which each setting has its own. In a record it packs as that setting's address."""

    def __init__(self, name: str, addresses: Floats, memory: Any) -> None:
        self.name = name
        self.values = addresses
        self.memory = memory

    def __index__(self) -> NoReturn:
        raise TypeError(f"{self.name} has a value for each setting, and this kernel takes only one")


def rows_of(array: View, settings: int) -> Copies:
    """Each setting has an equal part of a dense array."""
    return Copies(
        array.name, array.address + array.size // settings * array.dtype.itemsize * np.arange(settings), array
    )


class Words(NamedTuple):
    """Structs for each setting, as int64. Those at `places` differ, and each has a row of `varying`."""

    shared: Floats
    places: Floats
    varying: Floats


class FlatRows:
    """The numbers of some records. It keeps alive the arrays and the Copies that they point to."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._values: list[Any] = []
        self._arrays: list[View] = []
        self._count = len(records)
        flatten(records, self._values, self._arrays)
        for k, value in enumerate(self._values):
            if type(value) is VariedObject:  # of a View or None for each setting
                addresses = np.array([array.address if array else 0 for array in value.each])
                self._values[k] = Copies("a table", addresses, value)
        self.varying = [value for value in self._values if isinstance(value, _VARYING)]

    def words(self, signature: Signature, settings: int) -> Words:
        """For all the rows of one setting."""
        slots, size, _ = _in_a_row(signature, self._count)
        shared = bytearray(size + -size % 8)
        varying = []
        for slot, value in zip(slots, self._values, strict=True):
            if isinstance(value, _VARYING):
                _require_fit(value, slot, settings)
                varying.append((slot.offset, slot.format, value.values))
                if (slopes := getattr(value, "slopes", None)) is not None:
                    varying += [(slot.offset + 8 * k, "d", each) for k, each in enumerate(slopes.T, 1)]
            else:
                struct.pack_into(slot.format, shared, slot.offset, value)
        words = np.frombuffer(shared, np.int64)
        places, rows = np.unique(np.array([offset // 8 for offset, *_ in varying], int), return_inverse=True)
        table = np.repeat(words[places, None], settings, axis=1)
        with np.errstate(over="ignore"):  # float32 overflows to ∞, as for a plain number
            for (offset, form, values), row in zip(varying, rows.tolist(), strict=True):
                np.ndarray(settings, form, table[row], offset % 8, (8,))[...] = values
        return Words(words, places, table)


_VARYING = (Varied, Stack, Copies)


@functools.lru_cache(maxsize=64)
def _in_a_row(signature: Signature, count: int) -> _Struct:
    return _nested([_struct_of(signature)] * count)


@functools.cache
def has_duals(signature: Signature) -> bool:
    return any(slot.slopes for slot in _struct_of(signature).slots)


class _Slot(NamedTuple):
    """Where a number lies in a struct, its `struct` format, and how many float64 slopes follow it."""

    offset: int
    format: str
    slopes: int = 0


class _Struct(NamedTuple):
    """`slots` are in the order of `flatten`."""

    slots: tuple[_Slot, ...]
    size: int
    alignment: int


@functools.cache
def _struct_of(signature: Signature) -> _Struct:
    if isinstance(signature, tuple):
        return _nested(list(map(_struct_of, signature)))
    if isinstance(signature, RowPointer) or signature.endswith("*"):
        return _struct_of("u8")
    if signature.endswith("[]"):
        return _struct_of(("i8",) * len(array_format(1)))
    if slopes := dual.slope_count(signature):
        return _Struct((_Slot(0, "d", slopes),), 8 * (1 + slopes), 8)
    size = struct.calcsize(STRUCT_FORMATS[signature])
    return _Struct((_Slot(0, STRUCT_FORMATS[signature]),), size, size)


def _nested(parts: Sequence[_Struct]) -> _Struct:
    slots: list[_Slot] = []
    size = 0
    for part in parts:
        size += -size % part.alignment
        slots += [_Slot(size + offset, form, slopes) for offset, form, slopes in part.slots]
        size += part.size
    alignment = max((part.alignment for part in parts), default=1)
    return _Struct(tuple(slots), size + -size % alignment, alignment)


def _require_fit(value: Any, slot: _Slot, settings: int) -> None:
    if not isinstance(value, Stack) and len(value.values) != settings:
        raise ValueError(
            f"{value.name} has {len(value.values):,} setting(s), and {settings:,} are needed: give all "
            "numbers the same settings"
        )
    if getattr(value, "slopes", None) is not None and value.slopes.shape[1] != slot.slopes:
        raise TypeError(
            f"{value.name} has {value.slopes.shape[1]} slope(s), and the kernel keeps "
            f"{slot.slopes or 'none'} where it is used, so they would be lost: pass a plain number there"
        )
