"""Make one face of those that lie on one surface and touch, as the sides of maps that stand end to end do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from numgpu.checks import Vector
from numgpu.numbers.by_setting import (
    from_values,
    is_nonzero,
    rounded,
    varies,
    where,
)
from numgpu.numbers.parameters import Floats, Number, leading, values_of
from numgpu.physics.primitives import add_scaled, dot
from numgpu.surfaces.faces import Face, is_present

_DIGITS = 14
"""Lengths that agree to so many are the same but for rounding."""
_TINY = 1e-200


def merged(faces: Sequence[Face]) -> list[Face]:
    """In the order given. A solenoid's edges stay as they are, since each gives a kick."""
    parts = [
        part
        for face in faces
        for part in (*face.point, *face.direction, *face.low, *face.high, face.solenoid, face.radius)
    ]
    if varies(*parts):
        return _merged_by_setting(faces, len(values_of(leading(parts))))
    kept = dict(enumerate(faces))
    on_surface: dict[tuple[float, ...], list[int]] = {}
    for k, face in kept.items():
        if not face.solenoid:
            on_surface.setdefault(_surface_of(face), []).append(k)
    for group in on_surface.values():
        last, *others = sorted(group, key=lambda k: faces[k].low[::-1])
        for k in others:
            if _touch(kept[last], faces[k]):
                kept[last] = _union(kept[last], kept.pop(k))
            else:
                last = k
    return list(kept.values())


def _surface_of(face: Face) -> tuple[Number, ...]:
    along = dot(face.point, face.direction)
    if face.is_round:
        return *face.direction, face.radius, *add_scaled(face.point, -along, face.direction)
    return *face.direction, 0.0, _to_digits(along), 0.0, 0.0


def _to_digits(length: Number) -> Number:
    if varies(length):
        exponent = np.floor(np.log10(abs(length.values) + _TINY))
        scales = np.float_power(10.0, _DIGITS - 1 - exponent)
        return rounded(length, lambda values: np.rint(values * scales) / scales)
    scale = 10.0 ** (_DIGITS - 1 - math.floor(math.log10(abs(length) + _TINY)))
    return round(length * scale) / scale


def _touch(a: Face, b: Face) -> bool:
    pairs = zip(a.low + b.low, b.high + a.high, strict=True)
    return all(low <= high or math.isclose(low, high, rel_tol=10.0**-_DIGITS) for low, high in pairs)


def _union(a: Face, b: Face) -> Face:
    low: Vector = min(a.low[0], b.low[0]), min(a.low[1], b.low[1]), min(a.low[2], b.low[2])
    high: Vector = max(a.high[0], b.high[0]), max(a.high[1], b.high[1]), max(a.high[2], b.high[2])
    return a._replace(low=low, high=high)


def _merged_by_setting(faces: Sequence[Face], settings: int) -> list[Face]:
    """Each setting merges what it would alone, by the faces' boxes. Faces whose slopes differ stay apart."""
    low = _stacked([face.low for face in faces], settings)
    high = _stacked([face.high for face in faces], settings)
    motions: dict[tuple[bytes, ...], int] = {}
    keys = []
    for face, corner in zip(faces, low, strict=True):
        surface = _surface_of(face)
        motion = motions.setdefault(tuple(map(_slopes_as_key, surface)), len(motions))
        is_alone = is_nonzero(face.solenoid) | np.isnan(corner).any(axis=0)
        keys.append((*surface, where(is_alone, math.nan, motion)))
    surfaces = _stacked(keys, settings)

    by_surface = [key for key in surfaces.swapaxes(0, 1) if _differs(key)] or [surfaces[:, 0]]
    order = np.lexsort([*filter(_differs, low.swapaxes(0, 1)), *by_surface], axis=0)
    is_same = np.all([np.diff(np.take_along_axis(key, order, 0), axis=0) == 0 for key in by_surface], axis=0)
    for rank in np.flatnonzero(is_same.any(axis=1)):
        at = np.flatnonzero(is_same[rank])
        a, b = order[rank, at], order[rank + 1, at]
        touch = _reaches(low[a, :, at], high[b, :, at]) & _reaches(low[b, :, at], high[a, :, at])
        a, b, at = a[touch], b[touch], at[touch]
        low[a, :, at] = np.minimum(low[a, :, at], low[b, :, at])
        high[a, :, at] = np.maximum(high[a, :, at], high[b, :, at])
        low[b, :, at] = high[b, :, at] = math.nan
        order[rank + 1, at] = a
    boxes = ([tuple(map(from_values, corner)) for corner in corners] for corners in (low, high))
    kept = (face._replace(low=a, high=b) for face, a, b in zip(faces, *boxes, strict=True))
    return list(filter(is_present, kept))


def _stacked(rows: Sequence[Sequence[Number]], settings: int) -> Floats:
    """Indexed by row, part and setting."""
    return np.array([[np.broadcast_to(values_of(part), settings) for part in row] for row in rows], float)


def _slopes_as_key(number: Number) -> bytes:
    slopes = getattr(number, "slopes", None)
    return (slopes + 0.0).tobytes() if slopes is not None and slopes.any() else b""


def _differs(key: Floats) -> Any:
    return (key != key[0, 0]).any()


def _reaches(low: Floats, high: Floats) -> Any:
    """`_touch` for corners of the shape (n, 3)."""
    return (low - high <= 10.0**-_DIGITS * np.maximum(abs(low), abs(high))).all(axis=1)
