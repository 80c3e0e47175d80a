"""A run's faces and screens in device memory, sorted along the axis on which they are best apart."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numgpu.numbers.by_setting import (
    Mask,
    highest,
    in_any,
    is_nonzero,
    largest_finite,
    lowest,
    varies,
    where,
    without_slopes,
)
from numgpu.numbers.parameters import Number, values_of
from numgpu.numbers.roles import Numbers
from numgpu.physics.primitives import add_scaled, dot
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import (
    GeometryVec,
    ParameterVec,
    Pointer,
    geometry,
    i4,
    parameter,
    signature_of,
)
from numgpu.surfaces.edge_shapes import EdgeRow
from numgpu.surfaces.face_merging import merged
from numgpu.surfaces.faces import TUBE, Face, reach_in_tube
from numgpu.surfaces.screens import Screen

NO_SCREEN = -1
_LONG = 8
_ROUNDINGS = 16
"""How many units of the last place cover all that rounding does to a position on its way to a face."""


class Region(NamedTuple):
    """The corners of a box that only steers a search, in m."""

    low: GeometryVec
    high: GeometryVec


class FaceRow(NamedTuple):
    """A Face, whose plane is x · direction = offset; or the plane of the screen with this number.

    It reaches from `begins` to `ends` along the table's axis. `ended` is the greatest `ends` up to this row.
    Those three and the order of the rows cover all settings.
    """

    begins: geometry
    ends: geometry
    ended: geometry
    offset: parameter
    direction: ParameterVec
    radius: geometry
    point: ParameterVec
    solenoid: parameter
    shape: EdgeRow
    bounds: Region
    screen: i4


class FaceTable(NamedTuple):
    """The first `unbounded` rows count everywhere. The reaches of the others hold within `tube`."""

    rows: Pointer[FaceRow]
    length: i4
    unbounded: i4
    axis: i4
    tube: Region
    epsilon: geometry


_NO_FACES = FaceTable(None, 0, 0, 2, Region((-math.inf,) * 3, (math.inf,) * 3), 0.0)


def tabulate_faces(
    faces: Sequence[Face], screens: Sequence[Screen], device: Device, numbers: Numbers
) -> FaceTable:
    if not faces and not screens:
        return _NO_FACES
    planes = tuple(Face(screen.point, screen.normal) for screen in screens)
    return _tabulate(tuple(faces), planes, device, numbers)


@functools.lru_cache(maxsize=4)
def _tabulate(
    faces: tuple[Face, ...], screens: tuple[Face, ...], device: Device, numbers: Numbers
) -> FaceTable:
    """The next run through the same line need not do this again."""
    epsilon = float(np.finfo(numbers.geometry).eps)
    inset = inset_of_kicks(faces, epsilon)
    rows = [_row(face, inset, epsilon, device) for face in merged(faces)]
    rows += [_row(plane, 0, 0, device)._replace(screen=k) for k, plane in enumerate(screens)]

    axis, reaches = min(
        ((axis, [_reach(row, axis, epsilon) for row in rows]) for axis in (2, 0, 1)),
        key=lambda choice: _rows_at_a_point(choice[1]),
    )
    rows = [FaceRow._make(reach + row[2:]) for row, reach in zip(rows, reaches, strict=True)]
    unbounded, bounded = _by_reach(rows)
    greatest_ends = itertools.accumulate((row.ends for row in bounded), max)
    bounded = [
        FaceRow(row.begins, row.ends, ended, *row[3:])
        for row, ended in zip(bounded, greatest_ends, strict=True)
    ]

    is_tilted = any(sum(in_any(is_nonzero(part)) for part in row.direction) > 1 for row in bounded)
    x, y, z = (TUBE if is_tilted and k != axis else math.inf for k in range(3))
    on_device = tables.upload_rows(device, signature_of(FaceRow, numbers), unbounded + bounded)
    return FaceTable(on_device, len(rows), len(unbounded), axis, Region((-x, -y, -z), (x, y, z)), epsilon)


@functools.lru_cache(maxsize=4)
def inset_of_kicks(faces: tuple[Face, ...], epsilon: float) -> Number:
    """How far inside its field a kick is given. So a particle on the face has had all of it or none."""
    edges = [(face, kicks) for face in faces if in_any(kicks := _kicks(face))]
    size = largest_finite(*(where(kicks, part, 0.0) for face, kicks in edges for part in face.point))
    return _ROUNDINGS * epsilon * size


def _by_reach(rows: Sequence[FaceRow]) -> tuple[list[FaceRow], list[FaceRow]]:
    """The rows that count everywhere, and the others in order.

    A search visits all that begin within a row's reach, so a long row is cheaper among the first.
    """
    everywhere = [row for row in rows if not math.isfinite(row.ends - row.begins)]
    finite = sorted((row for row in rows if math.isfinite(row.ends - row.begins)), key=lambda row: row[:2])
    begins = [row.begins for row in finite]
    in_order: list[FaceRow] = []
    for k, row in enumerate(finite):
        covered = bisect.bisect_right(begins, row.ends) - k
        (everywhere if covered * covered > _LONG * len(finite) else in_order).append(row)
    return everywhere, in_order


def _kicks(face: Face) -> Mask:
    """The settings in which it is a solenoid's edge."""
    kicks = is_nonzero(face.solenoid)
    if in_any(kicks) and varies(*face.low):
        return kicks & ~np.isnan(np.broadcast_arrays(*map(values_of, face.low))).any(axis=0)
    return kicks


def _row(face: Face, inset: Number, epsilon: float, device: Device) -> FaceRow:
    point = add_scaled(face.point, where(_kicks(face), inset, 0.0), face.direction)
    margin = inset + 4 * _ROUNDINGS * epsilon * largest_finite(*face.low, *face.high, *point)
    low = add_scaled(face.low, -margin, (1, 1, 1))
    high = add_scaled(face.high, margin, (1, 1, 1))
    if varies(*low, *high):
        low, high = (tuple(map(without_slopes, corner)) for corner in (low, high))
    offset = dot(point, face.direction)
    place = offset, face.direction, face.radius, point
    return FaceRow(0, 0, 0, *place, face.solenoid, face.shape.row(device), Region(low, high), NO_SCREEN)


def _reach(row: FaceRow, axis: int, epsilon: float) -> tuple[float, float]:
    low = lowest(row.bounds.low[axis])
    high = highest(row.bounds.high[axis])
    if not in_any(is_nonzero(row.radius)):
        first, last = reach_in_tube(row.direction, row.offset, row.offset, axis)
        low = max(low, lowest(first))
        high = max(low, min(high, highest(last)))
    margin = 4 * _ROUNDINGS * epsilon * max(abs(low), abs(high))
    return low - margin, high + margin


def _rows_at_a_point(reaches: Sequence[tuple[float, float]]) -> float:
    """How many a particle has to look at, on average."""
    bounded = [reach for reach in reaches if math.isfinite(reach[1] - reach[0])]
    if not bounded:
        return len(reaches)
    lows, highs = zip(*bounded, strict=True)
    return len(reaches) - len(bounded) + (sum(highs) - sum(lows)) / (max(highs) - min(lows) or 1)
