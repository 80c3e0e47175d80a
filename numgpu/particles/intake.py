"""Check what a user gives as particles, and copy or adopt it."""

from __future__ import annotations

from typing import Any

import numpy as np

from numgpu import checks
from numgpu.numbers.by_setting import whole
from numgpu.numbers.parameter_checks import require
from numgpu.ops import transfer
from numgpu.particles.columns import PHASE_SPACE
from numgpu.runtime import choice
from numgpu.runtime.arrays import (
    REALS,
    View,
    require_alike,
    require_contiguous,
    require_numbers,
    require_outputs,
    view,
)
from numgpu.runtime.arrays.stacks import Stack, as_length
from numgpu.runtime.device import Device
from numgpu.runtime.scan_device import with_room
from numgpu.species import Species


def check_integers(column: View, values: View) -> None:
    """For a column of integers or booleans."""
    is_mask = column.dtype.kind == "b"
    if values.dtype.kind == "f" and values.size:
        raise TypeError(f"{column.name} holds {'booleans' if is_mask else 'integers'}, not {values.dtype}")
    if values.size and not np.can_cast(values.dtype, column.dtype):
        host = transfer.to_numpy(values)
        low, high = (0, 1) if is_mask else (np.iinfo(column.dtype).min, np.iinfo(column.dtype).max)
        least, greatest = host.min(), host.max()
        message = f"{column.name} holds {low} to {high}, and is given {{}} to {{}}"
        require((low <= whole(least)) & (whole(greatest) <= high), message, least, greatest)


def common_length(seen: dict[str, View], device: str | None) -> int:
    for array in seen.values():
        require_numbers(array)
        if len(array.shape) > 1:
            raise ValueError(
                f"{array.name} must be 1-D, not of shape {array.shape}: pass {array.name}.ravel()"
            )
    arrays = [array for array in seen.values() if array.shape]
    for array in arrays:
        # Where a device is named, everything is copied there, wherever it comes from.
        if device is None or array.shape != arrays[0].shape:
            require_alike([arrays[0], array], dtypes=False)
    return arrays[0].size if arrays else 1


def common_dtype(
    given: dict[str, Any], seen: dict[str, View], dtype: Any, must_adopt: bool = False
) -> np.dtype[Any]:
    """What was asked for, or else that of arrays which must be adopted, or else float64."""
    if dtype is not None:
        if np.dtype(dtype) not in REALS:
            raise TypeError(f"dtype must be float64 or float32, not {np.dtype(dtype)}")
        return np.dtype(dtype)
    if not must_adopt:
        return np.dtype(np.float64)
    typed = [seen[name] for name in PHASE_SPACE if hasattr(given[name], "dtype") and seen[name].shape]
    floats = [array for array in typed if array.dtype.kind == "f"]
    for array in floats:
        if array.dtype.itemsize != floats[0].dtype.itemsize:
            raise TypeError(
                f"mixed dtypes: {floats[0].name} is {floats[0].dtype} and {array.name} is {array.dtype}; "
                "convert one, or leave copy=False out"
            )
    return floats[0].dtype.newbyteorder("=") if floats else np.dtype(np.float64)


def backend_for(device: str | None, seen: dict[str, View], n: int, *more: Any) -> Device:
    """Where new particles go. If a scan varies what they are made of, each setting has its own."""
    placed = next((array for array in seen.values() if array.shape), seen["x"])
    return with_room(choice.holding(placed) if device is None else choice.named(device), n, seen, more)


def check_species(species: Species, n: int) -> None:
    checks.instance("species", species, Species)
    for name, values in (("charges", species.charge), ("masses", species.mass)):
        if np.ndim(values) and as_length(values.shape[0]) != n:
            raise ValueError(f"unequal lengths: the species has {len(values)} {name} for {n} particles")


def own_copy(backend: Device, array: View, n: int, dtype: Any) -> View:
    if array.shape:
        return transfer.copy_to(backend, array, dtype)
    if isinstance(array, Stack):
        return transfer.filled(backend, n, array.owner, dtype, array.name)
    return transfer.filled(backend, n, transfer.to_numpy(array).item(), dtype, array.name)


def adopt(
    given: dict[str, Any], seen: dict[str, View], backend: Device, dtypes: dict[str, Any], insist: bool
) -> dict[str, View]:
    adopted: dict[str, View] = {}
    for name, array in seen.items():
        if name not in PHASE_SPACE and not array.shape:
            continue
        dtype = dtypes[name]
        try:
            view(given[name], name)
            if array.gpu != backend.gpu or array.dtype != dtype or not array.shape:
                raise ValueError(f"{name} is {array.dtype} of shape {array.shape} on {array.place}")
            require_contiguous([array])
            # Read-only arrays can be adopted for statistics; what would write them refuses later.
            if array.writable or not insist:
                require_outputs([array], list(adopted.values()))
            adopted[name] = array
        except (TypeError, ValueError) as error:
            if insist:
                raise ValueError(
                    f"copy=False cannot adopt {name} as {dtype} on {choice.name_of(backend)}: {error}. "
                    "Leave copy=False out"
                ) from None
    return adopted
