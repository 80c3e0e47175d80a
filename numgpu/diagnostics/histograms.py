"""NumPy's histograms, on the data's device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from numgpu import checks, collective
from numgpu.arrays import Array, View
from numgpu.backends.choice import holding
from numgpu.diagnostics.edges import Binning, Edges, axis_argument
from numgpu.kernels import binning
from numgpu.kernels.spec import code
from numgpu.reductions import tables
from numgpu.reductions.folding import operands

MOST_CELLS = 1 << 28


def histogram(
    x: Array,
    bins: Any = 10,
    range: Any = None,
    weights: Array | None = None,
    *,
    reproducible: bool = True,
    comm: Any = None,
) -> tuple[Array, Edges]:
    """`(counts, edges)` as from `np.histogram`. The counts lie beside `x`, and the edges are a NumPy array.

    `bins` is a number of equal bins over `range`, or the edges. NaN and values outside are left out. Counts
    are int64. Sums of weights are float64, exact but for their final rounding, and so the same on every run;
    that takes a pass over the data for each 62 bits that the weights span. `reproducible=False` adds floats,
    in one pass and in any order. With `comm=`, an mpi4py communicator, all ranks receive the sum over ranks.
    """
    arrays = _operands(comm, x=x, weights=weights)
    axis = collective.together(comm, lambda: Binning("x", bins, range))
    sample = np.concatenate(collective.from_all(comm, lambda: axis.sample(arrays[0])))
    edges = collective.together(comm, lambda: axis.edges(sample))
    return _count(arrays, [edges], np.int64 if weights is None else np.float64, reproducible, comm), edges


def histogram2d(
    x: Array,
    y: Array,
    bins: Any = 10,
    range: Any = None,
    weights: Array | None = None,
    *,
    reproducible: bool = True,
    comm: Any = None,
) -> tuple[Array, Edges, Edges]:
    """`(counts, xedges, yedges)` as from `np.histogram2d`: float64, with x along the first axis.

    `bins` is a number or edges for both axes, or a pair of those, and `range` is a pair of ranges. All else
    is as for `histogram`.
    """
    arrays = _operands(comm, x=x, y=y, weights=weights)
    axes = collective.together(comm, lambda: _two_axes(bins, range))
    ranks = collective.from_all(comm, lambda: list(map(Binning.sample, axes, arrays)))
    samples = [np.concatenate(parts) for parts in zip(*ranks, strict=True)]
    samples = [sample.astype(np.result_type(*samples)) for sample in samples]
    edges = collective.together(comm, lambda: [axes[k].edges(samples[k], _edges_of_2d) for k in (0, 1)])
    return _count(arrays, edges, np.float64, reproducible, comm), edges[0], edges[1]


def _operands(comm: Any, **given: Any) -> list[View]:
    if given["weights"] is None:
        del given["weights"]
    return operands(comm, tuple(given), *given.values(), dtypes=False)


def _two_axes(bins: Any, range: Any) -> list[Binning]:
    paired = hasattr(bins, "__len__") and getattr(bins, "ndim", 1) and len(bins) == 2
    if range is not None and (not hasattr(range, "__len__") or len(range) != 2):
        raise ValueError(f"range must be ((xlow, xhigh), (ylow, yhigh)), not {checks.describe(range)}")
    axes = list(
        map(Binning, "xy", bins if paired else (bins, bins), (None, None) if range is None else range)
    )
    if math.prod(axis.count for axis in axes) > MOST_CELLS:
        raise ValueError(
            f"{axes[0].count:,} × {axes[1].count:,} bins are too many: the most is {MOST_CELLS:,}"
        )
    return axes


def _edges_of_2d(sample: Edges, bins: int, range: Any) -> Edges:
    """NumPy rounds these otherwise than the edges of a 1-D histogram."""
    return np.histogramdd(sample[:, None], [bins], [range])[1][0]


def _count(arrays: list[View], edges: list[Edges], dtype: Any, reproducible: bool, comm: Any) -> Array:
    """`arrays` has one for each axis, and then the weights if there are any."""
    device, n, axes = holding(arrays[0]), arrays[0].size, len(edges)
    weights = arrays[axes] if len(arrays) > axes else None
    if comm is not None:
        tables.require_agreement(comm, "their bins or range", [each.tobytes() for each in edges])
        tables.require_agreement(comm, "whether there are weights", weights is None)

    def count() -> View:
        scatter = binning.histogram(
            tuple(code(a.dtype) for a in arrays[:axes]), weights and code(weights.dtype)
        )
        out = device.new(tuple(len(each) - 1 for each in edges), dtype)
        described = [axis_argument(device, each) for each in edges]
        args = (arrays[0], arrays[axes - 1], weights, described[0], described[-1])
        passes = tables.COUNTING if weights is None else tables.IN_FLOATS
        if weights is not None and reproducible:
            passes = tables.in_fixed_point(device, scatter, n, args, exact=True)
        tables.fill(device, out, scatter, n, args, passes)
        return out

    counts = collective.together(comm, count)
    tables.sum_over_ranks(device, counts, comm)
    return counts.owner
