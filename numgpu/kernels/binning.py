"""Which bin a value falls in, exactly as NumPy's edges say."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from numgpu.kernels.scattering import POINT, Scatter
from numgpu.kernels.spec import Loop
from numgpu.physics.jitable import jitable

Args = tuple[Any, ...]
AXIS = ("f8*", "i8", "f8", "f8", "f8", "f8", "f8", "i8")
"""The edges, and what `axis_constants` returns."""


def axis_constants(edges: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    """A straight line from value to bin, and by how many bins it misses the float64 edges at worst."""
    bins, first, last = len(edges) - 1, edges[0], edges[-1]
    with np.errstate(all="ignore"):
        scale = bins / (last - first)
    origin, scale, margin = (first, scale, 1e-6) if 0 < scale < np.inf else (0.0, 0.0, float(bins))
    if scale:
        margin += np.abs((edges - origin) * scale - np.arange(bins + 1)).max()
    return bins, first, last, origin, scale, margin, int(margin) + 1


@jitable
def find_bin(value: Any, axis: Args) -> Any:
    """The last bin that starts at or below the value; −1 outside the edges and for NaN."""
    edges, bins, first, last, origin, scale, margin, reach = axis
    x = np.float64(value)
    if not (x >= first) & (x <= last):
        return -1
    line = (x - origin) * scale
    guess = min(np.int64(line if line > 0 else 0.0), bins - 1)
    if abs(line - guess - 0.5) < 0.5 - margin:
        return guess
    low, high = max(guess - reach, 0), min(guess + reach, bins - 1)
    while low < high:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if x >= edges[middle] else (low, middle - 1)
    return low


@jitable
def _weight(row: Args, args: Args) -> float:
    return np.float64(row[2])


@functools.cache
def histogram(items: tuple[str, ...], weight: str | None) -> Scatter:
    """Over one or two arrays of the types `items`. `weight` is the weights' type, or None."""
    planar, weighted = len(items) == 2, weight is not None

    @jitable
    def read(i: int, args: Args) -> Args:
        return args[0][i], args[1][i] if planar else 0.0, args[2][i] if weighted else 1.0

    @jitable
    def place(row: Args, args: Args) -> Args:
        cell = find_bin(row[0], args[3])
        if planar:
            column = find_bin(row[1], args[4])
            cell = cell * args[4][1] + column if (cell | column) >= 0 else -1
        return cell, POINT, 0

    signature = (f"{items[0]}*", f"{items[-1]}*", f"{weight or 'f8'}*", AXIS, AXIS)
    return Scatter(f"histogram_{'_'.join(items)}_by_{weight or 'count'}", signature, read, _weight, place)


@functools.cache
def bin_keys(item: str) -> Loop:
    """Each value's bin, or `beyond` outside the edges, above its index in the last `shift` bits."""

    @jitable
    def body(i: int, args: Args) -> None:
        keys, shift, beyond, values, axis = args
        found = find_bin(values[i], axis)
        keys[i] = (found if found >= 0 else beyond) << shift | i

    return Loop(f"bin_keys_{item}", ("i8*", "i8", "i8", f"{item}*", AXIS), body)
