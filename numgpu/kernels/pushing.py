"""One leapfrog step of one particle."""

from __future__ import annotations

import functools
from typing import Any

from numgpu.kernels.access import load, store
from numgpu.kernels.spec import Loop, scalar_type
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma, kick_factors
from numgpu.physics.primitives import C, Real, Vec, add_scaled, scale
from numgpu.physics.pushers import PUSHERS


@jitable
def _load_or_constant(field: tuple[Any, ...], i: int) -> Vec:
    arrays, given, constant = field
    return (
        arrays[0][i] if given & 1 else constant[0],
        arrays[1][i] if given & 2 else constant[1],
        arrays[2][i] if given & 4 else constant[2],
    )


@functools.cache
def push_p(pusher: str, real: str) -> Loop:
    kick = PUSHERS[pusher].kick

    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        ux, uy, uz, inv_gamma, Ex, Ey, Ez, Bx, By, Bz, electric, magnetic = args
        epsilon, tau = scale(electric, (Ex[i], Ey[i], Ez[i])), scale(magnetic, (Bx[i], By[i], Bz[i]))
        (ux[i], uy[i], uz[i]), inv_gamma[i] = kick((ux[i], uy[i], uz[i]), inv_gamma[i], epsilon, tau)

    return Loop(f"push_p_{pusher}_{real}", (f"{real}*",) * 10 + (real,) * 2, body, fused=True)


@functools.cache
def push_x(real: str) -> Loop:
    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        x, y, z, ux, uy, uz, inv_gamma, reach_x, reach_y, reach_z = args
        beta = scale(inv_gamma[i], (ux[i], uy[i], uz[i]))
        x[i], y[i], z[i] = x[i] + reach_x * beta[0], y[i] + reach_y * beta[1], z[i] + reach_z * beta[2]

    return Loop(f"push_x_{real}", (f"{real}*",) * 7 + (real,) * 3, body)


@functools.cache
def push(pusher: str, real: str) -> Loop:
    """Kick, then drift. A field component is an array where its bit is set, and else a constant."""
    kick, cast = PUSHERS[pusher].kick, scalar_type(real)

    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        position, momentum, status, E, B, mixed, charge, mass, dt, electric, magnetic, c_dt = args
        x, u, moving = load(position, i), load(momentum, i), status[i] == 0
        E_here, B_here = _load_or_constant(E, i), _load_or_constant(B, i)
        if mixed:
            own = kick_factors(charge[i], mass[i], dt)
            electric, magnetic = cast(own[0]), cast(own[1])
        u_new, inv_gamma = kick(u, inverse_gamma(u), scale(electric, E_here), scale(magnetic, B_here))
        # Storing in any case lets every load start before the status has arrived.
        store(position, i, _either(moving, add_scaled(x, c_dt * inv_gamma, u_new), x))
        store(momentum, i, _either(moving, u_new, u))

    arrays = (f"{real}*",) * 3
    field = (arrays, "i4", (real,) * 3)
    signature = (arrays, arrays, "i1*", field, field, "i4", "f8*", "f8*", "f8", real, real, real)
    return Loop(f"push_{pusher}_{real}", signature, body, fused=True)


@functools.cache
def drift(real: str) -> Loop:
    """Free flight, for each particle's own share of a time."""

    @jitable
    def body(i: int, args: tuple[Any, ...]) -> None:
        position, momentum, status, staggered, time_offset, duration = args
        if status[i] == 0:
            u, flight = load(momentum, i), duration - (time_offset[i] if staggered else 0.0)
            store(position, i, add_scaled(load(position, i), C * flight * inverse_gamma(u), u))

    arrays = (f"{real}*",) * 3
    return Loop(f"drift_{real}", (arrays, arrays, "i1*", "i8", "f8*", "f8"), body)


@jitable
def _either(first: bool, a: Vec, b: Vec) -> tuple[Real, Real, Real]:
    return a[0] if first else b[0], a[1] if first else b[1], a[2] if first else b[2]
