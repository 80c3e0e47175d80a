"""Refuse a field whose faces lie so close together that rounding would decide its length."""

from __future__ import annotations

import functools

import numpy as np

from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import (
    call_where,
    in_any,
    is_nonzero,
    largest_finite,
    minimum,
    where,
    without_slopes,
)
from numgpu.surfaces.face_table import inset_of_kicks
from numgpu.surfaces.faces import Face

_MOST_ERROR = {"f8": 1e-3, "f4": 2e-2}
"""The share of a length that rounding may take."""
_ROUNDINGS = 4


@functools.lru_cache(maxsize=4)
def require_resolved(faces: tuple[Face, ...], real: str, step: float = 1.0) -> None:
    """`step` is the longest in m, which counts up to 1 m: a cut is rounded as the step's ends are."""
    epsilon = float(np.finfo(real).eps)
    inset = without_slopes(inset_of_kicks(faces, epsilon))
    for face in faces:
        if not in_any(is_nonzero(face.thickness)):
            continue
        distance = largest_finite(*face.point)
        error = _ROUNDINGS * epsilon * (distance + minimum(step, 1.0))
        least = (error + where(is_nonzero(face.solenoid), 2 * inset, 0.0)) / _MOST_ERROR[real]
        call_where(
            (face.thickness > 0) & (face.thickness < least), _refuse, face.thickness, distance, least, real
        )


def _refuse(thickness: float, distance: float, least: float, real: str) -> None:
    raise AccuracyError(
        f"a field {thickness:.3g} m long, {distance:.6g} m from the origin, is lost in the rounding of "
        f"{np.dtype(real).name} positions: make it at least {2 * least:.1g} m long and as much "
        f"weaker{', or use float64 particles' * (real == 'f4')}"
    )
