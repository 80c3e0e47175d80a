"""Give every particle its shares in the groups of a mixture."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.grid import Floats
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, dot, reciprocal, scale, subtract
from numgpu.runtime.access import vector_at
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, Slots, f8, i8, signature_of
from numgpu.selffields.accuracy.mixture import FOREIGN, MOST_GROUPS, RAPIDITY_SPREAD, Mixture
from numgpu.selffields.frame import applied, matrix_at, ramp
from numgpu.selffields.sources import Sources, read_source

_slots = Slots()
_LEVEL, _CENTRE, _WHITENING, _RAPIDITY = _slots(), _slots(3), _slots(9), _slots(3)
_ROW = _slots.size
_COUNT, _HAS_REST, _DIRECTION = 0, 1, 2
"""In the first row. A row for each group follows."""
_NEGLIGIBLE = 1e-12


def packed(mixture: Mixture | None, has_rest: bool) -> Floats:
    """No mixture is one group. That of the rest comes first, and has all who wait at a cathode too.

    Without it, each particle goes to the groups that are nearest to it.
    """
    table = np.zeros((1 + MOST_GROUPS, _ROW))
    table[0, _COUNT] = 1
    if mixture:
        table[0, : _DIRECTION + 3] = len(mixture.groups), has_rest, *mixture.direction
        for row, group in zip(table[1:], mixture.groups, strict=False):
            row[:] = np.concatenate([np.ravel(part) for part in group])
    return table


def groups_in(table: Any) -> Any:
    return table[0, _COUNT] + table[0, _HAS_REST]


class Share(NamedTuple):
    """Write the shares in one `group`. The first must come first: it leaves what all need in the scratch."""

    sources: Sources
    table: Pointer[f8]
    group: i8
    log_totals: Pointer[f8]
    foreign: Pointer[f8]
    shares: Pointer[f8]


@jitable
def _rapidity(u: Vec, direction: Vec) -> Vec:
    """As `mixture.rapidities`."""
    along = dot(u, direction)
    across = add_scaled(u, -along, direction)
    size = math.sqrt(dot(across, across) + 1e-30)
    return add_scaled(
        scale(math.asinh(size) / size, across), math.asinh(along / math.hypot(1.0, size)), direction
    )


@jitable
def _squared_distance(table: Pointer[f8], group: int, x: Vec, rapidity: Vec) -> float:
    row = _ROW * (1 + group)
    offset = applied(matrix_at(table, row + _WHITENING), subtract(x, vector_at(table, row + _CENTRE)))
    slip = scale(1 / RAPIDITY_SPREAD, subtract(rapidity, vector_at(table, row + _RAPIDITY)))
    return dot(offset, offset) + dot(slip, slip)


@jitable
def _share(i: int, args: Share) -> None:
    source = read_source(i, args.sources)
    table = args.table
    count = np.int64(table[_COUNT])
    rapidity = _rapidity(scale(reciprocal(source.inv_gamma), source.beta), vector_at(table, _DIRECTION))
    if args.group == 0:
        highest, nearest, total = -math.inf, math.inf, 0.0
        for group in range(count):
            distance = _squared_distance(table, group, source.x, rapidity)
            level = table[_ROW * (1 + group) + _LEVEL] - 0.5 * distance
            total = (
                total * math.exp(highest - level) + 1
                if level > highest
                else total + math.exp(level - highest)
            )
            highest, nearest = max(highest, level), min(nearest, distance)
        args.log_totals[i] = highest + math.log(total)
        is_waiting = source.is_at_cathode and not source.presence > 0
        args.foreign[i] = table[_HAS_REST] * (1.0 if is_waiting else ramp(nearest, FOREIGN[0], FOREIGN[1]))
    own: Any = args.group - np.int64(table[_HAS_REST])
    share = args.foreign[i] if own < 0 else 0.0
    if 0 <= own < count:
        level = table[_ROW * (1 + own) + _LEVEL] - 0.5 * _squared_distance(table, own, source.x, rapidity)
        share = (1 - args.foreign[i]) * math.exp(min(level - args.log_totals[i], 0.0))
    args.shares[i] = share if share > _NEGLIGIBLE else 0.0


@functools.cache
def sharing(real: str) -> Loop:
    return Loop(f"space_charge_share_{real}", signature_of(Share, real=real), _share, grain=1 << 12)
