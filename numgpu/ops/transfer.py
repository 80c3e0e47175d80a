"""Copy and fill arrays, on whichever device they are."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import varies
from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays import Array, View, view, view_or_convert
from numgpu.runtime.choice import holding
from numgpu.runtime.device import Device
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, i8, signature_of
from numgpu.runtime.scan_device import device_for


def to_numpy(array: Array) -> np.ndarray[Any, Any]:
    """The data of any supported array as a NumPy array: a copy from a GPU, and no copy on the host."""
    seen = view_or_convert(array)
    return holding(seen).download(seen)


def copy_to(device: Device, source: View, dtype: Any = None) -> View:
    """A new dense array on `device`."""
    dtype = source.dtype.newbyteorder("=") if dtype is None else dtype
    device = device_for(device, source)
    if device.gpu is None and source.gpu is not None and not device.settings:
        return view(holding(source).download(source).astype(dtype, copy=False), source.name)
    return device.holding_copy(source, dtype)


def dense(source: View) -> View:
    """The array itself if a kernel can read it as it lies, and else a dense copy beside it."""
    return source if source.dense else copy_to(holding(source), source)


def filled(device: Device, n: int, value: float, dtype: Any, name: str = "array") -> View:
    """A new array of n equal values."""
    array = device.new(n, dtype, name)
    device.copy(array, view(value if varies(value) else np.asarray(value, dtype)))
    return array


class Arange(NamedTuple):
    out: Pointer[i8]
    first: i8
    step: i8


@jitable
def _arange(i: int, args: Arange) -> None:
    args.out[i] = args.first + i * args.step


ARANGE = Loop("arange", signature_of(Arange), _arange)


def arange(device: Device, first: int, n: int, step: int = 1, name: str = "array") -> View:
    """n int64 values from `first` on."""
    if device.gpu is None and not device.settings:
        return view(np.arange(first, first + n * step, step, dtype=np.int64), name)
    array = device.new(n, np.int64, name)
    device.foreach(ARANGE, n, Arange(array, first, step))
    return array
