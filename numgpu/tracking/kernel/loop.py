"""The tracking kernel: each particle's steps, with its recorded rows and its status."""

from __future__ import annotations

import functools
import math

from numgpu.fields.sampler import is_costly
from numgpu.numbers.dual import slope_count
from numgpu.particles.columns import UNBORN
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import is_non_finite
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Signature, signature_of
from numgpu.runtime.teams import wait_for_team
from numgpu.runtime.user_code.program import sites_of
from numgpu.surfaces.first_met import NON_FINITE
from numgpu.tracking.events.substeps import SMALL_CACHE
from numgpu.tracking.integrators.integrator import time_of
from numgpu.tracking.kernel.arguments import Span, Tracking, TrackingLaunch, Variant, particle_of
from numgpu.tracking.kernel.in_blocks import InBlock, in_block
from numgpu.tracking.kernel.lanes import in_lanes, one_by_one
from numgpu.tracking.kernel.steps import stepping
from numgpu.tracking.recorders.orbit_rows import column_of, write_row
from numgpu.tracking.recorders.statistics import write_snapshot


def run_signature(variant: Variant) -> Signature:
    integrator = variant.integrator
    field = integrator.sampler.signature
    parts = {
        "field": signature_of(InBlock, field=field) if variant.in_blocks else field,
        "surfaces": variant.surfaces.signature,
        "switches": variant.switches.signature,
    }
    return signature_of(Tracking, integrator.numbers, columns=integrator.columns, **parts)


@functools.cache
def tracking_kernel(variant: Variant) -> Loop:
    integrator, surfaces = variant.integrator, variant.surfaces
    splits_steps = variant.splits_steps
    steps = stepping(variant)
    sampler = integrator.sampler
    load = integrator.load
    store = integrator.store
    recorded = integrator.recorded
    load_constants = integrator.load_constants
    empty_cache = sampler.empty_cache
    may_raise = bool(sites_of(sampler.users + surfaces.users + variant.switches.users))
    in_teams = is_costly(sampler)

    @jitable
    def is_live(status: int) -> bool:
        return status == 0 or (splits_steps and status == UNBORN)

    @jitable
    def track_particle(i: int, run: Tracking, span: Span) -> None:
        column = column_of(run.orbits, run.ids, i)
        is_recorded = column >= 0 or run.snapshots.rows > 0
        status_before = run.status[i]
        if not is_live(status_before) and not is_recorded:
            return

        state = load(run.columns, i)
        constants = load_constants(run.columns, i, run.clock)
        if in_teams:
            wait_for_team()
        cache = empty_cache()
        status = int(status_before)
        if is_live(status) and is_non_finite(state.x, state.u):
            status = NON_FINITE
        stop_time = time_of(run.clock, span.first)
        if may_raise and is_live(status_before):  # what stays if a user's function fails
            run.status[i] = NON_FINITE
            run.stop_time[i] = stop_time
        step = span.first
        row = span.row
        while True:
            if step == row * run.every:
                if column >= 0:
                    write_row(run.orbits, row, column, recorded(state))
                if run.snapshots.rows > 0 and step > span.first:
                    write_snapshot(run.snapshots, row, i, recorded(state), status)
                row += 1
            if step == span.last or (not is_live(status) and not is_recorded):
                break
            pause = min(span.last, row * run.every)
            if is_live(status):
                state, cache, status, stop_time = steps(state, constants, cache, status, step, pause, i, run)
            step = pause

        if in_teams:
            wait_for_team()
        if is_live(status_before):
            store(run.columns, i, state)
            if status != status_before or may_raise:
                run.status[i] = status
                run.stop_time[i] = math.nan if is_live(status) else stop_time

    @jitable
    def track_in_block(i: int, run: Tracking, span: Span) -> None:
        own, part = in_block(i, run, span)
        track_particle(i, own, part)

    track = track_in_block if variant.in_blocks else track_particle
    # The rare step in substeps would take 176 registers, and leave room for too few threads.
    is_light = not integrator.adaptive and sampler.cache_size <= SMALL_CACHE
    is_capped = is_light and (splits_steps or variant.in_blocks)
    is_plain = not slope_count(integrator.numbers.state)  # slopes need all registers, and have no lanes
    kind = f"{'_split' * splits_steps}_{integrator.numbers.state}"
    simd = None
    if integrator.stages and is_plain:
        has_lanes = not variant.in_blocks
        simd = in_lanes(variant, track, may_raise) if has_lanes else one_by_one(track) if may_raise else None
    return Loop(
        f"track_{sampler.name}_{integrator.name}{kind}",
        signature_of(TrackingLaunch, run=run_signature(variant)),
        jitable(lambda thread, args: track(particle_of(args.order, thread), args.run, args.span)),
        threads=128,
        max_registers=(integrator.max_registers or (128 if is_capped else None)) if is_plain else None,
        is_step=True,
        in_teams=in_teams,
        simd=simd,
        may_raise=may_raise,
    )
