"""Where a shifted or rotated thing lies in the lab."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numgpu.checks import Vector
from numgpu.numbers import by_setting
from numgpu.numbers.by_setting import (
    from_values,
    highest,
    in_any,
    lowest,
    rounded,
    simplified_vector,
    varies,
)
from numgpu.numbers.parameters import Number, NumberVec, values_of
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, cross, dot, scale, subtract
from numgpu.runtime.records import ParameterVec

_ROUNDING = 1e-15
"""Less than this in a rotation matrix is zero, so that a quarter turn keeps a box a box."""


class Frame(NamedTuple):
    """Its origin and its three axes, in the lab's coordinates."""

    origin: ParameterVec = (0.0, 0.0, 0.0)
    x: ParameterVec = (1.0, 0.0, 0.0)
    y: ParameterVec = (0.0, 1.0, 0.0)
    z: ParameterVec = (0.0, 0.0, 1.0)


@jitable
def point_in(frame: Frame, point: Vec) -> Vec:
    """A point of the lab, in the frame's coordinates."""
    offset = subtract(point, frame.origin)
    return dot(offset, frame.x), dot(offset, frame.y), dot(offset, frame.z)


@jitable
def vector_from(frame: Frame, vector: Vec) -> Vec:
    """A vector of the frame, in the lab's components."""
    return add_scaled(add_scaled(scale(vector[0], frame.x), vector[1], frame.y), vector[2], frame.z)


def in_lab(frame: Frame, vector: NumberVec) -> NumberVec:
    """`vector_from` on the host."""
    return _combined(vector, frame[1:])


def point_from(frame: Frame, point: NumberVec) -> NumberVec:
    return _combined((1.0, 1.0), (frame.origin, in_lab(frame, point)))


def _combined(factors: Sequence[Number], vectors: Sequence[NumberVec]) -> NumberVec:
    """The sum of factor × vector, in order. It skips the plain zeros, which most terms are."""
    sums: list[Number] = [0.0, 0.0, 0.0]
    for factor, vector in zip(factors, vectors, strict=True):
        if _is(factor, 0.0):
            continue
        for k, part in enumerate(vector):
            if not _is(part, 0.0):
                term = part if _is(factor, 1.0) else factor if _is(part, 1.0) else factor * part
                sums[k] = term if _is(sums[k], 0.0) else sums[k] + term
    return simplified_vector((sums[0], sums[1], sums[2]))


def _is(number: Number, value: float) -> bool:
    return type(number) is float and number == value


def box_from(frame: Frame, low: NumberVec, high: NumberVec) -> tuple[NumberVec, NumberVec]:
    """The lab's box round a box of the frame, whose bounds may be infinite. It has no slopes."""
    reach = _reach_by_setting if varies(*low, *high, *frame.origin, *frame.x, *frame.y, *frame.z) else _reach
    (x0, x1), (y0, y1), (z0, z1) = (reach(along, low, high) for along in zip(*frame, strict=True))
    return (x0, y0, z0), (x1, y1, z1)


def _reach(along: Sequence[float], low: Vector, high: Vector) -> tuple[float, float]:
    """`along` has the parts of a frame's origin and axes along one axis of the lab."""
    first = last = 0.0
    for part, a, b in zip(along[1:], low, high, strict=True):
        if part:
            first += part * (a if part > 0 else b)
            last += part * (b if part > 0 else a)
    return along[0] + first, along[0] + last


def _reach_by_setting(along: Sequence[Number], low: NumberVec, high: NumberVec) -> tuple[Number, Number]:
    first = last = 0.0
    for part, *ends in zip(*(map(values_of, each) for each in (along[1:], low, high)), strict=True):
        if not in_any(is_turned := part != 0):
            continue
        if _is(ends[0], -math.inf) and _is(ends[1], math.inf) and np.all(is_turned):
            return -math.inf, math.inf
        a, b = (part * np.where(is_turned, end, 0.0) for end in ends)
        first = first + np.minimum(a, b)
        last = last + np.maximum(a, b)
    return from_values(values_of(along[0]) + first), from_values(values_of(along[0]) + last)


def covering(low: NumberVec, high: NumberVec) -> tuple[Vector, Vector]:
    """The box round those of all settings."""
    return (lowest(low[0]), lowest(low[1]), lowest(low[2])), (
        highest(high[0]),
        highest(high[1]),
        highest(high[2]),
    )


def nested(outer: Frame, inner: Frame) -> Frame:
    """The lab's view of a frame that is given within another."""
    return Frame(point_from(outer, inner.origin), *(_rounded(in_lab(outer, axis)) for axis in inner[1:]))


def turned(axis: NumberVec, angle: Number) -> Frame:
    """The lab's frame after a right-handed turn about a unit vector, by Rodrigues' formula."""
    cos = by_setting.cos(angle)
    sin = by_setting.sin(angle)
    axes = []
    for part, unit in zip(axis, Frame()[1:], strict=True):
        along = scale(part, axis)
        axes.append(_rounded(_combined((1.0, cos, sin), (along, subtract(unit, along), cross(axis, unit)))))
    return Frame((0.0, 0.0, 0.0), *axes)


def _rounded(axis: NumberVec) -> NumberVec:
    x, y, z = (
        rounded(part, lambda values: np.where(abs(values) > _ROUNDING, values, 0.0))
        if varies(part)
        else part * (abs(part) > _ROUNDING) + 0.0
        for part in axis
    )
    return simplified_vector((x, y, z))
