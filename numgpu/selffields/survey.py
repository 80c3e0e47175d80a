"""Measure the bunch in its rest frame, without the strays."""

from __future__ import annotations

import functools
import math

from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import gamma_squared
from numgpu.physics.primitives import Vec, add, positive_sqrt, reciprocal
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, f8, signature_of
from numgpu.selffields.frame import (
    GAIN,
    GAMMA,
    IS_LAID,
    MOMENTUM,
    WINDOW,
    Frame,
    along_axes,
    at_rest,
    vector_at,
)
from numgpu.selffields.sources import Sources, read_source

# Sums over the charged particles. The weight is the size of the charge.
COUNT, WEIGHT, CHARGE, X, X_SQUARED, STRAY_COUNT, STRAY_WEIGHT = 0, 1, 2, 3, 6, 9, 10
ACROSS_SQUARED, ALONG_SQUARED = 11, 12
"""The parts of β² in the rest frame."""
_SUMS = 13
# Then the greatest −x and x along each axis: of the particles that are present, and of those that wait.
PRESENT, WAITING = 13, 19
RETURNED = 23
"""The greatest size of x or y among the particles that have returned to the cathode."""
WIDTH = 24


@jitable
def _start(state: Pointer[f8]) -> None:
    for k in range(WIDTH):
        state[k] = 0.0 if k < _SUMS else -math.inf


@jitable
def _merge(state: Pointer[f8], other: Pointer[f8]) -> None:
    for k in range(_SUMS):
        state[k] += other[k]
    for k in range(_SUMS, WIDTH):
        state[k] = other[k] if other[k] > state[k] else state[k]


@jitable
def _take_in(state: Pointer[f8], at: int, x: float) -> None:
    state[at] = -x if -x > state[at] else state[at]
    state[at + 1] = x if x > state[at + 1] else state[at + 1]


@jitable
def _add_moments(state: Pointer[f8], axis: int, weight: float, x: float) -> None:
    state[X + axis] += weight * x
    state[X_SQUARED + axis] += weight * x * x
    _take_in(state, PRESENT + 2 * axis, x)


@jitable
def _speeds_squared(frame: Frame, lab: Vec) -> tuple[float, float]:
    """A particle's β² in the rest frame, across and along, written so that nothing cancels at a high γ."""
    u = along_axes(frame, lab)
    gamma = positive_sqrt(gamma_squared(u))
    across = u[0] * u[0] + u[1] * u[1]
    own = frame[GAMMA] * u[2]
    frames = frame[MOMENTUM] * gamma
    along = own - frames
    if own * frames > 1:
        along = (u[2] * u[2] - frame[MOMENTUM] * frame[MOMENTUM] * (1 + across)) * reciprocal(own + frames)
    per_gamma_squared = reciprocal(1 + across + along * along)
    return across * per_gamma_squared, along * along * per_gamma_squared


@jitable
def _is_laid(args: Sources) -> bool:
    return args.frame[IS_LAID] != 0


@jitable
def _add(state: Pointer[f8], i: int, args: Sources) -> None:
    frame = args.frame
    if _is_laid(args):
        return
    source = read_source(i, args)
    x = at_rest(frame, source.x)
    weight = abs(source.charge)
    count = 1.0 if weight > 0 else 0.0
    if source.is_waiting & (args.cathode.given != 0):
        _take_in(state, WAITING, x[0])
        _take_in(state, WAITING + 2, x[1])
    if source.has_returned:
        state[RETURNED] = max(state[RETURNED], max(abs(x[0]), abs(x[1])))
    if not source.is_present:
        return
    if (abs(x[0]) > frame[WINDOW]) | (abs(x[1]) > frame[WINDOW + 1]) | (abs(x[2]) > frame[WINDOW + 2]):
        state[STRAY_COUNT] += count
        state[STRAY_WEIGHT] += weight
        return
    state[COUNT] += count
    state[WEIGHT] += weight
    state[CHARGE] += source.charge
    across, along = _speeds_squared(frame, add(source.u, vector_at(frame, GAIN)))
    state[ACROSS_SQUARED] += weight * across
    state[ALONG_SQUARED] += weight * along
    _add_moments(state, 0, weight, x[0])
    _add_moments(state, 1, weight, x[1])
    _add_moments(state, 2, weight, x[2])


@functools.cache
def survey(real: str) -> Reduction:
    """It reads nothing once the grid has been laid."""
    signature = signature_of(Sources, real=real)
    return Reduction(
        f"space_charge_survey_{real}",
        signature,
        "f8",
        WIDTH,
        _start,
        _add,
        _merge,
        unroll=1,
        is_needless=_is_laid,
        max_registers=128,
        most_blocks=256,
    )
