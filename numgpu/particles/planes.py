"""A plane with axes of its own, in which a screen shows a beam."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks
from numgpu.numbers import parameter_checks
from numgpu.numbers.by_setting import each_setting
from numgpu.numbers.parameters import as_array, in_turn
from numgpu.numbers.roles import plain
from numgpu.particles.columns import Columns
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import dot
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import signature_of
from numgpu.surfaces.frames import Frame, point_in


class SeenPlane(NamedTuple):
    """A plane through `point` (m), with a `normal` of length 1."""

    point: checks.Vector
    normal: checks.Vector

    @classmethod
    def of(cls, plane: Any) -> SeenPlane:
        if not (hasattr(plane, "point") and hasattr(plane, "normal")):
            raise TypeError(f"plane must be a numgpu.Plane or Screen, not {checks.describe(plane)}")
        normal = _unit(parameter_checks.vector("normal", plane.normal))
        return cls(parameter_checks.vector("point", plane.point), normal)


@each_setting
def _unit(given: checks.Vector) -> checks.Vector:
    normal = np.array(given)
    if not normal.any():
        raise ValueError("the plane's normal must not be zero")
    length = math.hypot(*normal)
    x, y, z = (normal if math.isclose(length, 1, rel_tol=1e-15) else normal / length).tolist()
    return x, y, z


def axes_about(direction: Any) -> np.ndarray[Any, Any]:
    """Three unit vectors as rows: a horizontal one (normal to y), the one upwards of it, and `direction`.

    For +z these are x, y and z, and along ±y the first is x. The leading axes of `direction` are kept.
    """
    along = direction / np.linalg.norm(direction, axis=-1, keepdims=True)
    across = np.cross((0.0, 1.0, 0.0), along)
    length = np.linalg.norm(across, axis=-1, keepdims=True)
    is_vertical = length < 1e-12
    across = np.where(is_vertical, (1.0, 0.0, 0.0), across / np.where(is_vertical, 1.0, length))
    return np.stack([across, np.cross(along, across), along], axis=-2)


def change_frame(columns: Columns, plane: SeenPlane) -> None:
    """Put positions and momenta in the plane's coordinates, in place."""
    frame = Frame(plane.point, *map(tuple, in_turn(axes_about, as_array(plane.normal)).tolist()))
    args = ChangeFrame(columns.position, columns.momentum, frame)
    columns.device.foreach(change_frame_kernel(columns.real), columns.n, args)


class ChangeFrame(NamedTuple):
    position: Vectors
    momentum: Vectors
    frame: Frame


@jitable
def _change_frame(i: int, args: ChangeFrame) -> None:
    frame = args.frame
    u = load(args.momentum, i)
    store(args.position, i, point_in(frame, load(args.position, i)))
    store(args.momentum, i, (dot(u, frame.x), dot(u, frame.y), dot(u, frame.z)))


@functools.cache
def change_frame_kernel(real: str) -> Loop:
    return Loop(f"change_frame_{real}", signature_of(ChangeFrame, plain(real)), _change_frame)
