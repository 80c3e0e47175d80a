"""Many steps of one particle, which stays in registers throughout."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from numgpu.kernels.sampling import Args, Sampler
from numgpu.kernels.spec import scalar_type
from numgpu.kernels.stopping import NON_FINITE, Crossing
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma, kick_factors
from numgpu.physics.primitives import HALF, ONE, TWO, ZERO, Real, Vec, add_scaled, dot, scale, subtract
from numgpu.physics.pushers import PUSHERS
from numgpu.physics.radiation import radiate


@jitable
def is_non_finite(x: Vec, u: Vec) -> bool:
    return math.isnan(dot(subtract(x, x), u))


@functools.cache
def species_factors(real: str) -> Callable[..., Vec]:
    """What turns E, B and the radiated power into particle i's change of u over a step."""
    cast = scalar_type(real)

    @jitable
    def factors(species: Args, i: int, dt: float, radiation: float) -> Vec:
        mixed, charges, masses, charge, mass = species
        if mixed:
            charge, mass = charges[i], masses[i]
        electric, magnetic = kick_factors(charge, mass, dt)
        return cast(electric), cast(magnetic), cast(radiation * charge * (charge / mass))

    return factors


@functools.cache
def kicker(pusher: str, radiating: bool) -> Callable[..., Vec]:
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


def stepper(sampler: Sampler, stops: Crossing, kick: Callable[..., Vec], real: str) -> Callable[..., Any]:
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
