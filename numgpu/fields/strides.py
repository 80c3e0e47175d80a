"""The longest step that cannot pass over any feature of a field, by the place along z.

An estimate of the error sees only what a step's stages sample. So a step has to be short beside a map's
cells and a period, even where it has met no field yet.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import weakref
from typing import Any, NamedTuple

import numpy as np

from numgpu.fields.base import Field
from numgpu.fields.extents import Slab
from numgpu.fields.stretches import folded
from numgpu.numbers.by_setting import (
    choose,
    highest,
    in_any,
    maximum,
    minimum,
    numbers_in,
    over,
    rounded,
    table_of,
    varies,
    where,
    whole,
)
from numgpu.numbers.parameters import Number, values_of
from numgpu.numbers.roles import plain
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import C, floor
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, f8, i4, signature_of
from numgpu.surfaces.faces import reach_in_tube

Span = tuple[Number, Number]
CELLS_A_STEP = 3.5
"""A step's stages are at most half of it apart, so one of them falls in the two cells round any node."""
STEPS_ACROSS = 64
"""The fewest steps through a bounded field that has no cells."""
STEPS_A_PERIOD = 4
AMONG_KINKS = 0.01
"""The factor on the tolerance in a map of order 1. The estimate of a step's error hardly sees a kink."""
_NO_KINKS = 0.0, 0.0
_ON_A_KINK = 1e-5
"""Of the way from one kink to the next."""


class Stride(NamedTuple):
    """Below `z_end`, a step goes at most so far along x, y, z and c·t, with `rigour` times the tolerance.

    The finest map there has kinks along z, of which one is at `kink`. With none, `kink_spacing` is 0.
    """

    z_end: f8
    x: f8
    y: f8
    z: f8
    ct: f8
    rigour: f8
    kink: f8
    kink_spacing: f8


class Strides(NamedTuple):
    """Rows that cover all z, in order. `last` is the number of the last."""

    rows: Pointer[Stride]
    last: i4


@jitable
def stride_at(strides: Any, z: float) -> Any:
    """The row that holds z, of Strides or of a table like them."""
    first = np.int32(0)
    last = np.int32(strides.last)
    while first < last:
        middle = np.int32((first + last) >> 1)
        if tables.read_row(strides.rows, middle).z_end <= z:
            first = np.int32(middle + 1)
        else:
            last = middle
    return tables.read_row(strides.rows, first)


@jitable
def way_to_kink(stride: Stride, z: float, is_rising: bool) -> float:
    """How far the next kink is along z. A step that ends there has a smooth field throughout."""
    place = (z - stride.kink) / stride.kink_spacing
    place = (place if is_rising else -place) + _ON_A_KINK
    return (floor(place) + 1.0 - place + _ON_A_KINK) * stride.kink_spacing


_known: weakref.WeakKeyDictionary[Field, dict[Device, Strides]] = weakref.WeakKeyDictionary()


def strides_of(field: Field, device: Device) -> Strides:
    on_devices = _known.setdefault(field, {})
    if device not in on_devices:
        rows = _tabulate(field)
        on_devices[device] = Strides(tables.upload_rows(device, signature_of(Stride), rows), len(rows) - 1)
    return on_devices[device]


def has_unbounded_detail(field: Field) -> bool:
    """Whether a part may have features, and has no size by which to limit a step."""
    return any(
        term._detail().in_space and not (term._cell_grid() or term._slabs(plain("f8")))
        for term in field._terms()
    )


def span_of(slabs: tuple[Slab, ...]) -> Span:
    """Where along z a term with these slabs lies."""
    reaches = [(-math.inf, math.inf), *(reach_in_tube(*slab, 2) for slab in slabs)]
    firsts, lasts = zip(*reaches, strict=True)
    return functools.reduce(maximum, firsts), functools.reduce(minimum, lasts)


def least_along_z(limited: list[tuple[Span, list[Number]]], free: list[float]) -> list[tuple[Number, Any]]:
    """The end of each stretch of z, with the least of each limit there. A span includes its ends."""
    spans = [(z0 - 1e-12 * abs(z0), _just_past(z1 + 1e-12 * abs(z1))) for (z0, z1), _ in limited]
    limits = [own for _, own in limited]
    if varies(*itertools.chain(*spans, *limits)):
        edges, rows = folded(list(itertools.chain(*spans)), limits, minimum, free)
        return list(zip(edges[1:], rows, strict=True))
    edges = sorted({-math.inf, math.inf}.union(*spans))
    least = np.full((len(edges) - 1, len(free)), free)
    for (z0, z1), own in zip(spans, limits, strict=True):
        inside = slice(bisect.bisect_left(edges, z0), bisect.bisect_left(edges, z1))
        least[inside] = np.minimum(least[inside], own)
    return list(zip(edges[1:], least.tolist(), strict=True))


def _just_past(z: Number) -> Number:
    return rounded(z, lambda values: np.nextafter(values, math.inf))


def _tabulate(field: Field) -> list[Stride]:
    terms = [term for term in field._terms() if term._detail().in_space or highest(term._timing().frequency)]
    kinks = [*map(_kinks, terms), _NO_KINKS]
    spacings, places = (table_of([each[k] for each in kinks]) for k in range(2))
    order = np.lexsort(np.broadcast_arrays(places, np.where(spacings > 0, spacings, math.inf)), axis=0)
    ranks = numbers_in(np.argsort(order, axis=0).astype(float))
    limited = [
        (span_of(term._slabs(plain("f8"))), [*_limits(term), ranks[k]]) for k, term in enumerate(terms)
    ]
    rows = []
    for end, (*limits, rank) in least_along_z(limited, [math.inf] * 4 + [1.0, len(terms)]):
        finest = order[values_of(whole(rank)), np.arange(order.shape[1])]
        spacing, place = (choose(finest, [each[k] for each in kinks]) for k in range(2))
        rows.append(Stride._make((end, *limits, place, spacing)))
    return rows


def _kinks(term: Field) -> tuple[Number, Number]:
    """Their spacing along z, and the place of one. On uneven or tilted nodes that is only a guess."""
    cells, count = term._cell_grid(), term._detail().kinks
    has_kinks = cells and count and in_any(cells.shape[2] > 1)
    return (cells.spacing[2] / count, cells.origin[2]) if cells and has_kinks else _NO_KINKS


def _limits(term: Field) -> list[Number]:
    """In a Stride's order."""
    detail = term._detail()
    cells = term._cell_grid()
    lengths = [math.inf] * 3
    for normal, low, high in term._slabs(plain("f8")) if detail.in_space else ():
        for k in range(3):
            limits = (normal[k] != 0) & (high > low)
            across = (high - low) / where(limits, abs(normal[k]), 1.0) / (1 if cells else STEPS_ACROSS)
            lengths[k] = minimum(lengths[k], where(limits, across, math.inf))
    if cells:
        for k, axis in enumerate((0, 0, 2) if cells.radial else range(3)):
            if in_any(cells.shape[axis] > 1):
                lengths[k] = minimum(lengths[k], CELLS_A_STEP * cells.spacing[axis])
    return [
        *lengths,
        over(C, STEPS_A_PERIOD * term._timing().frequency),
        AMONG_KINKS if detail.kinks else 1.0,
    ]
