"""The longest step of a guiding centre that cannot pass over a part of the field unseen.

A centre's steps are not cut at faces, and it comes from any side. So each part has a box that turns with it,
and a step may reach that box and go one stride into it.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from numgpu.fields.adjustment import Adjustment
from numgpu.fields.base import Field, _Adjusted
from numgpu.fields.coil import Coil
from numgpu.fields.extents import Slab
from numgpu.fields.flux import FluxField
from numgpu.fields.series import FieldSeries
from numgpu.fields.strides import CELLS_A_STEP, STEPS_ACROSS
from numgpu.numbers.by_setting import each_setting, highest, maximum, over, where
from numgpu.numbers.parameters import Floats, Number
from numgpu.numbers.roles import plain
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, dot, sqrt, subtract
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, f8, i4, signature_of
from numgpu.surfaces.faces import AXES

_STEPS_ACROSS_PLAIN = 4
"""Through a coil, or a part that has no features between its ends."""
_OF_DISTANCE, _GYRORADII = 1 / 16, 128.0
"""A function has no size of its own. A step in it may be this part of its distance from the origin, or so
many gyroradii."""
_SHORT = 0.25
"""Of a stride. The step after such a one cannot be too long either."""
_NUMBERS = plain("f8")


class Side(NamedTuple):
    """A box reaches from `low` to `high` along `normal`, and its own origin is at `origin`. All are in m."""

    normal: tuple[f8, f8, f8]
    low: f8
    high: f8
    origin: f8
    per_stride: f8


class Zone(NamedTuple):
    """In one that `is_radial`, the stride of `x` is that of the distance from its own z axis."""

    x: Side
    y: Side
    z: Side
    is_radial: i4


class Zones(NamedTuple):
    """No zone limits a step whose length squared is below `short_squared`."""

    rows: Pointer[Zone]
    length: i4
    has_function: i4
    short_squared: f8


@jitable
def _gap(side: Side, x: Vec) -> float:
    along = dot(side.normal, x)
    return max(side.low - along, along - side.high)


@jitable
def _radius(zone: Zone, x: Vec) -> float:
    first, second = dot(zone.x.normal, x) - zone.x.origin, dot(zone.y.normal, x) - zone.y.origin
    return sqrt(first * first + second * second)


@jitable
def overreach(zones: Zones, a: Vec, b: Vec, gyroradius: float) -> float:
    """The step from a to b over the longest that is allowed, or 0 if it is far shorter."""
    way = subtract(b, a)
    squared = dot(way, way)
    most = 0.0
    if zones.has_function:
        room = max(_OF_DISTANCE * _OF_DISTANCE * dot(a, a), _GYRORADII * _GYRORADII * gyroradius * gyroradius)
        if squared > _SHORT * _SHORT * room:
            most = sqrt(squared / room)
    if squared > zones.short_squared:
        for k in range(zones.length):
            zone = tables.read_row(zones.rows, k)
            strides = abs(dot(zone.z.normal, way)) * zone.z.per_stride
            if zone.is_radial:
                strides = max(strides, abs(_radius(zone, b) - _radius(zone, a)) * zone.x.per_stride)
            else:
                strides = max(strides, abs(dot(zone.x.normal, way)) * zone.x.per_stride)
                strides = max(strides, abs(dot(zone.y.normal, way)) * zone.y.per_stride)
            gap = max(_gap(zone.x, a), _gap(zone.y, a), _gap(zone.z, a))
            if gap > 0.0:
                strides /= 1.0 + strides * gap / sqrt(squared)
            most = max(most, strides)
    return most


_known: weakref.WeakKeyDictionary[Field, dict[Device, Zones]] = weakref.WeakKeyDictionary()


def zones_of(field: Field, device: Device) -> Zones:
    on_devices = _known.setdefault(field, {})
    if device not in on_devices:
        found = dict.fromkeys(_zones(field))
        rows = [zone for zone in found if zone and highest(_most_per_stride(zone))]
        short = over(_SHORT, functools.reduce(maximum, map(_most_per_stride, rows), 0.0))
        table = tables.upload_rows(device, signature_of(Zone), rows) if rows else None
        on_devices[device] = Zones(table, len(rows), int(None in found), short * short)
    return on_devices[device]


def _most_per_stride(zone: Zone) -> Number:
    return maximum(maximum(zone.x.per_stride, zone.y.per_stride), zone.z.per_stride)


def _zones(field: Field) -> Iterator[Zone | None]:
    """None stands for a function that has no ends of its own."""
    for term in field._terms():
        if isinstance(term, _Adjusted):
            for zone in _zones(term._inner):
                yield zone and _placed(zone, term._adjustment)
            for window in term._adjustment.slabs((), _NUMBERS):
                low, high = (-math.inf, -math.inf, window.low), (math.inf, math.inf, window.high)
                yield _box(low, high, [size / _steps_across(term) for size in subtract(high, low)])
        elif isinstance(term, FieldSeries):
            for snapshot in term._fields:
                yield from _zones(snapshot)
        else:
            yield _own_zone(term)


def _own_zone(term: Field) -> Zone | None:
    if isinstance(term, Coil):
        return _round_a_coil(term._path)
    low, high = term._bounds(_NUMBERS)
    sizes = subtract(high, low)
    if isinstance(term, FluxField):
        dr, dz = (CELLS_A_STEP * float(nodes[1] - nodes[0]) for nodes in (term._r, term._z))
        return _box(low, high, [dr, dr, dz], is_radial=True)
    if cells := term._cell_grid():
        spacing = np.where(np.greater(cells.shape, 1), cells.spacing, math.inf)
        return _box(low, high, np.minimum(CELLS_A_STEP * spacing, np.divide(sizes, 2)).tolist(), cells.radial)
    if term._detail().in_space and np.isinf(sizes).all():
        return None
    return _box(low, high, [size / _steps_across(term) for size in sizes])


@each_setting
def _round_a_coil(path: Floats) -> Zone:
    first, last = path.min(axis=0), path.max(axis=0)
    _, width, length = np.sort(last - first).tolist()
    return _box(first.tolist(), last.tolist(), [max(width / _STEPS_ACROSS_PLAIN, length / STEPS_ACROSS)] * 3)


def _steps_across(term: Field) -> int:
    return STEPS_ACROSS if term._detail().in_space and not term._cell_grid() else _STEPS_ACROSS_PLAIN


def _box(
    low: Sequence[Number], high: Sequence[Number], strides: Sequence[Number], is_radial: bool = False
) -> Zone:
    x, y, z = (
        Side(axis, first, last, 0.0, 1 / where(stride > 0, stride, math.inf))
        for axis, first, last, stride in zip(AXES, low, high, strides, strict=True)
    )
    return Zone(x, y, z, int(is_radial))


def _placed(zone: Zone, adjustment: Adjustment) -> Zone:
    x, y, z = (_moved(side, adjustment) for side in zone[:3])
    return Zone(x, y, z, zone.is_radial)


def _moved(side: Side, adjustment: Adjustment) -> Side:
    slabs = Slab(*side[:3]), Slab(side.normal, side.origin, side.origin)
    ends, origin, *_ = adjustment.slabs(slabs, _NUMBERS)
    return Side(*ends, 0.5 * (origin.low + origin.high), side.per_stride)
