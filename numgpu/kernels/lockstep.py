"""Tracking on the CPU: a batch of particles takes each step together, one in each lane of a vector.

One particle's step is a single chain of loads, roots and divisions, each waiting for the last, which leaves a
core mostly idle. Only uneventful steps are taken here. Whatever else happens to a particle is left to the
kernel's body, from that step on. The Loop must not be `fused`: then both round alike, and no bit depends on
which of them took a step.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from numgpu.kernels.access import load, store
from numgpu.kernels.sampling import Args, Sampler
from numgpu.kernels.spec import Batch, Pointer, scalar_type
from numgpu.kernels.stepping import species_factors
from numgpu.kernels.stopping import Crossing
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import ONE, ZERO, C, Real, Vec, add_scaled

LANES = 32
_FEWEST = 4
"""With fewer particles left, the body is quicker."""

# The scratch is rows of LANES numbers, three for a vector. x, u and 1/γ are there before and after the step.
_X, _U, _INV_GAMMA, _AFTER = 0, 3 * LANES, 6 * LANES, 7 * LANES
_FACTORS, _MIDDLE, _E, _B, _REALS = (2 * _AFTER + 3 * LANES * k for k in range(5))
_OWNER, _RESUME, _INTEGERS = (LANES * k for k in range(3))


@jitable
def _get(reals: Pointer, at: int) -> Vec:
    return reals[at], reals[at + LANES], reals[at + 2 * LANES]


@jitable
def _put(reals: Pointer, at: int, value: Vec) -> None:
    reals[at], reals[at + LANES], reals[at + 2 * LANES] = value


@jitable
def _put_state(reals: Pointer, at: int, x: Vec, u: Vec, inv_gamma: Real) -> None:
    _put(reals, at + _X, x)
    _put(reals, at + _U, u)
    reals[at + _INV_GAMMA] = inv_gamma


@functools.cache
def _step_of_all(sampler: Sampler, kick: Callable[..., Vec]) -> Callable[..., None]:
    """The field has a loop of its own, so that one that cannot be vectorised does not hold back the rest."""
    sample, start_memory = sampler.sample, sampler.start

    @jitable
    def advance(reals: Pointer, count: int, t: Real, half_c_dt: Real, field: Args) -> None:
        for lane in range(count):
            x, u, inv_gamma = _get(reals, _X + lane), _get(reals, _U + lane), reals[_INV_GAMMA + lane]
            _put(reals, _MIDDLE + lane, add_scaled(x, half_c_dt * inv_gamma, u))
        for lane in range(count):
            E, B, _ = sample(_get(reals, _MIDDLE + lane), t, field, start_memory(field))
            _put(reals, _E + lane, E)
            _put(reals, _B + lane, B)
        for lane in range(count):
            E, B, factors = _get(reals, _E + lane), _get(reals, _B + lane), _get(reals, _FACTORS + lane)
            u = kick(_get(reals, _U + lane), reals[_INV_GAMMA + lane], E, B, factors, ONE)
            inv_gamma = inverse_gamma(u)
            x = add_scaled(_get(reals, _MIDDLE + lane), half_c_dt * inv_gamma, u)
            _put_state(reals, _AFTER + lane, x, u, inv_gamma)

    return advance


def in_lockstep(
    body: Callable[..., None],
    only_moves: Callable[..., bool],
    sampler: Sampler,
    stops: Crossing,
    kick: Callable[..., Vec],
    real: str,
) -> Batch:
    """The batch form of a tracking kernel's `body`, for the particles that `only_moves` admits."""
    advance, meet = _step_of_all(sampler, kick), stops.meet
    cast, factors_of = scalar_type(real), species_factors(real)

    @jitable
    def is_uneventful(reals: Pointer, lane: int, t: float, dt: float, surfaces: Args) -> bool:
        if not reals[_AFTER + _INV_GAMMA + lane] > ZERO:
            return False
        share, _ = meet(_get(reals, _X + lane), _get(reals, _AFTER + _X + lane), t, dt, surfaces)
        return not share <= ONE

    @jitable
    def run(begin: int, end: int, args: Args, reals: Pointer, integers: Pointer) -> None:
        particles, species, clock, field, surfaces, recording, (first, last, row) = args
        position, momentum, (start, dt, radiation) = particles[0], particles[1], clock
        count = 0
        for i in range(begin, end):
            integers[_RESUME + i - begin] = first
            if only_moves(i, particles, recording):
                u = load(momentum, i)
                _put_state(reals, count, load(position, i), u, inverse_gamma(u))
                _put(reals, _FACTORS + count, factors_of(species, i, dt, radiation))
                integers[_OWNER + count] = i
                count += 1

        step = first
        while count:
            t, goes_on = start + step * dt, step < last and count >= _FEWEST
            if goes_on:
                advance(reals, count, cast(t + 0.5 * dt), cast(0.5 * C * dt), field)
            for lane in range(count - 1, -1, -1):
                if goes_on and is_uneventful(reals, lane, t, dt, surfaces):
                    continue
                i, count = integers[_OWNER + lane], count - 1
                store(position, i, _get(reals, _X + lane))
                store(momentum, i, _get(reals, _U + lane))
                integers[_RESUME + i - begin], integers[_OWNER + lane] = step, integers[_OWNER + count]
                for at in range(_AFTER, _MIDDLE, LANES):  # the last lane fills the gap
                    reals[at + lane] = reals[at + count]
            for at in range(_AFTER):
                reals[at] = reals[_AFTER + at]
            step += 1

        no_row = last // recording[4] + 1
        for i in range(begin, end):
            step = integers[_RESUME + i - begin]
            if step == first or step < last:
                span = (step, last, row if step == first else no_row)
                body(i, (particles, species, clock, field, surfaces, recording, span))

    return Batch(run, LANES, (real, _REALS), ("i8", _INTEGERS))
