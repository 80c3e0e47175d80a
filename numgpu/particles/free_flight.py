"""Straight flight: `Particles.drift_to`."""

from __future__ import annotations

import functools
from typing import NamedTuple

from numgpu.particles.columns import UNBORN, BirthTimes, Columns, TimeOffsets, birth_time, time_offset
from numgpu.particles.declarations import TIME_OFFSET
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, add_scaled
from numgpu.runtime.access import Vectors, load, store
from numgpu.runtime.kernels import Loop
from numgpu.runtime.records import Pointer, f8, i1, signature_of


def drift_to(columns: Columns, time: float) -> None:
    columns.vary_with(time)
    columns.require_writable()
    move(columns, columns.position, time)
    columns.time.set(time)
    columns.remove(TIME_OFFSET.name)


def move(columns: Columns, position: Vectors, time: float) -> None:
    """Advance `position`, which is the particles' own or a copy. With births, the statuses change too."""
    args = Drift(
        position,
        columns.momentum,
        columns["status"],
        columns.time_offsets,
        columns.birth_times,
        columns.time.get(),
        time,
    )
    columns.device.foreach(drift(columns.real), columns.n, args)


class Drift(NamedTuple):
    """Each particle flies from its own time to `end`, for as much of the way as it exists."""

    position: Vectors
    momentum: Vectors
    status: Pointer[i1]
    offsets: TimeOffsets
    births: BirthTimes
    start: f8
    end: f8


@jitable
def _drift(i: int, args: Drift) -> None:
    status = args.status[i]
    if status == 0 or (status == UNBORN and args.births.given):
        birth = birth_time(args.births, i)
        start = args.start if status == 0 else birth
        flight = (max(args.end, birth) - start) - time_offset(args.offsets, i)
        u = load(args.momentum, i)
        store(args.position, i, add_scaled(load(args.position, i), C * flight * inverse_gamma(u), u))
        if args.births.given:
            args.status[i] = UNBORN if birth > args.end else 0


@functools.cache
def drift(real: str) -> Loop:
    return Loop(f"drift_{real}", signature_of(Drift, real=real), _drift)
