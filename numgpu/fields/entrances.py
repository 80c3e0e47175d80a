"""The faces at which a field's B begins across a plane, and which therefore give a radial kick.

The flux that enters there has to come from the side, as div B = 0. It is taken to come evenly from all round
the field's own z axis, so the kick follows from the mean of B over the disc within the particle's radius.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from numgpu.checks import Vector
from numgpu.errors import AccuracyError
from numgpu.fields.segments import Segment
from numgpu.grid import Floats
from numgpu.numbers.by_setting import in_any, is_nonzero, rounded, simplified_vector, where
from numgpu.numbers.parameters import Number, NumberVec, stacked, values_of
from numgpu.numbers.projection import results_by_setting, settings_in
from numgpu.physics.primitives import add_scaled, cross, dot, scale
from numgpu.surfaces.curves import Curve
from numgpu.surfaces.edge_shapes import RADII, EdgeShape
from numgpu.surfaces.faces import AXES, Face

JUST_INSIDE = 1e-10
"""How far behind a plane a field is read, in m, since it may itself begin there to within rounding."""
_ANGLES = 0.1 + np.linspace(0, math.tau, 12, endpoint=False)
_CANCELS = 1e-6
"""A mean round the axis that is below this share of the values is rounding."""
_MOST_REMEMBERED = 256

Entrances = Callable[[Face], tuple[Face, ...]]
"""A field's hook: the faces that it would have if it began at a plane, on the side to which that points."""
NormalB = Callable[[Floats, Vector], Floats]
"""B along a direction at points of shape (3, ...). It is NaN where the field has ended sideways."""

_remembered: weakref.WeakKeyDictionary[Any, dict[Any, tuple[Face, ...]]] = weakref.WeakKeyDictionary()


def centred(plane: Face, x: float = 0.0, y: float = 0.0) -> Face:
    """With its point on the line along z through x and y or, if it nearly lies along that line, near it."""
    normal = plane.direction
    is_across = abs(values_of(normal[2])) > 0.5
    base = (x, y, 0.0)
    height = dot(plane.point, normal) - dot(base, normal)
    towards = tuple(
        where(is_across, along_z, part) for along_z, part in zip((0, 0, 1.0), normal, strict=True)
    )
    return Face(add_scaled(base, height / where(is_across, normal[2], 1.0), towards), normal)


def just_inside(plane: Face) -> NumberVec:
    return add_scaled(plane.point, JUST_INSIDE, plane.direction)


def is_between(z: Number, z0: Number, z1: Number) -> Any:
    return (values_of(z0) < values_of(z)) & (values_of(z) < values_of(z1))


def uniform(plane: Face, B: NumberVec) -> tuple[Face, ...]:
    normal = plane.direction
    across = dot(B, normal)
    foot = scale(dot(plane.point, normal), normal)
    return (Face(foot, normal, solenoid=across),) if in_any(is_nonzero(across)) else ()


def of_segments(segments: Iterable[Segment], plane: Face) -> tuple[Face, ...]:
    face = centred(plane)
    z = just_inside(face)[2]
    return tuple(
        kick._replace(point=face.point)
        for segment in segments
        for kick in only_where(is_between(z, segment.z0, segment.z1), uniform(face, segment.B))
    )


def only_where(mask: Any, faces: Iterable[Face]) -> tuple[Face, ...]:
    """The faces, which the other settings lack."""

    def kept(corner: NumberVec) -> NumberVec:
        return tuple(where(mask, part, math.nan) for part in corner)

    return tuple(face._replace(low=kept(face.low), high=kept(face.high)) for face in faces if in_any(mask))


def with_kicks(faces: Iterable[Face], entrances: Entrances) -> tuple[Face, ...]:
    """The faces round a field, of which those at its ends along z give the kicks that they must."""
    kept: list[Face] = []
    for face in faces:
        kicks: tuple[Face, ...] = ()
        if face.direction == AXES[2] and not face.is_round:
            is_first = face.point[2] == face.low[2]
            kicks = entrances(Face(face.point, face.direction if is_first else (0.0, 0.0, -1.0)))
        kept += [kick._replace(low=face.low, high=face.high) for kick in kicks] or [face]
    return tuple(kept)


def by_setting(
    owner: Any, plane: Face, measure: Callable[..., tuple[Face, ...]], *more: Any, version: Any = None
) -> tuple[Face, ...]:
    """`measure(plane, *more)`, whose arguments may differ by setting.

    If they do not, `owner` remembers the result for each `version`.
    """
    numbers = (*plane.point, *plane.direction)
    if not (settings := settings_in((numbers, more))):
        known = _remembered.setdefault(owner, {})
        if (numbers, version) not in known:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            known[numbers, version] = measure(plane, *more)
        return known[numbers, version]
    each = results_by_setting(measure, (Face(*plane[:2]), *more), {}, range(settings))
    if any(each) and any(in_any(is_nonzero(rounded(part, np.zeros_like))) for part in numbers):
        raise AccuracyError(
            "the kick where this field's Bz is cut off has no slopes: cut it at a fixed place in the field, "
            "and move both together with shifted"
        )
    return tuple(map(_of_all_settings, itertools.zip_longest(*each)))


def _of_all_settings(each: tuple[Face | None, ...]) -> Face:
    """From that of each setting, or None for one that lacks it."""
    absent = next(filter(None, each))._replace(low=(math.nan,) * 3, high=(math.nan,) * 3, solenoid=0.0)
    face = stacked([own or absent for own in each], "the edge of a field")
    point, direction, low, high = map(simplified_vector, face[:4])
    return Face(point, direction, low, high, solenoid=face.solenoid, shape=face.shape)


def probed(field: Any, t: float = 0.0) -> NormalB:
    return lambda points, normal: np.tensordot(normal, field.at(*points, t)[1], 1)


def measured(plane: Face, normal_B: NormalB, radius: float, ends_there: bool) -> tuple[Face, ...]:
    """About the plane's point, out to a radius at which the field `ends_there` or else goes on as it is.

    A complex B gives two faces, a quarter of a turn apart.
    """
    means = disc_means(plane, normal_B, radius * RADII)
    faces = []
    for part, turns in ((means.real, 0.0), (means.imag, -0.25)):
        if B := float(part[np.abs(part).argmax()]):
            shares = np.append(part / B, 0.0 if ends_there else part[-1] / B)
            shape = EdgeShape(Curve(shares), radius) if np.ptp(shares) > 1e-12 else EdgeShape()
            faces.append(plane._replace(solenoid=B, shape=shape._replace(turns=turns)))
    return tuple(faces)


def disc_means(plane: Face, normal_B: NormalB, radii: Floats) -> Floats:
    """The mean within each of the radii, which rise from zero."""
    normal = np.array(plane.direction)
    first = np.eye(3)[np.abs(normal).argmin()]
    first -= (first @ normal) * normal
    first /= math.hypot(*first)
    second = np.array(cross(plane.direction, first))
    spokes = np.outer(first, np.cos(_ANGLES)) + np.outer(second, np.sin(_ANGLES))
    points = np.reshape(just_inside(plane), (3, 1, 1)) + spokes[:, None] * radii[:, None]
    B = normal_B(points, plane.direction)
    if not B.any():
        return np.zeros(len(radii))
    is_known = np.isfinite(B)
    B = np.where(is_known, B, 0)
    rings = B.sum(axis=1) / np.maximum(is_known.sum(axis=1), 1)
    rings[np.abs(rings) <= _CANCELS * np.abs(B).max(axis=1)] = 0
    fluxes = np.cumsum((rings[1:] + rings[:-1]) / 2 * np.diff(radii**2))
    return np.append(rings[0], fluxes / radii[1:] ** 2)
