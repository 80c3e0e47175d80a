"""Arrays of which each setting of a scan has its own."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

import numpy as np

from numgpu.numbers import scanning
from numgpu.numbers.parameters import Floats, Varied
from numgpu.runtime.arrays.views import View


class Counts(int):
    """A length that differs by setting. As a plain integer it is the greatest, for which each has room."""

    each: Floats

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and np.array_equal(self.each, other.each)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


def as_length(counts: Any) -> int:
    """An integer or a Varied as the length of an array."""
    if not isinstance(counts, Varied):
        return counts if isinstance(counts, int) else int(counts)
    most = int(counts.values.max())
    if counts.values.min() == most:
        return most
    length = Counts(most)
    length.each = counts.values
    return length


def in_use(length: int) -> Any:
    """It undoes `as_length`."""
    return Varied("the number of particles", length.each) if isinstance(length, Counts) else length


@functools.total_ordering
class _Address:
    """Of the first setting's array. Checks can compare it, but code that knows no scan cannot use it."""

    def __init__(self, name: str, value: int) -> None:
        self.name = name
        self.value = value

    def __add__(self, offset: int) -> _Address:
        return _Address(self.name, self.value + offset)

    def __mod__(self, size: int) -> int:
        return self.value % size

    def __and__(self, mask: int) -> int:
        return self.value & mask

    def __eq__(self, other: Any) -> bool:
        return self.value == getattr(other, "value", other)

    def __lt__(self, other: Any) -> bool:
        return self.value < getattr(other, "value", other)

    def __index__(self) -> NoReturn:
        scanning.refuse(f"{self.name} has a value for each setting, and this call cannot be made in a scan")


class Stack(View):
    """The View of a Varied, which is its `owner`. Its shape is that of one setting's array.

    `whole` has all settings. In a record it is each setting's own address, so a kernel sees one array.
    """

    __slots__ = ("device", "whole")

    def __init__(self, name: str, owner: Varied, whole: View, device: Any) -> None:
        shape = whole.shape[1:]
        if owner.counts is not None:
            shape = (as_length(owner.shape[0]), *shape[1:])
        strides = whole.strides[1:]
        address: Any = _Address(name, whole.address)
        super().__init__(name, owner, address, shape, strides, whole.dtype, whole.gpu, whole.writable)
        self.whole = whole
        self.device = device

    @property
    def values(self) -> Floats:
        return self.whole.address + self.whole.strides[0] * np.arange(self.whole.shape[0])

    @property
    def _settings(self) -> int:
        return self.whole.shape[0]

    def _in_setting(self, setting: int) -> View:
        own = self.owner._in_setting(setting)
        address = self.whole.address + setting * self.whole.strides[0]
        shape = own.shape if self.shape else ()
        owner = own if self.shape else np.asarray(own, self.dtype)
        return View(self.name, owner, address, shape, self.strides, self.dtype, self.gpu, self.writable)

    def __index__(self) -> int:
        return self.address.__index__()


def all_settings(array: View) -> View:
    """With a first axis of settings if it is a Stack, and else the array itself."""
    return array.whole if isinstance(array, Stack) else array
