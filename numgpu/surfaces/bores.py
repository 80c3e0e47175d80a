"""The tubes within which fields that are series in r hold. All of a run's are one stop."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import from_values, highest, is_nonzero, lowest, where
from numgpu.numbers.parameters import Number, NumberVec, values_of
from numgpu.numbers.roles import Numbers
from numgpu.physics.crossings import MISS
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import HALF, ONE, ZERO, Real, Vec, add_scaled, dot, subtract, value_of
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import ParameterVec, Pointer, f8, geometry, i4, scalar_type, signature_of
from numgpu.runtime.tables import read_row
from numgpu.surfaces.curves import Curve
from numgpu.surfaces.first_met import Surface
from numgpu.surfaces.frames import Frame, in_lab, point_from
from numgpu.surfaces.shapes import Shape
from numgpu.surfaces.stops import Stop

_HALVINGS = 24


class Bore(NamedTuple):
    """`squares` are the squared radii in equal bins of the `length` that follows `point` along `axis`.

    Only the part from `first` to `last` along that line counts.
    """

    point: NumberVec
    axis: NumberVec
    length: float
    squares: Curve
    first: Number
    last: Number

    def placed(self, frame: Frame, factor: Number) -> Bore:
        """That of a field in a frame. One that is switched off holds everywhere."""
        last = where(is_nonzero(factor), self.last, -1.0)
        return self._replace(point=point_from(frame, self.point), axis=in_lab(frame, self.axis), last=last)

    def between(self, z0: Number, z1: Number) -> Bore:
        """The part whose axis lies in a range of z."""
        rise = np.where(values_of(self.axis[2]) == 0, 1e-100, values_of(self.axis[2]))
        a, b = ((values_of(z) - values_of(self.point[2])) / rise for z in (z0, z1))
        first = np.maximum(values_of(self.first), np.minimum(a, b))
        last = np.minimum(values_of(self.last), np.maximum(a, b))
        return self._replace(first=from_values(first), last=from_values(last))


class BoreRow(NamedTuple):
    point: ParameterVec
    axis: ParameterVec
    first: f8
    last: f8
    bins_per_metre: f8
    last_bin: f8
    squares: Pointer[f8]


class BoreTable(NamedTuple):
    """No bore's wall comes nearer to the lab's z axis than the root of `clear`."""

    rows: Pointer[BoreRow]
    length: i4
    clear: geometry


class OutsideBores(Stop):
    """Stops a particle that is beside any of the bores."""

    def __init__(self, bores: Sequence[Bore]) -> None:
        self._bores = tuple(bores)
        self._text = f"{len(bores)} bore(s)"

    def _surface(self, device: Device, numbers: Numbers, status: int) -> Surface:
        return Surface(outside_bores(numbers), tabulate_bores(self._bores, device, numbers), status)


@functools.lru_cache(maxsize=4)
def tabulate_bores(bores: tuple[Bore, ...], device: Device, numbers: Numbers) -> BoreTable:
    rows = []
    for point, axis, length, squares, first, last in bores:
        bins = len(squares.values)
        rows.append(BoreRow(point, axis, first, last, bins / length, bins - 1.0, squares.on(device)))
    clear = min(max(min(map(_clearance, bores)), 0.0), 1e15)
    return BoreTable(tables.upload_rows(device, signature_of(BoreRow, numbers), rows), len(rows), clear**2)


def _clearance(bore: Bore) -> float:
    ends = bore.point, add_scaled(bore.point, bore.length, bore.axis)
    offset = max(math.hypot(highest(abs(x)), highest(abs(y))) for x, y, _ in ends)
    return 0.999 * math.sqrt(lowest(bore.squares.least)) * lowest(abs(bore.axis[2])) - offset


@jitable
def is_outside(x: Vec, table: BoreTable) -> bool:
    """False for NaN."""
    if not x[0] * x[0] + x[1] * x[1] > table.clear:
        return False
    for k in range(table.length):
        row = read_row(table.rows, k)
        offset = subtract(x, row.point)
        along = dot(offset, row.axis)
        if (row.first <= along) & (along <= row.last):
            across = add_scaled(offset, -along, row.axis)
            place = value_of(along) * row.bins_per_metre
            if dot(across, across) > row.squares[np.int64(place if place < row.last_bin else row.last_bin)]:
                return True
    return False


@functools.cache
def outside_bores(numbers: Numbers) -> Shape:
    """The wall is found by bisection, so the place of a stop has no slopes."""
    cast = scalar_type(numbers.state)

    @jitable
    def meet(a: Vec, b: Vec, t: float, dt: float, table: Any) -> Real:
        if not b[0] * b[0] + b[1] * b[1] > table.clear:
            return cast(MISS)
        if is_outside(a, table):
            return cast(ZERO)
        if not is_outside(b, table):
            return cast(MISS)
        before = cast(ZERO)
        after = cast(ONE)
        for _ in range(_HALVINGS):
            middle = HALF * (before + after)
            if is_outside(add_scaled(a, middle, subtract(b, a)), table):
                after = middle
            else:
                before = middle
        return after

    return Shape(signature_of(BoreTable, numbers), meet)
