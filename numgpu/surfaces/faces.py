"""The surfaces at which a field jumps, and at which a step is therefore cut."""

from __future__ import annotations

import math
from typing import NamedTuple

from numgpu.checks import Vector
from numgpu.numbers.by_setting import (
    in_any,
    is_nonzero,
    lowest,
    maximum,
    minimum,
    varies,
    where,
    without_slopes,
)
from numgpu.numbers.parameters import Number, NumberVec, values_of
from numgpu.surfaces.edge_shapes import EdgeShape
from numgpu.surfaces.frames import Frame, box_from, in_lab, point_from

ORIGIN = (0.0, 0.0, 0.0)
AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
TUBE = 1.0
"""A tilted plane has no end along an axis, so it is looked up by its part within this many m of that axis."""


class Face(NamedTuple):
    """A plane through `point` with the normal `direction` or, with a `radius`, a cylinder about that line.

    Only its part in the box from `low` to `high` counts. `solenoid` is the B along that line, in T, that
    begins at a plane and lies on the side to which its normal points; `shape` says how it varies. The box
    has no slopes, and holds a NaN in the settings that lack the face. `thickness` is the length of the field
    that begins here, where that is known. `is_inside` says whether that B holds the face itself.
    """

    point: NumberVec
    direction: NumberVec
    low: NumberVec = (-math.inf,) * 3
    high: NumberVec = (math.inf,) * 3
    radius: Number = 0.0
    solenoid: Number = 0.0
    shape: EdgeShape = EdgeShape()
    thickness: Number = 0.0
    is_inside: bool = True

    @property
    def is_round(self) -> bool:
        return varies(self.radius) or self.radius != 0


def is_present(face: Face) -> bool:
    """Whether any setting has it."""
    return not any(math.isnan(lowest(part)) for part in face.low)


def at_z(z: Number, thickness: Number = 0.0) -> Face:
    return Face((0.0, 0.0, z), AXES[2], thickness=without_slopes(thickness))


def of_box(low: Vector, high: Vector) -> tuple[Face, ...]:
    """The sides of a box. An infinite bound has none."""
    return tuple(
        Face((corner[k] * axis[0], corner[k] * axis[1], corner[k] * axis[2]), axis, low, high)
        for k, axis in enumerate(AXES)
        for corner in (low, high)
        if math.isfinite(corner[k])
    )


def of_ring(r_low: float, r_high: float, z_low: float, z_high: float) -> tuple[Face, ...]:
    """The walls and ends of a ring about the z axis. A zero or infinite radius or an infinite z has none."""
    low = (-r_high, -r_high, z_low)
    high = (r_high, r_high, z_high)
    ends = [at_z(z)._replace(low=low, high=high) for z in (z_low, z_high) if math.isfinite(z)]
    walls = [Face(ORIGIN, AXES[2], low, high, r) for r in (r_low, r_high) if 0 < r < math.inf]
    return (*ends, *walls)


def cylinder(radius: Number, z_low: Number, z_high: Number) -> Face:
    """A wall about the z axis."""
    return Face(ORIGIN, AXES[2], (-radius, -radius, z_low), (radius, radius, z_high), radius)


def placed(face: Face, frame: Frame, factor: Number) -> Face:
    """A face that is given in a frame, of a field that is scaled by a factor."""
    low, high = box_from(frame, face.low, face.high)
    direction = in_lab(frame, face.direction)
    point = point_from(frame, face.point)
    kicks = in_any(is_nonzero(face.solenoid))
    if not (
        kicks or face.is_round or varies(*direction)
    ):  # it may then be the same in all settings of a scan
        x, y, z = (part if along else 0.0 for part, along in zip(point, direction, strict=True))
        point = x, y, z
    solenoid = factor * face.solenoid if kicks else 0.0
    return face._replace(point=point, direction=direction, low=low, high=high, solenoid=solenoid)


def reach_in_tube(normal: NumberVec, low: Number, high: Number, axis: int) -> tuple[Number, Number]:
    """How far along an axis the points with low ≤ x · normal ≤ high reach, within TUBE of that axis."""
    is_across = values_of(normal[axis]) != 0
    along = where(is_across, normal[axis], 1.0)
    lean = where(is_across, TUBE * (abs(normal[axis - 1]) + abs(normal[axis - 2])), math.inf)
    first = without_slopes((low - lean) / along)
    last = without_slopes((high + lean) / along)
    return minimum(first, last), maximum(first, last)
