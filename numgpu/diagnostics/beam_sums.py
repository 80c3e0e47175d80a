"""All that is kept of a beam's particles, from one read, and how two such states merge.

The seven variables are x, y, z, ux, uy, uz and γ − 1. Their sums are taken about a centre within the beam, so
that nothing cancels however far the beam is from the origin.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu.numbers.by_setting import minimum
from numgpu.particles.columns import SpeciesColumns, charge_and_mass
from numgpu.particles.energies import gamma_and_excess
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec
from numgpu.runtime.access import Vectors, load
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, flag, i1, i8, real, signature_of, u1

Values = tuple[float, ...]

VARIABLES = 7
# Plain sums: 1, w, w², wq, wm(γ − 1) and wqβz.
COUNT = 0
WEIGHT = 1
WEIGHT2 = 2
CHARGE = 3
ENERGY = 4
FLOW = 5
# For each variable v, with its centre c: Σw(v − c), c, and the extrema.
FIRST = 6
CENTRE: int = FIRST + VARIABLES
LEAST: int = CENTRE + VARIABLES
GREATEST: int = LEAST + VARIABLES
# Σw(v − c)(v′ − c′): the upper triangle of phase space row by row, and then γ with itself.
SECOND: int = GREATEST + VARIABLES
WIDTH: int = SECOND + 22

_LANES = 256
_BATCH = 4


def elements(n: int) -> int:
    """The reduction's length for n particles. An element is four of them, so that their loads overlap."""
    tiles, rest = n // (_LANES * _BATCH), n % (_LANES * _BATCH)
    return tiles * _LANES + minimum(rest, _LANES)


@jitable
def start(state: Pointer) -> None:
    for k in range(WIDTH):
        state[k] = 0.0
    for k in range(VARIABLES):
        state[LEAST + k], state[GREATEST + k] = math.inf, -math.inf


@jitable
def _seven(state: Pointer, k: int) -> Values:
    return state[k], state[k + 1], state[k + 2], state[k + 3], state[k + 4], state[k + 5], state[k + 6]


@jitable
def _minus(a: Values, b: Values) -> Values:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3], a[4] - b[4], a[5] - b[5], a[6] - b[6]


@jitable
def _times(s: float, a: Values) -> Values:
    return s * a[0], s * a[1], s * a[2], s * a[3], s * a[4], s * a[5], s * a[6]


@jitable
def _add_row(state: Pointer, slot: int, factor: float, row: Values) -> None:
    for k in range(len(row)):
        state[slot + k] += factor * row[k]


@jitable
def _add_products(state: Pointer, a: Values, b: Values) -> None:
    _add_row(state, SECOND, a[0], b[0:6])
    _add_row(state, SECOND + 6, a[1], b[1:6])
    _add_row(state, SECOND + 11, a[2], b[2:6])
    _add_row(state, SECOND + 15, a[3], b[3:6])
    _add_row(state, SECOND + 18, a[4], b[4:6])
    state[SECOND + 20] += a[5] * b[5]
    state[SECOND + 21] += a[6] * b[6]


@jitable
def _move_centre(state: Pointer, centre: Values) -> None:
    step = _minus(_seven(state, CENTRE), centre)
    _add_products(state, _seven(state, FIRST), step)
    _add_row(state, FIRST, state[WEIGHT], step)
    _add_products(state, step, _seven(state, FIRST))
    for k in range(VARIABLES):
        state[CENTRE + k] = centre[k]


@jitable
def _widen(state: Pointer, least: Values, greatest: Values, counts: bool) -> None:
    for k in range(VARIABLES):
        low, high = state[LEAST + k], state[GREATEST + k]
        state[LEAST + k] = least[k] if counts & (least[k] < low) else low
        state[GREATEST + k] = greatest[k] if counts & (greatest[k] > high) else high


@jitable
def _take_in(state: Pointer, values: Values, w: float, counts: bool) -> None:
    """A particle that does not count comes with no weight. Branching around it would delay its loads."""
    # Centre on a particle that outweighs all before it, so that a light outlier is never the centre.
    if abs(w) > abs(state[WEIGHT]):
        _move_centre(state, values)
    offset = _minus(values, _seven(state, CENTRE))
    weighted = _times(w, offset)
    _add_row(state, FIRST, 1.0, weighted)
    _add_products(state, weighted, offset)
    _widen(state, values, values, counts)
    state[COUNT] += 1.0 if counts else 0.0
    state[WEIGHT] += w
    state[WEIGHT2] += w * w


@jitable
def _or_zeros(counts: bool, row: Values) -> Vec:
    return (
        np.float64(row[0]) if counts else 0.0,
        np.float64(row[1]) if counts else 0.0,
        np.float64(row[2]) if counts else 0.0,
    )


@jitable
def merge(state: Pointer, other: Pointer) -> None:
    """Take in `other`, which is changed. Both move to the heavier one's mean, which lies within the union."""
    mine = abs(state[WEIGHT]) >= abs(other[WEIGHT])
    weight = state[WEIGHT] if mine else other[WEIGHT]
    first = _seven(state, FIRST) if mine else _seven(other, FIRST)
    centre = _seven(state, CENTRE) if mine else _seven(other, CENTRE)
    centre = _minus(centre, _times(-1.0 / weight if abs(weight) > 1e-300 else 0.0, first))
    _move_centre(state, centre)
    _move_centre(other, centre)
    _widen(state, _seven(other, LEAST), _seven(other, GREATEST), True)
    for k in range(CENTRE):
        state[k] += other[k]
    for k in range(SECOND, WIDTH):
        state[k] += other[k]


class Beam(NamedTuple):
    """n particles, of which those count that the `mask` has, if `masked`.

    A slice is the n particles whose indices stand in `order` from `first` on.
    """

    position: Vectors
    momentum: Vectors
    weight: Pointer[real]
    status: Pointer[i1]
    species: SpeciesColumns
    n: i8
    include_stopped: flag = False
    masked: flag = False
    mask: Pointer[u1] = None
    order: Pointer[i8] = None
    first: i8 = 0


@functools.cache
def beam_moments(real: str, of: str) -> Reduction:
    """`of` a "beam", or of a "slice", whose FLOW is summed too."""
    sliced = of == "slice"

    @jitable
    def read(place: int, args: Beam) -> tuple[Any, ...]:
        i = min(place, args.n - 1)
        if sliced:
            i = args.order[args.first + i]
        flags = (place < args.n, args.status[i], args.mask[i] if args.masked else np.uint8(1))
        return i, flags, load(args.position, i), load(args.momentum, i), args.weight[i]

    @jitable
    def take(state: Pointer, particle: tuple[Any, ...], args: Beam) -> None:
        i, (exists, status, chosen), position, momentum, weight = particle
        counts = exists & (chosen != 0) & ((status == 0) | (args.include_stopped != 0))
        x = _or_zeros(counts, position)
        u = _or_zeros(counts, momentum)
        w = np.float64(weight) if counts else 0.0
        gamma, excess = gamma_and_excess(u)
        _take_in(state, (x[0], x[1], x[2], u[0], u[1], u[2], excess), w, counts)
        q, m = charge_and_mass(args.species, i)
        state[CHARGE] += w * q
        state[ENERGY] += w * m * excess
        if sliced:
            state[FLOW] += w * q * (u[2] / gamma)

    @jitable
    def add(state: Pointer, element: int, args: Beam) -> None:
        place = (element & -_LANES) * _BATCH + (element & (_LANES - 1))
        a = read(place, args)
        b = read(place + _LANES, args)
        c = read(place + 2 * _LANES, args)
        d = read(place + 3 * _LANES, args)
        take(state, a, args)
        take(state, b, args)
        take(state, c, args)
        take(state, d, args)

    signature = signature_of(Beam, real=real)
    return Reduction(f"{of}_moments_{real}", signature, "f8", WIDTH, start, add, merge, unroll=1)
