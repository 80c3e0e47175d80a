"""A run's faces and screens in device memory, sorted along the axis on which they are best apart."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import (
    Mask,
    choose,
    has_slopes,
    in_any,
    is_nonzero,
    largest_finite,
    numbers_in,
    table_of,
    varies,
    where,
    whole,
    without_slopes,
)
from numgpu.numbers.parameters import Floats, Number, Parameter, stacked, values_of
from numgpu.numbers.projection import in_setting, rebuilt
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
from numgpu.surfaces.face_order import ROUNDINGS, Geometry, ordered
from numgpu.surfaces.faces import TUBE, Face
from numgpu.surfaces.screens import Screen

NO_SCREEN = -1


class Region(NamedTuple):
    """The corners of a box that only steers a search, in m."""

    low: GeometryVec
    high: GeometryVec


class FaceRow(NamedTuple):
    """A Face, whose plane is x · direction = offset; or the plane of the screen with this number.

    It reaches from `begins` to `ends` along the table's axis. `ended` is the greatest `ends` up to this row.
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

    parts = ((*row.bounds.low, *row.bounds.high, *row.direction, row.offset, row.radius) for row in rows)
    table = table_of(list(itertools.chain.from_iterable(parts))).reshape(len(rows), 11, -1).swapaxes(0, 1)
    order = ordered(Geometry(table[:3], table[3:6], table[6:9], table[9], table[10]), epsilon)
    places = zip(order.faces, *map(numbers_in, (order.begins, order.ends, order.ended)), strict=True)
    in_order = [FaceRow(*reach, *_chosen(choices, rows)[3:]) for choices, *reach in places]
    on_device = tables.upload_rows(device, signature_of(FaceRow, numbers), in_order)

    is_tilted = np.count_nonzero(table[6:9], axis=0) > 1
    is_tilted |= np.array([any(map(has_slopes, row.direction)) for row in rows])[:, None]
    place = np.argsort(order.faces, axis=0)
    has_tube = (is_tilted & (order.unbounded <= place) & (place < order.length)).any(axis=0)
    x, y, z = (where(has_tube & (order.axis != k), TUBE, math.inf) for k in range(3))
    counts = np.array([order.length, order.unbounded, order.axis], float)
    length, unbounded, axis = map(whole, numbers_in(counts))
    return FaceTable(on_device, length, unbounded, axis, Region((-x, -y, -z), (x, y, z)), epsilon)


def _chosen(choices: Floats, options: Sequence[Any]) -> Any:
    """`options[choices[s]]` in setting s, of records or of their parts."""
    if len(choices) == 1 or not np.ptp(choices):
        return options[choices[0]]
    used, choices = np.unique(choices, return_inverse=True)
    options = [options[k] for k in used.tolist()]
    if isinstance(options[0], tuple):
        return rebuilt(options[0], [_chosen(choices, parts) for parts in zip(*options, strict=True)])
    if all(type(option) in (int, float, Parameter) for option in options):
        return (
            whole(choose(choices, options))
            if all(type(each) is int for each in options)
            else choose(choices, options)
        )
    return stacked([in_setting(options[k], setting) for setting, k in enumerate(choices.tolist())], "a shape")


@functools.lru_cache(maxsize=4)
def inset_of_kicks(faces: tuple[Face, ...], epsilon: float) -> Number:
    """How far inside its field a kick is given. So a particle on the face has had all of it or none."""
    edges = [(face, kicks) for face in faces if in_any(kicks := _kicks(face))]
    size = largest_finite(*(where(kicks, part, 0.0) for face, kicks in edges for part in face.point))
    return ROUNDINGS * epsilon * size


def _kicks(face: Face) -> Mask:
    """The settings in which it is a solenoid's edge."""
    kicks = is_nonzero(face.solenoid)
    if in_any(kicks) and varies(*face.low):
        return kicks & ~np.isnan(np.broadcast_arrays(*map(values_of, face.low))).any(axis=0)
    return kicks


def _row(face: Face, inset: Number, epsilon: float, device: Device) -> FaceRow:
    point = add_scaled(face.point, where(_kicks(face), inset, 0.0), face.direction)
    margin = inset + 4 * ROUNDINGS * epsilon * largest_finite(*face.low, *face.high, *point)
    low = add_scaled(face.low, -margin, (1, 1, 1))
    high = add_scaled(face.high, margin, (1, 1, 1))
    if varies(*low, *high):
        low, high = (tuple(map(without_slopes, corner)) for corner in (low, high))
    offset = dot(point, face.direction)
    place = offset, face.direction, face.radius, point
    return FaceRow(0, 0, 0, *place, face.solenoid, face.shape.row(device), Region(low, high), NO_SCREEN)
