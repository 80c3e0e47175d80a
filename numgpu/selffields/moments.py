"""The means and covariances of a group, weighted by the size of each charge.

They are updated about the running mean, so a small bunch keeps its digits far from the origin.
"""

from __future__ import annotations

import functools

from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import Vec, add_scaled, dot, reciprocal, subtract
from numgpu.runtime.access import set_vector, vector_at
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, Slots, f8, signature_of
from numgpu.selffields.sources import Sources, read_source
from numgpu.selffields.sums import summing

State = Pointer[f8]

_slots = Slots()
WEIGHT, X, BETA = _slots(), _slots(3), _slots(3)
SPOT_WEIGHT, SPOT = _slots(), _slots(2)
"""Of the particles that wait on the cathode or have ended there."""
_SUMS = _slots.size
SQUARES, PRODUCTS = _slots(3), _slots(3)
"""About the mean: xx, yy and zz, and then yz, zx and xy."""
BETA_SQUARES, SPOT_SQUARES, INV_GAMMA_SQUARES = _slots(), _slots(), _slots()
CHARGE = _slots()
WHOLE_WEIGHT = _slots()
"""Of all groups, with the stopped and the unborn."""
COUNT, NON_FINITE, BEHIND = _slots(), _slots(), _slots()
WIDTH = _slots.size


@jitable
def _grown(state: State, at: int, weight: float) -> tuple[float, float]:
    """Add a weight. Give its part of the total, and the factor of its squared offset from the old mean."""
    before = state[at]
    state[at] = before + weight
    part = weight * reciprocal(before + weight) if before > 0.0 else 1.0
    return part, part * before


@jitable
def _take_in(state: State, weight: float, x: Vec, beta: Vec) -> None:
    part, factor = _grown(state, WEIGHT, weight)
    d = subtract(x, vector_at(state, X))
    slip = subtract(beta, vector_at(state, BETA))
    set_vector(state, X, add_scaled(vector_at(state, X), part, d))
    set_vector(state, BETA, add_scaled(vector_at(state, BETA), part, slip))
    squares, products = (d[0] * d[0], d[1] * d[1], d[2] * d[2]), (d[1] * d[2], d[2] * d[0], d[0] * d[1])
    set_vector(state, SQUARES, add_scaled(vector_at(state, SQUARES), factor, squares))
    set_vector(state, PRODUCTS, add_scaled(vector_at(state, PRODUCTS), factor, products))
    state[BETA_SQUARES] += factor * dot(slip, slip)


@jitable
def _take_in_spot(state: State, weight: float, x: float, y: float) -> None:
    part, factor = _grown(state, SPOT_WEIGHT, weight)
    dx, dy = x - state[SPOT], y - state[SPOT + 1]
    state[SPOT] += part * dx
    state[SPOT + 1] += part * dy
    state[SPOT_SQUARES] += factor * (dx * dx + dy * dy)


@jitable
def _add(state: State, i: int, sources: Sources) -> None:
    source = read_source(i, sources)
    weight = abs(source.strength)
    state[WHOLE_WEIGHT] += abs(source.charge)
    if weight > 1e-200:
        _take_in(state, weight, source.x, source.beta)
        state[INV_GAMMA_SQUARES] += weight * source.inv_gamma * source.inv_gamma
        state[CHARGE] += source.strength
        state[COUNT] += 1.0
    if source.presence < 1.0:
        state[NON_FINITE] += 1.0 if source.is_non_finite else 0.0
        state[BEHIND] += 1.0 if source.is_behind else 0.0
        absent = abs(source.charge) * (1.0 - source.presence)
        if source.is_at_cathode and absent > 1e-200:
            _take_in_spot(state, absent, source.x[0], source.x[1])


@jitable
def _merge(state: State, other: State) -> None:
    if other[WEIGHT] > 0.0:
        _take_in(state, other[WEIGHT], vector_at(other, X), vector_at(other, BETA))
    if other[SPOT_WEIGHT] > 0.0:
        _take_in_spot(state, other[SPOT_WEIGHT], other[SPOT], other[SPOT + 1])
    for k in range(_SUMS, WIDTH):
        state[k] += other[k]


@functools.cache
def moments(real: str) -> Reduction:
    return summing(f"moments_{real}", signature_of(Sources, real=real), WIDTH, _add, _merge)
