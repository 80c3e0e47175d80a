"""The full orbit: half a drift, a pusher's kick, and half a drift."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.constants import epsilon_0

from numgpu.fields.sampler import Sampler, every_part
from numgpu.numbers.roles import Numbers
from numgpu.particles.columns import Columns, SpeciesColumns, charge_and_mass
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import gamma_squared, inverse_gamma, kick_factors
from numgpu.physics.primitives import (
    HALF,
    ONE,
    TWO,
    ZERO,
    C,
    Real,
    Vec,
    add,
    add_scaled,
    dot,
    is_zero,
    scale,
    sqrt,
    subtract,
    value_of,
)
from numgpu.physics.pushers import PUSHERS
from numgpu.physics.radiation import radiate
from numgpu.physics.solenoid_edge import through_edge
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.records import RealVec, f8, geometry, real, rounding_to, scalar_type, signature_of
from numgpu.surfaces.first_met import NON_FINITE
from numgpu.tracking.integrators.integrator import (
    TOO_LONG,
    UNSURE,
    WIDEST_PHASE,
    Clock,
    Integrator,
    Move,
    Stages,
    Substep,
    time_at,
)

WIDEST_TURN = np.float32(1.026)
"""1 + tan² of half the widest turn of a step: a 20th of a gyration, whose phase then lags by 0.8%."""
_PUSH_SQUARED = np.float32(2)
"""So a change of u over γ by E alone counts as that turn. At the widest, one step's path is off by 2.5%."""
_TURN_ONCE_DIVIDED = 0.08
"""In rad. The phase then lags by 0.05%."""
_LEAST_FALL = np.float32(1.005)
"""Of γ, which decides how far a step turns and pushes."""
LEAST_SHARE = 1 / 64
"""A step that is too long may have read the field where the particle never comes, and where it is huge."""


class OrbitColumns(NamedTuple):
    """`radiation` times q²/m is the `h` of physics.radiation for a whole step.

    `gradient` is that of the field's strongest lens, in T/m.
    """

    position: Vectors
    momentum: Vectors
    species: SpeciesColumns
    radiation: f8
    gradient: f8


def orbit_columns(columns: Columns, dt: float, gradient: float) -> OrbitColumns:
    radiation = 4 / (6 * math.pi * epsilon_0 * C**3 * dt)
    return OrbitColumns(columns.position, columns.momentum, columns.species, radiation, gradient)


class State(NamedTuple):
    x: RealVec
    u: RealVec
    inv_gamma: real


class Constants(NamedTuple):
    """What turns E, B and the radiated power into a change of u over a step, and half of c·dt.

    `focusing` times β/γ is the square of a step's betatron phase in the strongest lens, over what is allowed.
    """

    electric: real
    magnetic: real
    radiative: real
    half_c_dt: real
    focusing: geometry


@jitable
def _load(columns: OrbitColumns, i: int) -> State:
    u = load(columns.momentum, i)
    return State(load(columns.position, i), u, inverse_gamma(u))


@jitable
def _store(columns: OrbitColumns, i: int, state: State) -> None:
    store(columns.position, i, state.x)
    store(columns.momentum, i, state.u)


@jitable
def drifted(state: State, constants: Constants, halves: Real) -> Vec:
    """The position after so many halves of a step."""
    return add_scaled(state.x, halves * constants.half_c_dt * state.inv_gamma, state.u)


@jitable
def _moved(state: State, constants: Constants, halves: Real) -> State:
    return State(drifted(state, constants, halves), state.u, state.inv_gamma)


@jitable
def _is_sound(state: State) -> bool:
    return state.inv_gamma > ZERO


@jitable
def _share_to_try(state: State, constants: Constants, E: Vec, B: Vec, fraction: Real) -> float:
    """Of a substep that turns or pushes too far."""
    tau, epsilon = scale(constants.magnetic, B), scale(constants.electric, E)
    rate = sqrt(dot(tau, tau) + TWO * _PUSH_SQUARED * dot(epsilon, epsilon))
    turn = np.float64(value_of(TWO * fraction * state.inv_gamma * rate))
    return max(LEAST_SHARE, min(0.5, _TURN_ONCE_DIVIDED / turn))


@jitable
def loses_energy(before: State, after: State) -> bool:
    """Then a step that turns or pushes too far is not divided, for the particle may be in a well."""
    return after.inv_gamma > _LEAST_FALL * before.inv_gamma


@jitable
def _turning(state: State, constants: Constants) -> tuple[float, float]:
    per_tesla = abs(TWO * constants.magnetic * state.inv_gamma)
    length = abs(TWO * constants.half_c_dt * state.inv_gamma) * sqrt(dot(state.u, state.u))
    return np.float64(value_of(per_tesla)), np.float64(value_of(length))


@jitable
def _carried(
    before: State, after: State, constants: Constants, fraction: Real, lost: Vec
) -> tuple[State, Vec]:
    """In float32 a substep can be shorter than the last bit of the position."""
    # It shares no product with `drifted`. A GPU fuses a product with a sum only if nothing else needs it.
    both = add_scaled(scale(before.inv_gamma, before.u), after.inv_gamma, after.u)
    way = add_scaled(lost, fraction * constants.half_c_dt, both)
    x = add(before.x, way)
    return State(x, after.u, after.inv_gamma), subtract(way, subtract(x, before.x))


@jitable
def _refract(state: State, constants: Constants, jump: Vec, normal: Vec, height: Real) -> State:
    kick = scale(-constants.magnetic / constants.half_c_dt, jump)
    u, gets_through = through_edge(state.u, kick, normal)
    x = state.x if gets_through else add_scaled(state.x, -TWO * height, normal)
    return State(x, u, inverse_gamma(u))


@functools.cache
def drift_kick_drift(pusher: str, radiating: bool, sampler: Sampler, numbers: Numbers) -> Integrator:
    """A substep's path is the E and B that it read."""
    kicked_momentum = _kicker(pusher, radiating)
    sample = sampler.sample
    has_elements = any(part.has_drifts for part in every_part(sampler))
    skips_drifts = has_elements and not radiating
    rounded = scalar_type(numbers.geometry)
    over_one = rounded(1 + 4 * np.finfo(numbers.geometry).eps)
    cast = rounding_to(numbers.state)
    zero = (scalar_type(numbers.geometry)(0),) * 3

    @jitable
    def load_constants(columns: OrbitColumns, i: int, clock: Clock) -> Constants:
        charge, mass = charge_and_mass(columns.species, i)
        electric, magnetic = kick_factors(charge, mass, clock.dt)
        radiative = columns.radiation * charge * (charge / mass)
        focusing = rounded(columns.gradient * value_of(magnetic * clock.dt) * (2 * C / WIDEST_PHASE**2))
        return Constants(cast(electric), cast(magnetic), cast(radiative), cast(0.5 * C * clock.dt), focusing)

    @jitable
    def may_be_too_long(state: State, constants: Constants, fraction: Real) -> bool:
        """For a lens. Whether the particle is in one is left to the rare step that this holds for."""
        inv_gamma = value_of(state.inv_gamma)
        excess = constants.focusing * inv_gamma * value_of(fraction * fraction)
        return has_elements and excess * excess * (over_one - inv_gamma * inv_gamma) > ONE

    @jitable
    def kick(
        state: State, x: Vec, E: Vec, B: Vec, constants: Constants, fraction: Real
    ) -> tuple[State, bool]:
        u, turn = kicked_momentum(state, E, B, constants, fraction)
        return State(x, u, inverse_gamma(u)), turn > WIDEST_TURN

    @jitable
    def finish(state: State, constants: Constants, E: Vec, B: Vec, fraction: Real) -> tuple[State, int]:
        middle = drifted(state, constants, fraction)
        if skips_drifts and is_zero(B) and is_zero(E):  # a kick would change no bit
            kicked, status = State(middle, state.u, state.inv_gamma), 0
        else:
            kicked, is_too_long = kick(state, middle, E, B, constants, fraction)
            status = UNSURE if may_be_too_long(kicked, constants, fraction) else 0
            status = TOO_LONG if is_too_long else status
        return _moved(kicked, constants, fraction), status if _is_sound(kicked) else NON_FINITE

    @jitable
    def advance(
        state: State, constants: Constants, cache: Any, field: Any, substep: Substep
    ) -> tuple[Any, ...]:
        fraction = cast(substep.fraction)
        E, B, cache = sample(drifted(state, constants, fraction), time_at(substep, 0.5), field, cache)
        after, status = finish(state, constants, E, B, fraction)
        share = _share_to_try(state, constants, E, B, fraction) if status == TOO_LONG else 1.0
        return after, (E, B), cache, share * substep.fraction, status

    @jitable
    def coast(
        state: State, after: State, path: Any, constants: Constants, substep: Substep
    ) -> tuple[Any, ...]:
        """A field need not be finite inside a stop."""
        return _moved(state, constants, TWO * cast(substep.fraction)), (zero, zero)

    @jitable
    def interpolate(
        before: State, after: State, path: tuple[Vec, Vec], constants: Constants, taken: float, along: Real
    ) -> State:
        x = add_scaled(before.x, cast(along), subtract(after.x, before.x))
        return kick(before, x, path[0], path[1], constants, cast(taken * along))[0]

    @jitable
    def land(move: Move, constants: Constants, cache: Any, field: Any, along: Real) -> tuple[Any, ...]:
        """The whole substep's midpoint may lie past the stop, where a grid has ended."""
        before, after, substep = move.before, move.after, move.substep
        middle = add_scaled(before.x, HALF * cast(along), subtract(after.x, before.x))
        E, B, cache = sample(middle, time_at(substep, 0.5 * along), field, cache)
        stopped = interpolate(before, after, (E, B), constants, substep.fraction, along)
        if _is_sound(stopped):
            return stopped, (E, B), cache
        return State(stopped.x, before.u, before.inv_gamma), (zero, zero), cache

    return Integrator(
        name=f"{pusher}{'_radiating' * radiating}",
        numbers=numbers,
        sampler=sampler,
        columns=signature_of(OrbitColumns, numbers),
        load=_load,
        store=_store,
        load_constants=load_constants,
        advance=advance,
        interpolate=interpolate,
        coast=coast,
        land=land,
        refract=_refract,
        turning=_turning,
        carried=_carried if numbers.state == "f4" else None,
        divides=True,
        stages=Stages(
            state=signature_of(State, numbers),
            constants=signature_of(Constants, numbers),
            probe=jitable(lambda state, constants: drifted(state, constants, ONE)),
            finish=jitable(lambda state, constants, E, B: finish(state, constants, E, B, ONE)),
        ),
        max_registers=None if radiating else sampler.max_registers,
    )


@functools.cache
def _kicker(pusher: str, radiating: bool) -> Callable[..., tuple[Vec, Real]]:
    """u after a fraction of a step, and 1 + tan² of half its turn.

    A push by E adds to that. An E that balances B takes from it, as in a fast beam's own field, since the
    gyration is that in the frame where E vanishes.

    Radiating for half of it before and half after keeps the second order.

    A magnetic field is given its own branch, a fifth cheaper. Where E is a constant zero, as it usually is if
    it is zero at all, the compiler keeps only that branch.
    """
    lorentz = PUSHERS[pusher].kick
    nothing = (-ZERO,) * 3  # only adding −0 can be optimised away
    rotate = getattr(
        PUSHERS[pusher], "rotate", jitable(lambda u, inv_gamma, tau: lorentz(u, inv_gamma, nothing, tau)[0])
    )
    tangent = PUSHERS[pusher].tangent
    magnetic_tangent = jitable(
        (lambda u, inv_gamma, tau: scale(inv_gamma, tau))
        if hasattr(PUSHERS[pusher], "rotate")
        else (lambda u, inv_gamma, tau: tangent(u, inv_gamma, nothing, tau))
    )

    @jitable
    def plain(state: State, E: Vec, B: Vec, constants: Constants, fraction: Real) -> tuple[Vec, Real]:
        u, inv_gamma = state.u, state.inv_gamma
        tau = scale(fraction * constants.magnetic, B)
        if is_zero(E):
            return rotate(u, inv_gamma, tau), gamma_squared(magnetic_tangent(u, inv_gamma, tau))
        epsilon = scale(fraction * constants.electric, E)
        kicked = lorentz(u, inv_gamma, epsilon, tau)[0]
        push = HALF * _PUSH_SQUARED * abs(dot(epsilon, subtract(kicked, u))) - dot(epsilon, epsilon)
        turn = gamma_squared(tangent(u, inv_gamma, epsilon, tau))
        return kicked, turn + push * (inv_gamma * inv_gamma)

    @jitable
    def with_radiation(
        state: State, E: Vec, B: Vec, constants: Constants, fraction: Real
    ) -> tuple[Vec, Real]:
        epsilon = scale(constants.electric, E)
        tau = scale(constants.magnetic, B)
        h = HALF * fraction * constants.radiative
        u = radiate(state.u, epsilon, tau, h)
        u, turn = plain(State(state.x, u, inverse_gamma(u)), E, B, constants, fraction)
        return radiate(u, epsilon, tau, h), turn

    return with_radiation if radiating else plain
