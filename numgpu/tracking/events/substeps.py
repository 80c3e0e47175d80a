"""A step that meets something, taken in substeps that end at the field's faces.

A substep whose chord passes a face is thrown away, and taken again as far as that face, so that it reads the
field on the near side. It is aimed again until it barely misses, and that is made up along its chord. The
chord leaves the arc, by a length that depends on where the face is met: in a ring, a larger miss adds up to a
damping or a growth of the betatron motion.

The jumps of a user's function are cut as faces are. A substep also ends at each snapshot of a series, and
is short enough for an oscillation. One that is too long for the gyration, a lens or a map is taken again,
shorter. A particle that needs too many of those is given up, as is one whose errors could then add up.

With dual numbers a cut has slopes, and so has what is left of the step. They hold all that moving the face
does, so a face is cut even where a step ends on it, and the rest of that step is taken though it is empty.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from numgpu.numbers.dual import slope_count
from numgpu.numbers.roles import Numbers
from numgpu.physics.crossings import MISS
from numgpu.physics.jitable import jitable
from numgpu.physics.primitives import (
    HALF,
    ONE,
    ZERO,
    Real,
    Vec,
    add_scaled,
    cross,
    floor,
    scale,
    subtract,
    value_of,
    vanishes,
)
from numgpu.runtime.records import rounding_to, scalar_type
from numgpu.surfaces.edge_shapes import edge_factor
from numgpu.surfaces.face_search import (
    Nearby,
    count_of,
    first_cut,
    height_over,
    is_on,
    nearby,
    rounding_along,
    row_of,
)
from numgpu.surfaces.face_table import FaceTable
from numgpu.surfaces.first_met import INVALID, NO_SURFACES, NON_FINITE, SurfaceTest
from numgpu.tracking.events import chords
from numgpu.tracking.events.chords import share_on_chord
from numgpu.tracking.events.crossings import crossing_recorder
from numgpu.tracking.events.landing import OVERLAP, on_path
from numgpu.tracking.events.repetition import refusing
from numgpu.tracking.events.resolving import resolving
from numgpu.tracking.events.times import next_snapshot
from numgpu.tracking.integrators.integrator import MOST_SUBSTEPS, TOO_LONG, UNSURE, Move, Substep, time_at
from numgpu.tracking.integrators.orbit_paths import part_of

if TYPE_CHECKING:
    from numgpu.tracking.kernel.arguments import Variant

_STRETCH = 1.25
"""How far a substep that was aimed at a face may be stretched to reach it."""
_NEAR_MISS = {"f8": 1e-6, "f4": 1e-2}
"""The fraction of a substep that may be made up. In float32, rounding alone can miss by nearly as much."""
_MOST_AIMS = 4
_BEYOND_A_SWITCH = 2.0**-36
"""Of a substep. It doubles for as long as rounding keeps the particle on the near side."""
SMALL_CACHE = 20
"""A larger cache is dropped. Beside all that a substep needs it would not fit in a GPU's registers, and what
is spilt for one step stays so for all."""
_SPARE_CUTS = 64
"""Beyond four for each face. A particle that is held on a face from both sides would need no end of cuts."""
_RETRY_EVERY, _GROWTH = 16, 8.0
"""After so many shortened substeps, one so many times longer is tried, since the field may have weakened."""


@jitable
def _even_share(rest: Real, longest: float) -> Real:
    """The first of the fewest equal parts that are no longer than `longest`."""
    return rest / (1.0 + floor(value_of(rest) / longest * (1.0 - 1e-9))) if rest > longest else rest


def step_in_substeps(variant: Variant) -> Callable[..., Any]:
    """A function that takes particle i through the step at time t, from the fraction `done` of it to `end`.

    It returns the state, the field's cache, the faces near it, the status and the time of a stop.
    """
    integrator, surfaces, switches = variant.integrator, variant.surfaces, variant.switches
    splits_steps, follows_time = variant.splits_steps, variant.follows_time
    outruns_a_map, divides = variant.outruns_a_map, integrator.divides
    has_stops = surfaces is not NO_SURFACES
    if not (has_stops or splits_steps or follows_time or divides):  # the step can only have failed
        return jitable(
            lambda state, _, cache, near, t, done, end, i, run: (state, cache, near, NON_FINITE, t)
        )
    advance, land = integrator.advance, integrator.land
    coast = integrator.coast
    interpolate = integrator.interpolate
    first_stop = on_path(integrator, surfaces.first_met)
    record_crossings = crossing_recorder(integrator)
    has_faces = splits_steps and integrator.refract is not None
    is_cut = has_faces and not integrator.adaptive  # which ends its substeps at the faces by itself
    refracted = _refraction(integrator.refract, edge_factor(integrator.numbers))
    share_to_try = resolving(integrator)
    is_off_chord = chords.is_off_chord if divides else jitable(lambda before, after, along: False)
    is_refused = refusing(integrator)
    carries = integrator.carried is not None
    carried = integrator.carried or jitable(lambda before, after, constants, part, lost: (after, lost))
    nothing = (scalar_type(integrator.numbers.geometry)(0),) * 3
    has_switches = switches is not NO_SURFACES
    first_switch = _switch_finder(surfaces, switches, integrator.numbers)
    may_miss_switches = has_switches and integrator.adaptive  # where they fall between its stages
    switch_on_path = on_path(integrator, switches.first_met)
    empty_cache = integrator.sampler.empty_cache
    keeps_cache = integrator.adaptive or integrator.sampler.cache_size <= SMALL_CACHE
    kept = jitable(lambda cache: cache if keeps_cache else empty_cache())
    cast = rounding_to(integrator.numbers.state)
    near_miss = _NEAR_MISS[integrator.numbers.geometry]
    on_face = 64 * float(np.finfo(integrator.numbers.geometry).eps)
    has_slopes = is_cut and slope_count(integrator.numbers.state) > 0
    fraction_of_step = scalar_type(integrator.numbers.state if has_slopes else "f8")

    @jitable
    def step(
        state: Any,
        constants: Any,
        cache: Any,
        near: Nearby,
        t: float,
        done: float,
        end: float,
        i: int,
        run: Any,
    ) -> tuple[Any, ...]:
        faces = run.faces
        cuts_left = np.int32(_SPARE_CUTS + 4 * faces.length)
        done = fraction_of_step(done)
        fraction = rest = end - done
        field = run.field
        lost = nothing
        is_divided = is_aimed = False
        shortest = 0.0
        is_owed = False
        longest = 1.0
        shortened = aims = np.int32(0)
        beyond = _BEYOND_A_SWITCH
        while done < end or is_owed:
            if not is_aimed:
                fraction = rest = end - done
                if follows_time:
                    snapshot = next_snapshot(run.times, t, run.clock.dt, value_of(done))
                    fraction = rest = snapshot - done if snapshot < end else rest
                    longest = min(longest, run.times.longest)
                if follows_time or divides:
                    fraction = _even_share(rest, longest)
            substep = Substep(t, run.clock.dt, done, fraction)
            after, path, cache, taken, status = advance(state, constants, kept(cache), field, substep)
            is_turn = True
            if is_cut and (status == UNSURE or (outruns_a_map and status == 0)):
                share = share_to_try(run.resolution, state, after, constants, value_of(fraction))
                taken *= share
                status = TOO_LONG if share < 1.0 else 0
                is_turn = False
            if divides and status == TOO_LONG and not is_divided:
                part = Substep(t, run.clock.dt, 0.0, value_of(taken))
                if is_refused(state, after, is_turn, part, run.resolution):
                    return state, kept(cache), near, INVALID, time_at(substep, 0.0)
            if divides and (status == TOO_LONG or longest < 1.0 or (has_switches and not is_aimed)):
                shortened = np.int32(shortened + 1)
                if shortened > MOST_SUBSTEPS + _SPARE_CUTS + 4 * faces.length + run.times.length:
                    return state, kept(cache), near, INVALID, time_at(substep, 0.0)
                if status == TOO_LONG:
                    longest = value_of(taken)
                    is_divided, is_aimed = True, False
                    shortest = 0.0
                    continue
                if shortened % _RETRY_EVERY == 0:
                    longest = min(1.0, _GROWTH * longest)
            still_lost = lost
            if carries and fraction < 1.0 and status == 0 and not is_aimed:
                after, still_lost = carried(state, after, constants, cast(fraction), lost)
            if (has_stops or splits_steps) and status != 0:
                after, path = coast(state, after, path, constants, substep)
            if splits_steps:
                stretch = min(_STRETCH, rest / fraction) if is_aimed else 1.0
                far = add_scaled(after.x, cast(stretch - 1.0), subtract(after.x, state.x))
                near = nearby(faces, near, state.x, far)
            if may_miss_switches and status == 0 and taken > 0.0:
                move = Move(state, after, path, Substep(t, run.clock.dt, done, taken))
                met = switch_on_path(move, constants, run.switches)[0]
                instant = 2.0 * OVERLAP * (abs(t / run.clock.dt) + 1.0) / taken
                passed = min(1.0, met + beyond + instant)
                beyond = 2.0 * beyond if met < beyond else _BEYOND_A_SWITCH
                if met <= 1.0:  # even at its end, since the rates there may be the near side's
                    after = interpolate(state, after, path, constants, taken, passed)
                    path = part_of(path, passed)
                    taken *= passed
            if is_cut:
                cut: Real = first_cut(faces, near, state.x, far) if cuts_left > 0 else MISS
                if has_slopes and cut > ONE and cuts_left > 0 and fraction > 0.0:
                    stretch += rounding_along(faces, state.x, after.x)
                    far = add_scaled(after.x, stretch - 1.0, subtract(after.x, state.x))
                    near = nearby(faces, near, state.x, far)
                    cut = first_cut(faces, near, state.x, far)
                    is_aimed |= cut <= ONE
                if on_face < cut <= ONE and status == 0 and is_off_chord(state, after, cut * stretch):
                    longest = value_of(fraction) * share_on_chord(cut * stretch)
                    is_aimed = False
                    shortest = 0.0
                    continue
                cuts_left = np.int32(cuts_left - (1 if cut <= ONE and not is_aimed else 0))
                if has_switches:
                    duration = stretch * fraction * run.clock.dt
                    cut = min(cut, first_switch(state.x, far, time_at(substep, 0.0), duration, run))
                if cut <= ONE and not is_aimed:
                    fraction = min(fraction, max(cut * fraction, shortest))
                    is_aimed = True
                    aims = np.int32(1)
                    if fraction > 0.0:
                        continue
                if cut <= ONE and aims < _MOST_AIMS and abs(cut * stretch - 1.0) > near_miss:  # noqa: SIM102
                    if cut * stretch * fraction > shortest:
                        fraction = min(rest, cut * stretch * fraction)
                        aims = np.int32(aims + 1)
                        continue
                if is_aimed:
                    # From rest the path is no chord, and a substep falls far short. So double it.
                    shortest = 0.0 if cut <= ONE else 2.0 * fraction
                    if cut <= ONE and status == 0:
                        after = interpolate(state, after, path, constants, taken, cast(cut * stretch))
                        taken *= cut * stretch

            move = Move(state, after, path, Substep(t, run.clock.dt, done, taken))
            along, stop = first_stop(move, constants, run.surfaces)
            is_stopped = along <= ONE
            if has_stops and is_stopped:
                if is_off_chord(state, after, along):
                    longest = value_of(taken) * share_on_chord(along)
                    is_aimed = False
                    continue
                state, path, cache = land(move, constants, kept(cache), field, along)
            elif status != 0:
                return state, kept(cache), near, status, time_at(substep, 0.0)
            if splits_steps:
                move = Move(move.before, after, path, move.substep)
                record_crossings(move, constants, along if is_stopped else ONE, near, i, run)
            if is_stopped:
                return state, kept(cache), near, stop, time_at(move.substep, along)
            if has_faces:
                after = refracted(state.x, after, constants, faces, near, time_at(move.substep, 1.0))
            state, lost = after, still_lost
            if not (splits_steps or follows_time or divides):
                break
            reached = done + taken
            done = end if taken >= end - done else reached
            if has_slopes:
                is_owed = cut <= ONE and done >= end and fraction > 0.0
                done = end + (reached - value_of(reached)) if is_owed else done
            is_aimed = False
        return state, kept(cache), near, 0, 0.0

    return step


def _switch_finder(surfaces: SurfaceTest, switches: SurfaceTest, numbers: Numbers) -> Callable[..., Real]:
    first_met = surfaces.first_met
    first_switch = switches.first_met
    cast = rounding_to(numbers.state)
    short_of = 1.0 - _NEAR_MISS[numbers.geometry]

    @jitable
    def find(a: Vec, b: Vec, t: float, dt: float, run: Any) -> Real:
        """The fraction at which a chord has just passed a jump. A function's table may end at a stop."""
        stop = first_met(a, b, t, dt, run.surfaces)[0]
        reach = cast(short_of * stop if stop <= ONE else 1.0)
        end = add_scaled(a, reach, subtract(b, a)) if stop <= ONE else b
        fraction = first_switch(a, end, t, reach * dt, run.switches)[0]
        return reach * fraction if fraction <= ONE else cast(MISS)

    return find


def _refraction(refract: Any, factor: Any) -> Callable[..., Any]:
    if refract is None:
        return jitable(lambda start, state, constants, faces, near, t: state)

    @jitable
    def refracted(start: Vec, state: Any, constants: Any, faces: FaceTable, near: Nearby, t: Any) -> Any:
        """The state with the kicks of the solenoids' edges that it has passed since `start`."""
        for k in range(count_of(faces, near)):
            face = row_of(faces, near, k)
            if vanishes(face.solenoid):
                continue
            before: Real = height_over(face, start)
            now = height_over(face, state.x)
            if (before > ZERO) != (now > ZERO) and is_on(face, start, state.x, before / (before - now)):
                B = face.solenoid if now > ZERO else -face.solenoid
                arm = cross(face.direction, subtract(state.x, face.point))
                jump = scale(HALF * B * factor(face.shape, arm, t), arm)
                state = refract(state, constants, jump, face.direction, now)
        return state

    return refracted
