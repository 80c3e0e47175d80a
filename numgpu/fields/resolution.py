"""What a given step has to resolve in a field, by the place along z: a lens's focusing, and a map's shape."""

from __future__ import annotations

import functools
import math
import weakref
from typing import NamedTuple

from numgpu.fields.base import Field
from numgpu.fields.fineness import LEAST_CELLS
from numgpu.fields.strides import least_along_z, span_of
from numgpu.numbers.by_setting import (
    Mask,
    highest,
    in_any,
    lowest,
    maximum,
    minimum,
    over,
    where,
)
from numgpu.numbers.parameters import values_of
from numgpu.numbers.roles import plain
from numgpu.runtime import tables
from numgpu.runtime.device import Device
from numgpu.runtime.records import Pointer, f8, i4, signature_of

FEWEST_STEPS_ACROSS = 16
"""Along z, through a map or a function that has ends."""
MOST_PARTS = 10_000
"""Of divided steps in a field that varies in space: 130 gyrations, in which an orbit may drift by 1%."""


class Reach(NamedTuple):
    """Below `z_end`, a step goes at most `z` along z. The other two are the greatest of the Details."""

    z_end: f8
    z: f8
    gradient: f8
    thickness: f8


class Resolution(NamedTuple):
    """Rows that cover all z, in order, and the extremes of two columns. `last` is the last row's number.

    Steps may be divided for as long as `most_parts` of their parts take.
    """

    rows: Pointer[Reach]
    last: i4
    z: f8
    gradient: f8
    most_parts: f8 = math.inf


ANY_STEP = Resolution(None, 0, math.inf, 0.0)
_known: weakref.WeakKeyDictionary[Field, dict[Device, Resolution]] = weakref.WeakKeyDictionary()


def resolution_of(field: Field, device: Device) -> Resolution:
    on_devices = _known.setdefault(field, {})
    if device not in on_devices:
        on_devices[device] = _tabulate(field, device)
    return on_devices[device]


def _tabulate(field: Field, device: Device) -> Resolution:
    limited = []
    has_detail: Mask = False
    for term in field._terms():
        detail = term._detail()
        matters = detail.in_space | (values_of(detail.gradient) != 0) | (values_of(detail.fineness) != 0)
        has_detail = has_detail | matters
        if in_any(matters):
            z0, z1 = span_of(term._slabs(plain("f8")))
            z = where(z1 > z0, (z1 - z0) / FEWEST_STEPS_ACROSS, math.inf) if detail.in_space else math.inf
            if cells := term._cell_grid():
                z = maximum(z, LEAST_CELLS * cells.spacing[2])
            z = minimum(z, over(1.0, detail.fineness))
            if highest(detail.gradient) or lowest(z) < math.inf:
                limited.append(((z0, z1), [z, -detail.gradient, -detail.thickness]))
    most_parts = where(has_detail, float(MOST_PARTS), math.inf)
    if not limited:
        return ANY_STEP._replace(most_parts=most_parts)
    least = least_along_z(limited, [math.inf, 0.0, 0.0])
    rows = [Reach(end, z, -gradient, -thickness) for end, (z, gradient, thickness) in least]
    table = tables.upload_rows(device, signature_of(Reach), rows)
    z = functools.reduce(minimum, (row.z for row in rows))
    gradient = functools.reduce(maximum, (row.gradient for row in rows))
    return Resolution(table, len(rows) - 1, z, gradient, most_parts)
