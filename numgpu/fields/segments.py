"""Magnets along z, each over a range of it: any whose B is linear in x and y, and multipoles that lie apart.

Any number of them add up to one row of segments, end to end. A particle keeps its segment in registers, so a
step through a line of them costs little more than one in a uniform field.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numgpu.fields.sampler import Sampled, Sampler
from numgpu.fields.stretches import folded
from numgpu.numbers.by_setting import common, highest, lowest, rounded, varies
from numgpu.numbers.parameters import Number, NumberVec, in_turn, leading
from numgpu.numbers.roles import Numbers
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import ZERO, Real, Vec, value_of
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import ParameterVec, Pointer, i4, parameter, scalar_type, signature_of
from numgpu.runtime.tables import read_row


class Segment(NamedTuple):
    """From z0, which is inside, to z1, which is not.

    `B` is the linear field on the z axis. `others` counts the fields of other kinds that reach into it. An
    `order` above zero adds a multipole about (x0, y0), which keeps its own axis so that nothing cancels.
    """

    z0: parameter
    z1: parameter
    B: ParameterVec = (0.0, 0.0, 0.0)
    dBy_dx: parameter = 0.0
    dBx_dy: parameter = 0.0
    others: parameter = 0.0
    order: parameter = 0.0
    coefficient: parameter = 0.0
    x0: parameter = 0.0
    y0: parameter = 0.0


_SUMMED = len(Segment._fields)
"""All but z0 and z1, with B as three."""


def placed(segment: Segment, offset: NumberVec, factor: Number) -> Segment:
    x, y, z = offset
    moved = segment._replace(z0=segment.z0 + z, z1=segment.z1 + z)
    if segment.order:
        return moved._replace(coefficient=factor * segment.coefficient, x0=segment.x0 + x, y0=segment.y0 + y)
    Bx, By, Bz = _B(segment, (-x, -y, 0.0))
    B = (factor * Bx, factor * By, factor * Bz)
    return moved._replace(B=B, dBy_dx=factor * segment.dBy_dx, dBx_dy=factor * segment.dBx_dy)


def crowded(magnets: Sequence[Sequence[Segment]]) -> frozenset[int]:
    """The numbers of the multipoles that a line has no room for, since a segment holds only one."""
    spans = [(s.z0, s.z1, k) for k, own in enumerate(magnets) for s in own if s.order]
    may_overlap = _overlapping([(lowest(z0), highest(z1), k) for z0, z1, k in spans])
    if not may_overlap or not varies(*itertools.chain.from_iterable(spans)):
        return may_overlap
    return common(in_turn(_overlapping, spans))


def _overlapping(spans: list[tuple[float, float, int]]) -> frozenset[int]:
    left_out = set()
    reached = -math.inf
    for z0, z1, k in sorted(spans):
        if z0 < reached:
            left_out.add(k)
        else:
            reached = z1
    return frozenset(left_out)


@jitable
def multipole_B(coefficient: Real, order: Any, x: Real, y: Real) -> tuple[Real, Real]:
    """Bx and By, where By + i·Bx = coefficient·(x + i·y)^order."""
    Bx, By = ZERO, coefficient
    for _ in range(order):
        By, Bx = By * x - Bx * y, By * y + Bx * x
    return Bx, By


@jitable
def _B(segment: Segment, x: Vec) -> Vec:
    return segment.B[0] + segment.dBx_dy * x[1], segment.B[1] + segment.dBy_dx * x[0], segment.B[2]


@jitable
def _holds(segment: Segment, x: Vec) -> bool:
    return (x[2] >= segment.z0) & (x[2] < segment.z1)


@functools.cache
def single(numbers: Numbers) -> Sampler:
    """Its parameters are a Segment."""
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, segment: Segment, cache: Any) -> Sampled:
        return zero, (_B(segment, x) if _holds(segment, x) else zero), cache

    return Sampler("magnet", signature_of(Segment, numbers), sample, has_drifts=True, time_independent=True)


class Line(NamedTuple):
    """Segments that cover all z, in order. `last` is the number of the last."""

    segments: Pointer[Segment]
    last: i4


def joined(segments: Sequence[Segment], device: Device, numbers: Numbers) -> tuple[Sampler, Line]:
    """The sum of magnets, which may overlap."""
    ends = [end for segment in segments for end in segment[:2]]
    strengths = [(*segment.B, *segment[3:]) for segment in segments]
    summed = _sums_by_setting if varies(*ends, *itertools.chain.from_iterable(strengths)) else _sums
    edges, sums = summed(ends, strengths, numbers.geometry)
    rows = [
        Segment(z0, z1, (Bx, By, Bz), *rest)
        for (z0, z1), (Bx, By, Bz, *rest) in zip(itertools.pairwise(edges), sums, strict=True)
    ]
    on_device = tables.upload_rows(device, signature_of(Segment, numbers), rows)
    return line(numbers, any(segment.order for segment in segments)), Line(on_device, len(rows) - 1)


_Sums = tuple[list[Number], list[list[Number]]]
"""The edges from −∞ to ∞, and the other numbers between each and the next."""


def _sums(ends: list[float], strengths: Sequence[Sequence[float]], real: str) -> _Sums:
    in_pairs = np.array(ends, real).astype(float).reshape(-1, 2)
    edges = np.unique(np.append(in_pairs, [-math.inf, math.inf]))
    sums = np.zeros((len(edges) - 1, _SUMMED))
    for (first, last), own in zip(np.searchsorted(edges, in_pairs).tolist(), strengths, strict=True):
        sums[first:last] += own
    return edges.tolist(), sums.tolist()


def _sums_by_setting(ends: list[Number], strengths: Sequence[Sequence[Number]], real: str) -> _Sums:
    leading([*ends, *itertools.chain.from_iterable(strengths)])
    stored = {end: rounded(end, lambda values: np.asarray(values, real)) for end in ends}
    return folded([stored[end] for end in ends], strengths, operator.add, [0.0] * _SUMMED)


class _Held(NamedTuple):
    """The cache: a segment and its number."""

    number: Any
    segment: Segment


@jitable
def _segment_at(line: Line, z: Real, before: Any) -> _Held:
    """By bisection, unless it follows the segment that the particle was in before."""
    first = np.int32(0)
    last = np.int32(line.last)
    if before < last:
        following = read_row(line.segments, before + 1)
        if (z >= following.z0) & (z < following.z1):
            first = last = np.int32(before + 1)
    while first < last:
        middle = np.int32((first + last) >> 1)
        if read_row(line.segments, middle).z1 <= z:
            first = np.int32(middle + 1)
        else:
            last = middle
    return _Held(first, read_row(line.segments, first))


@functools.cache
def line(numbers: Numbers, has_multipoles: bool) -> Sampler:
    cast = scalar_type(numbers.parameter)
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def sample(x: Vec, t: Real, line: Line, held: _Held) -> Sampled:
        if not _holds(held.segment, x):
            held = _segment_at(line, x[2], held.number)
        Bx, By, Bz = _B(held.segment, x)
        if has_multipoles and held.segment.order != 0:
            poles = read_row(line.segments, held.number)  # again, so that only the order takes a register
            order = np.int32(value_of(poles.order))
            dBx, dBy = multipole_B(poles.coefficient, order, x[0] - poles.x0, x[1] - poles.y0)
            Bx, By = Bx + dBx, By + dBy
        return zero, (Bx, By, Bz), held

    @jitable
    def nowhere() -> _Held:
        o = cast(zero[0])
        return _Held(np.int32(0), Segment(o, o, (o, o, o), o, o, o, o, o, o, o))

    return Sampler(
        "multipoles" if has_multipoles else "magnets",
        signature_of(Line, numbers),
        sample,
        nowhere,
        cache_size=8,
        has_drifts=True,
        invalidated=jitable(lambda held: nowhere()),
        time_independent=True,
    )
