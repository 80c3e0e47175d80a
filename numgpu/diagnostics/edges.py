"""From `bins` and `range` to NumPy's own edges."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu import checks, reductions, transfer
from numgpu.arrays import View, require_numbers, view, view_or_convert
from numgpu.backends.device import Device
from numgpu.kernels.binning import axis_constants

Edges = np.ndarray[Any, Any]
MOST_BINS = 1 << 24


class Binning:
    """What was asked for along the axis `name`: a number of equal bins over a range, or the edges."""

    def __init__(self, name: str, bins: Any, range: Any, most: int = MOST_BINS) -> None:
        if isinstance(bins, str):
            raise TypeError(
                f"bins must be a number of bins or their edges; rules such as {bins!r} are not offered"
            )
        seen = view_or_convert(bins, "bins")
        self.name, self.bins = name, _explicit(seen) if seen.shape else checks.count("bins", bins, 1)
        self.range = None if range is None or seen.shape else _range(name, range)
        self.count = seen.size - 1 if seen.shape else self.bins
        if self.count > most:
            raise ValueError(f"{self.count:,} bins along {name} are too many: the most is {most:,}")

    @property
    def needs_extrema(self) -> bool:
        return self.range is None and isinstance(self.bins, int)

    def sample(self, array: View) -> Edges:
        """As much of the data as decides the edges: its type and, where no range is given, its extrema."""
        extrema = [reductions.min(array), reductions.max(array)] if self.needs_extrema and array.size else []
        return np.array(extrema, np.uint8 if array.dtype == bool else array.dtype)

    def edges(self, sample: Edges, rule: Callable[..., Edges] = np.histogram_bin_edges) -> Edges:
        """`rule(sample, bins, range)` is the NumPy function whose edges are wanted."""
        if not isinstance(self.bins, int):
            return self.bins
        if not np.isfinite(sample).all():
            raise ValueError(
                f"{self.name} spans [{sample.min()}, {sample.max()}], which is not finite: pass range=, "
                "and values outside it are left out"
            )
        with np.errstate(all="ignore"):
            edges = rule(sample, self.bins, self.range)
        if not np.isfinite(edges).all():
            raise ValueError(f"the range of {self.name} is too wide for {edges.dtype}: pass a narrower one")
        return edges


def axis_argument(device: Device, edges: Edges) -> tuple[Any, ...]:
    """The edges as a kernel takes them."""
    wide = edges.astype(np.float64)
    constants = axis_constants(wide)
    return (transfer.copy_to(device, view(wide)), *constants)


def _explicit(bins: View) -> Edges:
    require_numbers(bins)
    if len(bins.shape) > 1 or bins.size < 2:
        raise ValueError(f"bins must be a number, or two or more edges in a row, not of shape {bins.shape}")
    edges = transfer.to_numpy(bins).copy()
    if (wrong := ~(edges[:-1] <= edges[1:])).any():
        k = wrong.argmax()
        raise ValueError(f"the edges in bins must increase, but {edges[k + 1]} follows {edges[k]}")
    return edges


def _range(name: str, given: Any) -> tuple[Any, Any]:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError(f"the range of {name} must be a pair (low, high), not {checks.describe(given)}")
    low, high = (checks.real(f"each end of the range of {name}", end) for end in given)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"the range of {name} must be finite, with the low end first, not ({low}, {high})")
    # NumPy's edges take their precision from its own scalars, so those are passed on as they are.
    return tuple(end if isinstance(end, np.generic) else float(end) for end in given)
