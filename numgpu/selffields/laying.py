"""Lay the grid over a group, from the 8th and 16th moments on each side of its centre.

Their ratio tells a hard edge from a tail. The grid ends just past the one, and at 4 σ of a Gaussian. Unlike
the outermost particle, they are smooth in the inputs, and strays beyond 7 σ do not count.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import dot
from numgpu.runtime.access import vector_at
from numgpu.runtime.kernels import Loop, Reduction
from numgpu.runtime.records import Pointer, f8, flag, signature_of
from numgpu.selffields import frame as at
from numgpu.selffields import notes
from numgpu.selffields.block import LAYER
from numgpu.selffields.frame import Cathode, Nodes, at_rest, greatest, inverse, ramp, times
from numgpu.selffields.green import FILTER, plan_terms
from numgpu.selffields.notes import keep_worst
from numgpu.selffields.sources import Sources, read_source
from numgpu.selffields.sums import summing

_FADES = 5.5, 7.0
_MARGIN = 1.17
"""A uniform ball then just fits."""
WIDTH = 12
"""Each axis has the two moments of its lower side and those of its upper side."""


class InFrame(NamedTuple):
    sources: Sources
    frame: Pointer[f8]


@jitable
def _add_powers(state: Pointer[f8], first: int, weight: float, x: float) -> None:
    fourth = (x * x) * (x * x)
    eighth = fourth * fourth
    lower, upper = weight * eighth if x < 0 else 0.0, 0.0 if x < 0 else weight * eighth
    state[first] += lower
    state[first + 1] += lower * eighth
    state[first + 2] += upper
    state[first + 3] += upper * eighth


@jitable
def _add(state: Pointer[f8], i: int, args: InFrame) -> None:
    source = read_source(i, args.sources)
    x = times(at_rest(args.frame, source.x), inverse(vector_at(args.frame, at.SIGMAS)))
    farthest = greatest((abs(x[0]), abs(x[1]), abs(x[2])))
    if source.strength != 0 and farthest < _FADES[1]:
        weight = abs(source.strength) * (1 - ramp(farthest, _FADES[0], _FADES[1]))
        _add_powers(state, 0, weight, x[0])
        _add_powers(state, 4, weight, x[1])
        _add_powers(state, 8, weight, x[2])


@functools.cache
def edges(real: str) -> Reduction:
    return summing(f"edges_{real}", signature_of(InFrame, real=real), WIDTH, _add)


class LayGrid(NamedTuple):
    sums: Pointer[f8]
    nodes: Nodes
    cathode: Cathode
    is_coasting: flag
    block: Pointer[f8]
    frame: Pointer[f8]
    notes: Pointer[f8]


@jitable
def _edge(sums: Pointer[f8], first: int) -> float:
    """In σ: the 16th moment's root, times its ratio to the 8th's."""
    ratio = sums[first + 1] / sums[first] if sums[first] > 0 else 0.0
    return _MARGIN * math.sqrt(math.sqrt(math.sqrt(ratio)))


@jitable
def _lay_grid(_: int, args: LayGrid) -> None:
    frame, nodes = args.frame, args.nodes
    if math.isnan(frame[at.INV_CELL]):
        frame[at.IMAGE_WEIGHT] = 0.0
        return
    for axis in range(3):
        count = nodes.x if axis == 0 else nodes.y if axis == 1 else nodes.z
        sigma, least = frame[at.SIGMAS + axis], frame[at.LEAST_REACH + axis]
        low = math.hypot(sigma * _edge(args.sums, 4 * axis), least)
        if axis == 2 and args.cathode.given:  # the layer's particles need every group's field
            height = frame[at.TO_REST + 8] * (frame[at.CENTRE + 2] - args.cathode.z)
            low += min(1.0, 4 * args.block[LAYER]) * frame[at.IMAGE_WEIGHT] * max(height - low, 0.0)
        cell = (low + math.hypot(sigma * _edge(args.sums, 4 * axis + 2), least)) / (count - 3)
        if axis == 2 and args.is_coasting:
            cell = low = FILTER[0] * 4 / 3 * frame[at.SEMI_AXES + 2]
        frame[at.INV_CELL + axis] = 1 / cell
        frame[at.CORNER + axis] = -low - cell
        far = times(vector_at(frame, at.TO_REST + 3 * axis), vector_at(frame, at.CENTRE))
        keep_worst(
            args.notes, notes.CELLS_FROM_ORIGIN, math.sqrt(dot(far, far)) / cell if sigma > least else 0.0
        )
    if frame[at.IMAGE_WEIGHT] > 0:
        cathode = frame[at.TO_REST + 8] * (args.cathode.z - frame[at.CENTRE + 2])
        frame[at.IMAGE_SHIFT] = 2 * (cathode - frame[at.CORNER + 2]) * frame[at.INV_CELL + 2] - (nodes.z - 1)
    plan_terms(frame, nodes)


LAY_GRID = Loop("space_charge_grid", signature_of(LayGrid), _lay_grid, threads=32)
