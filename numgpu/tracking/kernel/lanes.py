"""Tracking on the CPU: many particles take each step together, one in each lane of a vector.

One particle's step is a single chain of loads, roots and divisions, each waiting for the last, which leaves a
core mostly idle. Only steps that meet nothing are taken here; any other is left to the scalar loop. The Loop
must not be `fused`: then both round alike, and no bit depends on which of them took a step.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from numgpu.fields.sampler import every_part
from numgpu.physics.crossings import within
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import is_non_finite
from numgpu.physics.primitives import Vec, is_zero
from numgpu.runtime.cpu.lanes import lanes_of
from numgpu.runtime.kernels import SimdLoop
from numgpu.runtime.records import Pointer, scalar_type, signature_of
from numgpu.surfaces.face_search import clear_box, found_by_bisection, nearby
from numgpu.surfaces.face_table import Region
from numgpu.surfaces.first_met import NO_SURFACES
from numgpu.tracking.events.substeps import SMALL_CACHE
from numgpu.tracking.events.times import undivided_steps
from numgpu.tracking.integrators.integrator import TOO_LONG, time_of
from numgpu.tracking.kernel.arguments import Span, Tracking, TrackingLaunch, Variant, particle_of
from numgpu.tracking.kernel.steps import acceptance
from numgpu.tracking.recorders.orbit_rows import column_of

LANES, LANES_ON_A_MAP = 136, 32
"""Whole vectors. Many hide the wait for the last of them, and few keep their cells of a map in the cache."""
_FEWEST = 4
"""With fewer particles left, the scalar loop is quicker."""
# The integers' scratch: each lane's thread, particle and failure, and each thread's first step alone.
_THREAD, _PARTICLE, _FAILURE, _RESUME, _INTEGERS = (LANES * k for k in range(5))


def in_lanes(variant: Variant, track: Callable[..., None], may_raise: bool) -> SimdLoop:
    """The vector form of `track(i, run, span)`, for an integrator that has stages."""
    integrator, surfaces = variant.integrator, variant.surfaces
    splits_steps, follows_time = variant.splits_steps, variant.follows_time
    has_stops = surfaces is not NO_SURFACES or variant.switches is not NO_SURFACES
    assert integrator.stages
    state, constants, probe, finish = integrator.stages
    is_on_map = any(
        part.max_registers or part.cache_size > SMALL_CACHE for part in every_part(integrator.sampler)
    )
    lanes = LANES_ON_A_MAP if is_on_map else LANES
    real = integrator.numbers.state
    vector = (real,) * 3
    records = state, constants, signature_of(Region, integrator.numbers), state, (vector, vector)
    of_state, of_constants, of_box, of_spare, of_field = lanes_of(records, lanes)
    get_state, put_state, _ = of_state
    get_constants, put_constants, _ = of_constants
    get_box, put_box, carried = of_box
    get_spare, put_spare, _ = of_spare
    get_field, put_field, reals_size = of_field
    load = integrator.load
    store = integrator.store
    load_constants = integrator.load_constants
    sample = integrator.sampler.sample
    empty_cache = integrator.sampler.empty_cache
    meets_nothing, accept = acceptance(variant)
    zero = (scalar_type(real)(0),) * 3
    nowhere = (scalar_type(real)(np.nan),) * 3

    @jitable
    def find_box(reals: Pointer, lane: int, x: Vec, run: Tracking) -> None:
        """Reuse the previous lane's box if it contains x. A box that does not contain x is kept empty."""
        if splits_steps:
            box = get_box(reals, lane - 1) if lane > 0 else Region(nowhere, nowhere)
            if not within(x, box.low, box.high):
                box = clear_box(run.faces, nearby(run.faces, found_by_bisection(run.faces, x), x, x), x)
            put_box(reals, lane, box if within(x, box.low, box.high) else Region(nowhere, nowhere))

    @jitable
    def fill_lanes(begin: int, end: int, args: Any, run: Tracking, reals: Pointer, integers: Pointer) -> int:
        """Take the particles that are moving, finite and not recorded."""
        count = 0
        if run.births.given and run.clock.dt < 0:  # any step may be the one before a birth
            return count
        if follows_time and run.times.longest < 1.0:  # every step is divided
            return count
        for thread in range(begin, end):
            i = particle_of(args.order, thread)
            state = load(run.columns, i)
            if (
                run.status[i] == 0
                and column_of(run.orbits, run.ids, i) < 0
                and not is_non_finite(state.x, state.u)
            ):
                put_state(reals, count, state)
                put_constants(reals, count, load_constants(run.columns, i, run.clock))
                find_box(reals, count, state.x, run)
                integers[_THREAD + count] = thread
                integers[_PARTICLE + count] = i
                count += 1
        return count

    @jitable
    def finish_all(
        reals: Pointer, integers: Pointer, count: int, step: int, has_E: bool, run: Tracking
    ) -> int:
        """Without stops this accepts the steps too, which saves two passes.

        A failed step is stored and then undone, since AMD's cores are slow to store some lanes alone.
        """
        t = time_of(run.clock, step)
        failures = 0
        for lane in range(count):
            state, constants = get_state(reals, lane), get_constants(reals, lane)
            E, B = get_field(reals, lane)
            after, failure = finish(state, constants, E if has_E else zero, B)
            if has_stops:
                put_spare(reals, lane, after)
            else:
                failure = 0 if meets_nothing(state.x, after.x, failure, get_box(reals, lane), t, run) else 1
                i = integers[_PARTICLE + lane]
                put_spare(reals, lane, state)
                put_state(reals, lane, after if failure else accept(after, constants, step, i, run))
                failures += failure
            integers[_FAILURE + lane] = failure
        for lane in range(count if failures else 0):
            if integers[_FAILURE + lane]:
                put_state(reals, lane, get_spare(reals, lane))
        return failures

    @jitable
    def try_step(reals: Pointer, integers: Pointer, count: int, step: int, run: Tracking) -> int:
        """Step the lanes that meet nothing, leave a failure in the others, and give 1 more than their number.

        The field and any stops have loops of their own, so that if they are scalar the rest is not.
        """
        t = time_of(run.clock, step)
        if follows_time and undivided_steps(run.times, t, run.clock.dt) == 0:
            for lane in range(count):
                integers[_FAILURE + lane] = TOO_LONG
            return 1 + count
        has_E = False
        for lane in range(count):
            x = probe(get_state(reals, lane), get_constants(reals, lane))
            E, B, _ = sample(x, t + 0.5 * run.clock.dt, run.field, empty_cache())
            put_field(reals, lane, (E, B))
            has_E |= not is_zero(E)
        if has_E:
            failures = finish_all(reals, integers, count, step, True, run)
        else:
            failures = finish_all(reals, integers, count, step, False, run)
        if has_stops:
            for lane in range(count):
                a, b, box = get_state(reals, lane).x, get_spare(reals, lane).x, get_box(reals, lane)
                failure = 0 if meets_nothing(a, b, integers[_FAILURE + lane], box, t, run) else 1
                integers[_FAILURE + lane] = failure
                failures += failure
            for lane in range(count):
                if failures == 0 or integers[_FAILURE + lane] == 0:
                    i = integers[_PARTICLE + lane]
                    put_state(
                        reals, lane, accept(get_spare(reals, lane), get_constants(reals, lane), step, i, run)
                    )
        return 1 + failures

    step_together, step_alone = try_step, track
    if may_raise:  # the lanes then go to the scalar loop, where the function fails again and is left
        from numgpu.runtime.user_code.guards import or_false

        step_together, step_alone = or_false(try_step, 5), or_false(track, 3)

    @jitable
    def run_lanes(begin: int, end: int, args: TrackingLaunch, reals: Pointer, integers: Pointer) -> None:
        run = args.run
        span = args.span
        no_row = span.last // run.every + 1
        for thread in range(begin, end):
            integers[_RESUME + thread - begin] = span.first
        count = fill_lanes(begin, end, args, run, reals, integers)
        step = span.first
        while count >= _FEWEST and step < span.last:
            outcome = step_together(reals, integers, count, step, run)
            if outcome == 0:
                break
            for lane in range(count - 1 if outcome > 1 else -1, -1, -1):
                if integers[_FAILURE + lane] == 0:
                    continue
                i = integers[_PARTICLE + lane]
                store(run.columns, i, get_state(reals, lane))
                step_alone(i, args.run, Span(step, step + 1, no_row))
                if run.status[i] == 0:
                    put_state(reals, lane, load(run.columns, i))
                    find_box(reals, lane, get_state(reals, lane).x, run)
                    continue
                count -= 1  # the last lane fills the gap
                integers[_THREAD + lane] = integers[_THREAD + count]
                integers[_PARTICLE + lane] = integers[_PARTICLE + count]
                for at in range(0, carried, lanes):
                    reals[at + lane] = reals[at + count]
            step += 1

        for lane in range(count):
            store(run.columns, integers[_PARTICLE + lane], get_state(reals, lane))
            integers[_RESUME + integers[_THREAD + lane] - begin] = step
        for thread in range(begin, end):
            step = integers[_RESUME + thread - begin]
            if step == span.first or step < span.last:
                rest = Span(step, span.last, span.row if step == span.first else no_row)
                step_alone(particle_of(args.order, thread), args.run, rest)

    return SimdLoop(run_lanes, lanes, (real, reals_size), ("i8", _INTEGERS))


def one_by_one(track: Callable[..., None]) -> SimdLoop:
    """Without vectors, but so that a function that fails ends only its own particle."""
    from numgpu.runtime.user_code.guards import or_false

    step_alone = or_false(track, 3)

    @jitable
    def run(begin: int, end: int, args: TrackingLaunch, reals: Pointer, integers: Pointer) -> None:
        step_alone(particle_of(args.order, begin), args.run, args.span)

    return SimdLoop(run, 1, ("f8", 1), ("i8", 1))
