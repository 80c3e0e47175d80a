"""One leapfrog step of one particle."""

from __future__ import annotations

import functools
from typing import NamedTuple

from numgpu.particles.columns import SpeciesColumns
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma, kick_factors
from numgpu.physics.primitives import Vec, add_scaled, scale
from numgpu.physics.pushers import PUSHERS
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, RealVec, f8, i1, i4, i8, real, scalar_type, signature_of


class PushP(NamedTuple):
    """FBPIC's arrays, and the `kick_factors`."""

    ux: Pointer[real]
    uy: Pointer[real]
    uz: Pointer[real]
    inv_gamma: Pointer[real]
    Ex: Pointer[real]
    Ey: Pointer[real]
    Ez: Pointer[real]
    Bx: Pointer[real]
    By: Pointer[real]
    Bz: Pointer[real]
    electric: real
    magnetic: real


@functools.cache
def push_p(pusher: str, real: str) -> Loop:
    kick = PUSHERS[pusher].kick

    @jitable
    def body(i: int, args: PushP) -> None:
        epsilon = scale(args.electric, (args.Ex[i], args.Ey[i], args.Ez[i]))
        tau = scale(args.magnetic, (args.Bx[i], args.By[i], args.Bz[i]))
        u, inv_gamma = kick((args.ux[i], args.uy[i], args.uz[i]), args.inv_gamma[i], epsilon, tau)
        args.ux[i], args.uy[i], args.uz[i] = u
        args.inv_gamma[i] = inv_gamma

    return Loop(f"push_p_{pusher}_{real}", signature_of(PushP, real=real), body, fused=True, is_step=True)


class PushX(NamedTuple):
    """FBPIC's arrays, and how far light goes along each axis, in m."""

    x: Pointer[real]
    y: Pointer[real]
    z: Pointer[real]
    ux: Pointer[real]
    uy: Pointer[real]
    uz: Pointer[real]
    inv_gamma: Pointer[real]
    reach_x: real
    reach_y: real
    reach_z: real


@jitable
def _push_x(i: int, args: PushX) -> None:
    beta = scale(args.inv_gamma[i], (args.ux[i], args.uy[i], args.uz[i]))
    x = args.x[i] + args.reach_x * beta[0]
    y = args.y[i] + args.reach_y * beta[1]
    z = args.z[i] + args.reach_z * beta[2]
    args.x[i], args.y[i], args.z[i] = x, y, z  # last, so that no load has to wait for a store


@functools.cache
def push_x(real: str) -> Loop:
    return Loop(f"push_x_{real}", signature_of(PushX, real=real), _push_x, is_step=True)


class GivenField(NamedTuple):
    """A component is an array where its bit is set in `is_array`, and else a constant."""

    arrays: Vectors
    is_array: i4
    constant: RealVec


@jitable
def _field_at(field: GivenField, i: int) -> Vec:
    return (
        field.arrays.x[i] if field.is_array & 1 else field.constant[0],
        field.arrays.y[i] if field.is_array & 2 else field.constant[1],
        field.arrays.z[i] if field.is_array & 4 else field.constant[2],
    )


class Push(NamedTuple):
    """`electric` and `magnetic` are the `kick_factors` of a species that is not mixed.

    The kernel writes its number, `step`, to `last_step`, from which `ParticleTime` knows that it has run.
    """

    position: Vectors
    momentum: Vectors
    status: Pointer[i1]
    E: GivenField
    B: GivenField
    species: SpeciesColumns
    dt: f8
    electric: real
    magnetic: real
    c_dt: real
    last_step: Pointer[i8]
    step: i8


@functools.cache
def push(pusher: str, real: str) -> Loop:
    """Kick, then drift."""
    kick = PUSHERS[pusher].kick
    cast = scalar_type(real)

    @jitable
    def body(i: int, args: Push) -> None:
        if i == 0:  # at the end this would take two more registers, and leave room for fewer threads
            args.last_step[0] = args.step
        x = load(args.position, i)
        u = load(args.momentum, i)
        moving = args.status[i] == 0
        E = _field_at(args.E, i)
        B = _field_at(args.B, i)
        electric, magnetic = args.electric, args.magnetic
        if args.species.mixed:
            own = kick_factors(args.species.charges[i], args.species.masses[i], args.dt)
            electric, magnetic = cast(own[0]), cast(own[1])
        u_new, inv_gamma = kick(u, inverse_gamma(u), scale(electric, E), scale(magnetic, B))
        # Storing in any case lets every load start before the status has arrived.
        store(args.position, i, _either(moving, add_scaled(x, args.c_dt * inv_gamma, u_new), x))
        store(args.momentum, i, _either(moving, u_new, u))

    return Loop(f"push_{pusher}_{real}", signature_of(Push, real=real), body, fused=True, is_step=True)


@jitable
def _either(first: bool, a: Vec, b: Vec) -> Vec:
    return a[0] if first else b[0], a[1] if first else b[1], a[2] if first else b[2]
