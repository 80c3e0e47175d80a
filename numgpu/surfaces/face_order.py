"""The order of a table of faces, along the axis on which they are best apart.

Arrays have a row for each face, and a column for each setting of a scan, or one. Each setting gets the order
that it would have alone: that decides which steps are taken whole, and on a GPU those may round otherwise.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from numgpu.numbers.parameters import Floats, values_of, varied
from numgpu.surfaces.faces import reach_in_tube

ROUNDINGS = 16
"""How many units of the last place cover all that rounding does to a position on its way to a face."""
_AXES = np.array([2, 0, 1])
"""In the order of preference."""
_LONG = 8
_EVERYWHERE, _WIDE, _IN_ORDER, _ABSENT = range(4)


class Geometry(NamedTuple):
    """The first three have an axis of x, y and z before the others. A face that a setting lacks has a NaN."""

    low: Floats
    high: Floats
    normal: Floats
    offset: Floats
    radius: Floats


class Order(NamedTuple):
    """Place k has the face `faces[k]`, which reaches from `begins[k]` to `ends[k]` along the `axis`.

    The first `unbounded` count everywhere, and only `length` exist. `ended` is the greatest end so far.
    """

    faces: Floats
    begins: Floats
    ends: Floats
    ended: Floats
    axis: Floats
    unbounded: Floats
    length: Floats


@np.errstate(invalid="ignore")
def ordered(geometry: Geometry, epsilon: float) -> Order:
    is_absent = np.isnan(geometry.low).any(axis=0)
    begins, ends = _reaches(geometry, epsilon)
    best = _rows_at_a_point(begins, ends, is_absent).argmin(axis=0)
    begins, ends = best.choose(begins), best.choose(ends)
    is_finite = np.isfinite(ends - begins) & ~is_absent
    keys = np.where(is_finite, [ends, begins], math.inf)
    ranks = np.argsort(np.lexsort(keys, axis=0), axis=0)

    # A search visits all that begin within a row's reach, so a long row is cheaper among the first.
    covered = _begun(keys[1], keys[0]) - ranks
    kinds = np.where(covered * covered > _LONG * is_finite.sum(axis=0), _WIDE, _IN_ORDER)
    kinds = np.where(is_absent, _ABSENT, np.where(is_finite, kinds, _EVERYWHERE))
    faces = np.lexsort((ranks, kinds), axis=0)
    begins, ends, kinds = (each[faces, np.arange(len(best))] for each in (begins, ends, kinds))
    ended = np.maximum.accumulate(np.where(kinds == _IN_ORDER, ends, -math.inf))
    counts = ((kinds < kind).sum(axis=0) for kind in (_IN_ORDER, _ABSENT))
    return Order(faces, begins, ends, ended, _AXES[best], *counts)


def _reaches(geometry: Geometry, epsilon: float) -> tuple[Floats, Floats]:
    """Along each of the `_AXES`."""
    low, high = geometry.low[_AXES], geometry.high[_AXES]
    turned = *(geometry.normal[_AXES - k] for k in (2, 1, 0)), np.broadcast_to(geometry.offset, low.shape)
    x, y, z, offset = (varied("a face", each.ravel()) for each in turned)
    first, last = (values_of(end).reshape(low.shape) for end in reach_in_tube((x, y, z), offset, offset, 2))
    is_plane = geometry.radius == 0
    low = np.where(is_plane, np.maximum(low, first), low)
    high = np.where(is_plane, np.maximum(low, np.minimum(high, last)), high)
    margin = 4 * ROUNDINGS * epsilon * np.maximum(abs(low), abs(high))
    return low - margin, high + margin


def _rows_at_a_point(begins: Floats, ends: Floats, is_absent: Floats) -> Floats:
    """How many a particle has to look at, on average, for each of the `_AXES`."""
    is_finite = np.isfinite(ends - begins) & ~is_absent
    covered = np.where(is_finite, ends - begins, 0).cumsum(axis=1)[:, -1]  # `sum` has no fixed order
    whole = ends.max(1, where=is_finite, initial=-math.inf) - begins.min(1, where=is_finite, initial=math.inf)
    return (~is_finite & ~is_absent).sum(axis=1) + covered / np.where(whole > 0, whole, 1)


def _begun(begins: Floats, ends: Floats) -> Floats:
    """How many of the rows begin at or before each one's end."""
    order = np.argsort(np.concatenate([begins, ends]), axis=0, kind="stable")
    counts = np.empty_like(order)
    np.put_along_axis(counts, order, np.cumsum(order < len(begins), axis=0), axis=0)
    return counts[len(begins) :]
