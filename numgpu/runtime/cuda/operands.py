"""Bring what stands beside a GPU array's operator to the array's device, type and shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from numgpu.checks import describe
from numgpu.runtime.arrays import View, view, view_or_convert
from numgpu.runtime.arrays.views import dense_strides
from numgpu.runtime.device import Device
from numgpu.runtime.records import code
from numgpu.runtime.strided import convert, strided_copy

USE_CUPY = (
    "use CuPy on cupy.asarray(array), which makes no copy, or NumPy on numgpu.to_numpy(array), "
    "which copies to the host"
)
_MOST_AXES = 3

Value = View | int | float
"""A Python number has no type of its own: as in NumPy 2, it takes the array's."""


def value_of(given: Any, name: str) -> Value:
    if type(given) in (int, float):
        return given
    seen = view_or_convert(given, name)
    if seen.dtype.kind not in "biuf":
        found = f"an array of {seen.dtype}" if seen.shape else describe(given)
        raise TypeError(f"{name} is {found}, and numgpu's GPU arrays take real numbers; for more, {USE_CUPY}")
    return seen


def shape_of(value: Value) -> tuple[int, ...]:
    return value.shape if isinstance(value, View) else ()


def common_shape(*values: Value) -> tuple[int, ...]:
    shapes = [shape_of(value) for value in values]
    if len(set(shapes) - {()}) <= 1:
        return max(shapes)
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"unequal lengths: shapes {shapes[0]} and {shapes[1]} cannot be broadcast together"
        ) from None


def result_type(ufunc: np.ufunc, *values: Value) -> np.dtype[Any]:
    kinds = [value.dtype if isinstance(value, View) else type(value) for value in values]
    dtype = ufunc.resolve_dtypes((*kinds, None))[-1]
    if dtype.kind not in "biu" and dtype not in (np.float32, np.float64):
        raise TypeError(f"numgpu's GPU arrays do not compute in {dtype}: use float64, or {USE_CUPY}")
    return dtype


def fits(number: int, dtype: np.dtype[Any]) -> bool:
    return np.iinfo(dtype).min <= number <= np.iinfo(dtype).max


def require_in_range(number: int, dtype: np.dtype[Any]) -> None:
    if not fits(number, dtype):
        limits = np.iinfo(dtype)
        raise OverflowError(
            f"{number} is out of bounds for {dtype}, which holds {limits.min} to {limits.max}"
        )


def on_host(value: Value, dtype: np.dtype[Any]) -> np.ndarray[Any, Any] | None:
    """The value in this type, or None if it is on a GPU."""
    if isinstance(value, View):
        return np.asarray(value.owner, dtype) if value.gpu is None else None
    if dtype.kind in "iu":
        require_in_range(int(value), dtype)
    return np.asarray(value, dtype)


def dense(device: Device, value: Value, dtype: np.dtype[Any], shape: tuple[int, ...]) -> View:
    """The value as a dense array on the device, broadcast to `shape`. It is copied only if it must be."""
    if not isinstance(value, View):
        value = view(on_host(value, dtype))
    if value.shape == shape:
        return _dense_as(device, value, dtype)
    spread = device.new(shape, dtype)
    broadcast_into(device, spread, value)
    return spread


def broadcast_into(device: Device, target: View, source: View) -> None:
    """Fill a dense array on the device."""
    if target.size:
        repeated = _repeated(_dense_as(device, source, target.dtype), target.shape)
        kernel = convert(code(target.dtype), code(target.dtype))
        device.foreach(kernel, target.size, strided_copy(target, repeated))


def _dense_as(device: Device, array: View, dtype: np.dtype[Any]) -> View:
    is_fit = array.gpu == device.gpu and array.dtype == dtype and array.dense
    return array if is_fit else device.holding_copy(array, dtype)


def _repeated(array: View, shape: tuple[int, ...]) -> View:
    """A dense array with strides of 0 along the axes that it lacks, and with like axes merged."""
    own = (1,) * (len(shape) - len(array.shape)) + array.shape
    lengths: list[int] = []
    strides: list[int] = []
    for length, own_length, stride in zip(shape, own, dense_strides(own, array.dtype.itemsize), strict=True):
        if length == 1:
            continue
        step = stride if own_length > 1 else 0
        if strides and strides[-1] == step * length:
            length *= lengths.pop()
            strides.pop()
        lengths.append(length)
        strides.append(step)
    if len(lengths) > _MOST_AXES:
        raise ValueError(f"numgpu cannot broadcast shape {array.shape} to {shape}: {USE_CUPY}")
    return View(
        array.name,
        array.owner,
        array.address,
        tuple(lengths),
        tuple(strides),
        array.dtype,
        array.gpu,
        stream=array.stream,
    )


def coincide(a: View, b: View) -> bool:
    """Whether two dense arrays on one device are the same elements."""
    return a.address == b.address and a.size == b.size and a.dtype == b.dtype


def apart(device: Device, source: View, target: View) -> View:
    """A dense array, or a copy of it if writing to `target` would change it."""
    if source.address < target.address + target.nbytes and target.address < source.address + source.nbytes:
        return device.holding_copy(source, source.dtype)
    return source
