"""Many steps of one particle, which stays in registers throughout."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from numgpu.kernels.access import load, store
from numgpu.kernels.reducing import first_number
from numgpu.kernels.sampling import Args, Sampler
from numgpu.kernels.spec import Loop, Pointer, Reduction, scalar_type
from numgpu.kernels.stopping import NON_FINITE, Crossing
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma, kick_factors
from numgpu.physics.primitives import HALF, ONE, TWO, ZERO, C, Real, Vec, add_scaled, dot, scale, subtract
from numgpu.physics.pushers import PUSHERS
from numgpu.physics.radiation import radiate


@jitable
def _slot(ids: Pointer, count: int, wanted: int) -> int:
    """Where `wanted` is among `count` sorted ids, or -1."""
    low, high = 0, count
    while low < high:
        middle = (low + high) >> 1
        if ids[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < count and ids[low] == wanted else -1


@functools.cache
def _kick(pusher: str, radiating: bool) -> Callable[..., Vec]:
    """u after a share of a step. Radiating for half of it before and half after keeps the second order.

    A magnetic field is given its own branch, a fifth cheaper. Where E is a constant zero, as it usually is if
    it is zero at all, the compiler keeps only that branch.
    """
    lorentz, nothing = PUSHERS[pusher].kick, (-ZERO,) * 3  # only adding −0 can be optimised away
    rotate = getattr(
        PUSHERS[pusher], "rotate", jitable(lambda u, inv_gamma, tau: lorentz(u, inv_gamma, nothing, tau)[0])
    )

    @jitable
    def plain(u: Vec, inv_gamma: Real, E: Vec, B: Vec, factors: Vec, share: Real) -> Vec:
        tau = scale(share * factors[1], B)
        if E[0] == ZERO and E[1] == ZERO and E[2] == ZERO:
            return rotate(u, inv_gamma, tau)
        return lorentz(u, inv_gamma, scale(share * factors[0], E), tau)[0]

    @jitable
    def with_radiation(u: Vec, inv_gamma: Real, E: Vec, B: Vec, factors: Vec, share: Real) -> Vec:
        epsilon, tau, h = scale(factors[0], E), scale(factors[1], B), HALF * share * factors[2]
        u = radiate(u, epsilon, tau, h)
        return radiate(plain(u, inverse_gamma(u), E, B, factors, share), epsilon, tau, h)

    return with_radiation if radiating else plain


def _stepper(sampler: Sampler, stops: Crossing, kick: Callable[..., Vec], real: str) -> Callable[..., Any]:
    """Drift, kick and drift from step `first` to `last`, or until stopped.

    Only x and u pass from step to step, and a step's time comes from its number, so it changes no bit where
    a run is cut into launches.
    """
    sample, meet, cast = sampler.sample, stops.meet, scalar_type(real)

    @jitable
    def steps(x: Vec, u: Vec, memory: Any, first: int, last: int, constants: Args) -> Args:
        start, dt, half_c_dt, factors, field, surfaces = constants
        inv_gamma = inverse_gamma(u)
        step = first
        while step < last:  # Numba's range costs eight more instructions a step
            t = start + step * dt
            middle = add_scaled(x, half_c_dt * inv_gamma, u)
            E, B, memory = sample(middle, cast(t + 0.5 * dt), field, memory)
            u_new = kick(u, inv_gamma, E, B, factors, ONE)
            inv_gamma_new = inverse_gamma(u_new)
            if not inv_gamma_new > ZERO:
                # A field need not be finite inside a stop, so first see if the particle was bound for one.
                ahead = add_scaled(x, TWO * half_c_dt * inv_gamma, u)
                share, status = meet(x, ahead, t, dt, surfaces)
                if share <= ONE:
                    return add_scaled(x, share, subtract(ahead, x)), u, memory, status, t + share * dt
                return x, u, memory, NON_FINITE, t
            x_new = add_scaled(middle, half_c_dt * inv_gamma_new, u_new)
            share, status = meet(x, x_new, t, dt, surfaces)
            if share <= ONE:
                u_new = kick(u, inv_gamma, E, B, factors, cast(share))
                return add_scaled(x, share, subtract(x_new, x)), u_new, memory, status, t + share * dt
            x, u, inv_gamma, step = x_new, u_new, inv_gamma_new, step + 1
        return x, u, memory, 0, 0.0

    return steps


@functools.cache
def track(sampler: Sampler, stops: Crossing, pusher: str, radiating: bool, real: str) -> Loop:
    """Steps `first` to `last` of a run. The orbits have shape (6, rows, recorded ids)."""
    steps, start_memory = _stepper(sampler, stops, _kick(pusher, radiating), real), sampler.start
    cast = scalar_type(real)

    @jitable
    def body(i: int, args: Args) -> None:
        particles, species, (start, dt, radiation), field, surfaces, recording, (first, last, row) = args
        position, momentum, ids, statuses, stop_times = particles
        orbits, rows, wanted, columns, every = recording
        column = _slot(wanted, columns, ids[i]) if columns else -1
        was_moving = statuses[i] == 0
        if not was_moving and column < 0:
            return

        mixed, charges, masses, charge, mass = species
        if mixed:
            charge, mass = charges[i], masses[i]
        electric, magnetic = kick_factors(charge, mass, dt)
        factors = cast(electric), cast(magnetic), cast(radiation * charge * (charge / mass))
        constants = (start, dt, cast(0.5 * C * dt), factors, field, surfaces)

        x, u, memory = load(position, i), load(momentum, i), start_memory(field)
        status, stop_time = 0, start + first * dt
        if math.isnan(dot(subtract(x, x), u)):
            status = NON_FINITE
        step = first
        while True:
            if step == row * every:
                if column >= 0:
                    at, plane = row * columns + column, rows * columns
                    orbits[at], orbits[at + plane], orbits[at + 2 * plane] = x
                    orbits[at + 3 * plane], orbits[at + 4 * plane], orbits[at + 5 * plane] = u
                row += 1
            if step == last or (status != 0 and column < 0):
                break
            pause = min(last, row * every)
            if was_moving and status == 0:
                x, u, memory, status, stop_time = steps(x, u, memory, step, pause, constants)
            step = pause

        if was_moving:
            store(position, i, x)
            store(momentum, i, u)
            if status != 0:
                statuses[i], stop_times[i] = status, stop_time

    arrays = (f"{real}*",) * 3
    signature = (
        (arrays, arrays, "i8*", "i1*", "f8*"),
        ("i8", "f8*", "f8*", "f8", "f8"),
        ("f8",) * 3,
        sampler.signature,
        stops.signature,
        (f"{real}*", "i8", "i8*", "i8", "i8"),
        ("i8",) * 3,
    )
    name = f"track_{sampler.name}_{pusher}{'_radiating' * radiating}_{real}"
    cap = None if radiating else sampler.max_registers
    return Loop(name, signature, body, threads=128, max_registers=cap, fused=True)


@jitable
def _mark_found(i: int, args: Args) -> None:
    ids, wanted, count, found = args
    slot = _slot(wanted, count, ids[i])
    if slot >= 0:
        found[slot] = 1


@jitable
def _start_census(state: Pointer) -> None:
    state[0], state[1] = 0, 0


@jitable
def _count_status(state: Pointer, i: int, args: Args) -> None:
    status = args[0][i]
    state[0] += 1 if status == 0 else 0
    state[1] += 1 if status == NON_FINITE else 0


@jitable
def _merge_census(state: Pointer, other: Pointer) -> None:
    state[0] += other[0]
    state[1] += other[1]


FIND_IDS = Loop("find_ids", ("i8*", "i8*", "i8", "u1*"), _mark_found)
CENSUS = Reduction("census", ("i1*",), "i8", 2, _start_census, _count_status, _merge_census, first_number)
"""How many particles are moving, and how many have turned non-finite."""
