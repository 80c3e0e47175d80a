"""Guiding centres, by classical Runge-Kutta at a fixed step, or by Dormand and Prince to a tolerance.

Both keep the energy. A fixed step leaves its error in the stored B, which costs next to nothing, until that
has grown enough to be worth taking out. It is cut where that error is large, or where it goes so far round a
curve that the orbit would shrink over many steps.

Each `advance` tries one substep. One that it rejects takes no time, so that on a GPU a centre that
has to try again holds up none of its neighbours.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numgpu.fields.gradients import Spacing, gradient_of
from numgpu.fields.sampler import Gradient, Sampler
from numgpu.guiding.columns import CentreColumns, gyration_of
from numgpu.guiding.limits import FAST_E, limit_met
from numgpu.guiding.zones import Zones, overreach
from numgpu.numbers.roles import plain
from numgpu.physics.drifts import Gyration, Motion, Phase, motion
from numgpu.physics.electric_change import SUDDEN, jumps, oscillation_in
from numgpu.physics.jitable import jitable
from numgpu.physics.local_field import NOTHING
from numgpu.physics.primitives import C, add, is_zero, reciprocal, scale
from numgpu.physics.runge_kutta import Trial, classical, fifth_order
from numgpu.physics.step_control import (
    B_that_owes,
    can_be_owed,
    energy_defect,
    first_length,
    growth,
    is_smooth,
    lasting_error,
    on_energy_shell,
    owed_energy,
    radian_and_radius,
    relative_defect,
    squared_error,
    step_number,
    u_squared,
    weighted_defect,
    with_debt_paid,
)
from numgpu.runtime.access import load, store
from numgpu.runtime.records import f8, signature_of
from numgpu.surfaces.first_met import NON_FINITE
from numgpu.tracking.integrators.centre_paths import Constants, State, interpolate, path_of, straight_path
from numgpu.tracking.integrators.integrator import Clock, Integrator, Move, Substep

TOLERANCE_ONCE_CUT = 1e-6
"""A fixed step with a greater error of the energy is cut, and finished with this in each substep."""
_SHORTEST = 2.0**-8
"""In radians of the gyration. A field that a substep this short cannot follow has a jump."""
_LEAST_FRACTION = 2.0**-46
"""Of a step, so that every substep moves the clock."""
_RETREAT = 0.3
_OF_REACH = 0.8
"""The part of the longest allowed substep that is tried."""


class CentreSteps(NamedTuple):
    centres: CentreColumns
    tolerance: f8
    zones: Zones


class Held(NamedTuple):
    """What holds throughout a substep that starts at the time t."""

    gyration: Gyration
    spacing: Spacing
    t: float
    field: Any


@jitable
def _load(columns: CentreSteps, i: int) -> State:
    zero = (0.0, 0.0, 0.0)
    unknown = Motion(Phase(zero, 0.0, 0.0), NOTHING, 0.0, zero, zero, 0.0, 0.0, False, False)
    return State(load(columns.centres.position, i), load(columns.centres.gyration, i), 0.0, unknown)


@jitable
def _store(columns: CentreSteps, i: int, state: State) -> None:
    store(columns.centres.position, i, state.x)
    store(columns.centres.gyration, i, state.u)


@jitable
def _load_constants(columns: CentreSteps, i: int, clock: Clock) -> Constants:
    tolerance = columns.tolerance
    return Constants(gyration_of(columns.centres, i), tolerance, 1.0 / (tolerance * tolerance), columns.zones)


@jitable
def _held(state: State, gyration: Gyration, substep: Substep, fraction: float, field: Any) -> Held:
    """A field that suits a guiding centre is smooth over a gyroradius and a radian of the gyration.

    So differences take a small part of those, unless the rounding of x or t asks for more. That of B adds up
    over a substep, so the time is also a part of the `fraction` that the substep is known to have.
    """
    x = state.x
    t = substep.t + substep.start * substep.dt
    radian, radius = radian_and_radius(state.u[0], state.u[2], gyration)
    length = max(2.0**-10 * radius, 2.0**-23 * (abs(x[0]) + abs(x[1]) + abs(x[2])))
    time = max(2.0**-6 / C * radian, 2.0**-14 * fraction * abs(substep.dt), 2.0**-30 * abs(t))
    return Held(gyration, Spacing(length, time), t, field)


def _motion_in(gradient: Gradient) -> Callable[..., tuple[Motion, Any]]:
    @jitable
    def motion_at(phase: Phase, ahead: float, held: Held, cache: Any) -> tuple[Motion, Any]:
        t = held.t + ahead * (1.0 / C)
        field, cache = gradient(phase.x, t, held.spacing, held.field, cache)
        return motion(field, phase.u_parallel, held.gyration), cache

    return motion_at


@jitable
def _radians(state: State, gyration: Gyration, substep: Substep) -> float:
    """Of the gyration, in a whole step."""
    return abs(C * substep.dt) * reciprocal(radian_and_radius(state.u[0], state.u[2], gyration)[0])


@jitable
def _arrived(state: State, end: Phase, B: float, next_fraction: float, last: Motion) -> State:
    return State(end.x, (end.u_parallel, state.u[1], B), next_fraction, last)


@jitable
def _failure(state: State, start: Motion, last: Motion, gyration: Gyration) -> int:
    return limit_met(start, last, state.u[0], gyration) if last.is_finite else NON_FINITE


@jitable
def _given_up(state: State, start: Motion, fraction: float, substep: Substep) -> tuple[Any, ...]:
    """Where the centre was bound, which may lie in a stop, with the way there."""
    fraction = min(2.0 * fraction, substep.fraction)
    way = scale(fraction * C * substep.dt, start.rates.x) if start.is_valid else (0.0, 0.0, 0.0)
    return State(add(state.x, way), state.u, 0.0, start), straight_path(way, state.u[2]), fraction


_coast = jitable(lambda state, after, path, constants, substep: (after, path))


@jitable
def _land(move: Move, constants: Constants, cache: Any, field: Any, along: float) -> tuple[Any, ...]:
    return (
        interpolate(move.before, move.after, move.path, constants, move.substep.fraction, along),
        move.path,
        cache,
    )


@functools.cache
def guiding_centre(sampler: Sampler, has_tolerance: bool) -> Integrator:
    """Raises ValueError if the sampler holds a grid that is too rough."""
    motion_at = _motion_in(gradient_of(sampler))
    oscillates = oscillation_in(sampler.sample)
    scheme = (fifth_order if has_tolerance else classical)(motion_at)

    @jitable
    def fraction_to_try(state: State, start: Motion, constants: Constants, substep: Substep) -> float:
        if state.next_fraction > 0.0:
            return min(state.next_fraction, substep.fraction)
        if has_tolerance:
            guess = first_length(start, constants.tolerance) / abs(C * substep.dt)
            return max(guess, _LEAST_FRACTION) if guess < substep.fraction else substep.fraction
        return substep.fraction

    @jitable
    def squared_excess(
        trial: Trial, phase: Phase, start: Motion, length: float, constants: Constants
    ) -> float:
        """The square of the error over the tolerance."""
        if has_tolerance:
            defect = relative_defect(trial, constants.gyration)
            squared = defect * defect + squared_error(trial, start, length, constants.gyration)
        else:
            error, size = weighted_defect(trial, phase, constants.gyration)
            defect = error * reciprocal(size)
            squared = defect * defect
        return squared * constants.inv_tolerance_squared

    @jitable
    def advance(
        state: State, constants: Constants, cache: Any, field: Any, substep: Substep
    ) -> tuple[Any, ...]:
        gyration = constants.gyration
        is_fresh = state.next_fraction == 0.0
        is_whole = is_fresh and not has_tolerance
        held = _held(state, gyration, substep, substep.fraction if is_whole else state.next_fraction, field)
        start = state.motion
        B = state.u[2]
        if is_fresh or not has_tolerance:
            start, cache = motion_at(Phase(state.x, state.u[0], 0.0), 0.0, held, cache)
            B = start.B
        if not start.is_valid:
            after, path, taken = _given_up(state, start, substep.fraction, substep)
            return after, path, cache, taken, _failure(state, start, start, gyration)
        if not is_zero(start.E):
            radian, _ = radian_and_radius(state.u[0], B, gyration)
            is_fast, cache = oscillates(state.x, held.t, start, state.u[0], radian, gyration, field, cache)
            if is_fast:
                after, path, taken = _given_up(state, start, _LEAST_FRACTION, substep)
                return after, path, cache, taken, FAST_E

        fraction = fraction_to_try(state, start, constants, substep)
        length = fraction * C * substep.dt
        phase = Phase(state.x, state.u[0], u_squared(state.u[0], B, gyration))
        trial, cache = scheme(phase, start, length, held, cache)
        path = path_of(start, trial, length)
        smooth = is_smooth(trial, start, length, gyration)
        has_E = not (is_zero(start.E) and is_zero(trial.last.E))
        E_jumps = False
        if has_E and smooth:
            radians = fraction * _radians(state, gyration, substep)
            E_jumps = jumps(start, trial.last, state.u[0], radians, gyration)
            smooth = not E_jumps
        owed = owed_energy(state.u[2], start, gyration)
        reach = overreach(
            constants.zones, state.x, trial.end.x, radian_and_radius(state.u[0], B, gyration)[1]
        )
        lasting, allowed = 0.0, 1.0
        if not has_tolerance:
            number = step_number(substep.t, substep.dt)
            lasting, allowed = lasting_error(trial, state.x, start, length, number, fraction, gyration)
        if is_whole and smooth and reach <= 1.0 and lasting <= allowed:
            defect = energy_defect(trial, gyration) + owed
            is_good = can_be_owed(defect, trial.B, gyration)
            if has_E:
                is_good &= squared_excess(trial, phase, start, length, constants) <= 1.0
            if is_good:
                stored = B_that_owes(defect, trial.B, gyration)
                return _arrived(state, trial.end, stored, 0.0, trial.last), path, cache, fraction, 0

        least = SUDDEN if E_jumps else _SHORTEST
        shortest = max(least * reciprocal(_radians(state, gyration, substep)), _LEAST_FRACTION)
        excess = squared_excess(trial, phase, start, length, constants)
        if not has_tolerance:
            ratio = lasting * reciprocal(allowed + 1e-100)
            excess = max(excess, ratio * ratio)
        factor = growth(excess) if smooth else _RETREAT
        next_fraction = max(
            fraction * (_OF_REACH / reach if factor * reach > _OF_REACH else factor), shortest
        )
        if smooth and ((excess <= 1.0 and reach <= 1.0) or fraction <= shortest):
            next_fraction = next_fraction if fraction < substep.fraction else 0.0
            if has_tolerance:
                end, B = on_energy_shell(trial, length, gyration)
            else:
                end, B = with_debt_paid(trial, owed, length, gyration)
            return _arrived(state, end, B, next_fraction, trial.last), path, cache, fraction, 0
        if fraction > shortest:
            kept = state.u[0], state.u[1], B if has_tolerance else state.u[2]
            return State(state.x, kept, next_fraction, start), path, cache, 0.0, 0
        after, path, taken = _given_up(state, start, fraction, substep)
        return after, path, cache, taken, FAST_E if E_jumps else _failure(state, start, trial.last, gyration)

    return Integrator(
        name="dormand_prince" if has_tolerance else "runge_kutta",
        numbers=plain("f8"),
        sampler=sampler,
        columns=signature_of(CentreSteps, real="f8"),
        load=_load,
        store=_store,
        load_constants=_load_constants,
        advance=advance,
        coast=_coast,
        interpolate=interpolate,
        land=_land,
        adaptive=True,
        curved=True,
    )
