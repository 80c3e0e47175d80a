"""NumPy's histograms, on the data's device."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from numgpu import checks, collective
from numgpu.diagnostics.binning import Histogram
from numgpu.diagnostics.binning import histogram as histogram_kernel
from numgpu.diagnostics.edges import Axis, Binning, Edges, Rule, binning
from numgpu.numbers.by_setting import each_setting
from numgpu.ops.ranks import sum_over_ranks
from numgpu.ops.scatter import passes
from numgpu.ops.scatter.collect import Folding
from numgpu.reductions.folding import operands
from numgpu.runtime.arrays import Array, View
from numgpu.runtime.choice import holding
from numgpu.runtime.records import code

MOST_CELLS = 1 << 28


@each_setting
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
    asked = collective.together(comm, lambda: [binning("x", bins, range)])
    (axis,) = axes = _axes(arrays, asked, np.histogram_bin_edges, comm)
    return count(arrays, axes, "i8" if weights is None else "f8", reproducible, comm), axis.edges.copy()


@each_setting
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
    axes = _axes(arrays, collective.together(comm, lambda: _two_axes(bins, range)), _edges_of_2d, comm)
    return count(arrays, axes, "f8", reproducible, comm), axes[0].edges.copy(), axes[1].edges.copy()


def _operands(comm: Any, **given: Any) -> list[View]:
    if given["weights"] is None:
        del given["weights"]
    return operands(comm, tuple(given), *given.values(), dtypes=False)


def _two_axes(bins: Any, range: Any) -> list[Binning]:
    paired = hasattr(bins, "__len__") and getattr(bins, "ndim", 1) > 0 and len(bins) == 2
    if range is not None and (not hasattr(range, "__len__") or len(range) != 2):
        raise ValueError(f"range must be ((xlow, xhigh), (ylow, yhigh)), not {checks.describe(range)}")
    ranges = (None, None) if range is None else range
    x, y = map(binning, "xy", bins if paired else (bins, bins), ranges)
    if x.bins * y.bins > MOST_CELLS:
        raise ValueError(f"{x.bins:,} × {y.bins:,} bins are too many: the most is {MOST_CELLS:,}")
    return [x, y]


def _edges_of_2d(sample: Edges, bins: int, range: Any) -> Edges:
    """NumPy rounds these otherwise than the edges of a 1-D histogram."""
    return np.histogramdd(sample[:, None], [bins], [range])[1][0]


def _axes(arrays: list[View], asked: list[Binning], rule: Rule, comm: Any) -> list[Axis]:
    ranks = collective.from_all(comm, lambda: list(map(Binning.sample, asked, arrays)))
    dtype = np.result_type(*[sample for rank in ranks for sample in rank])
    device = holding(arrays[0])
    samples = [np.concatenate(parts, dtype=dtype) for parts in zip(*ranks, strict=True)]
    axes = collective.together(
        comm, lambda: [a.on(device, s, rule) for a, s in zip(asked, samples, strict=True)]
    )
    collective.require_same(comm, lambda: {"their bins or range": b"".join(axis.digest() for axis in axes)})
    return axes


def count(
    arrays: list[View], axes: list[Axis], item: str, reproducible: bool = True, comm: Any = None
) -> Array:
    """The histogram, of type `item`. `arrays` has one for each axis, and then any weights."""
    device = holding(arrays[0])
    n = arrays[0].size
    data = arrays[: len(axes)]
    weights = arrays[-1] if len(arrays) > len(axes) else None
    scatter = histogram_kernel(tuple([code(array.dtype) for array in data]), weights and code(weights.dtype))
    args = Histogram(data[0], data[-1], weights, axes[0].bins, axes[-1].bins)

    def fill() -> View:
        planned: Iterable[passes.Pass] = passes.COUNTING if weights is None else passes.IN_FLOATS
        if weights is not None and reproducible:
            planned = passes.exact_passes(device, scatter, n, args)
        result = _result(tuple([axis.bins.bins for axis in axes]), item)
        return passes.fill(device, scatter, n, args, planned, result)[0]

    collective.require_same(
        comm, lambda: {"whether there are weights": weights is not None, "reproducible": bool(reproducible)}
    )
    counts = collective.together(comm, fill)
    sum_over_ranks(device, counts, comm)
    return counts.owner


@functools.lru_cache(maxsize=16)
def _result(shape: tuple[int, ...], item: str) -> passes.Result:
    return passes.Result(shape, item, tuple(Folding(bins, 0, bins, bins) for bins in (1, 1, *shape)[-3:]))
