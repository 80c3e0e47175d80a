"""Beams at a fixed position, whose particles each have their own time."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu import checks, collective
from numgpu.numbers.by_setting import each_setting, where
from numgpu.ops import select
from numgpu.particles import births
from numgpu.particles.declarations import BIRTH_TIME, TIME_OFFSET
from numgpu.particles.ensemble import E, any_columns_of, particles_at, remove_stopped
from numgpu.physics.jitable import jitable
from numgpu.runtime.arrays import View, view
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, f8, real, signature_of

_WIDTH = 4


class OwnTimes(NamedTuple):
    """The sums of 1, t, |w| and |w|·t, over the particles whose time is finite."""

    times: Pointer[f8]
    weights: Pointer[real]


@jitable
def _start(state: Pointer) -> None:
    for k in range(_WIDTH):
        state[k] = 0.0


@jitable
def _add(state: Pointer, i: int, args: OwnTimes) -> None:
    is_known = abs(args.times[i]) < math.inf
    time = args.times[i] if is_known else 0.0
    weight: Any = abs(np.float64(args.weights[i]))
    weight = weight if is_known & (weight < math.inf) else 0.0
    state[0] += 1.0 if is_known else 0.0
    state[1] += time
    state[2] += weight
    state[3] += weight * time


@jitable
def _merge(state: Pointer, other: Pointer) -> None:
    for k in range(_WIDTH):
        state[k] += other[k]


@functools.cache
def own_times_kernel(real: str) -> Reduction:
    signature = signature_of(OwnTimes, real=real)
    return Reduction(f"own_times_{real}", signature, "f8", _WIDTH, _start, _add, _merge, unroll=4)


def at_own_times(beam: E, times: View, comm: Any) -> E:
    """Set the particles moving, each at its time in s. That array becomes their `time_offset`.

    `time` becomes the weighted mean over all ranks. With no particle on any rank, it stays.
    """
    columns = any_columns_of(beam)
    args = OwnTimes(times, columns["weight"])
    ranks = collective.from_all(
        comm, lambda: columns.device.reduce(own_times_kernel(columns.real), columns.n, args)
    )
    count, total, weight, weighted = sum(ranks[1:], ranks[0]).tolist()
    mean = where(weight > 0, weighted, total) / where(weight > 0, weight, where(count > 0, count, 1.0))
    columns.remove(BIRTH_TIME.name)
    columns.time.set(where(count > 0, mean, beam.time))
    offsets = times.owner
    offsets -= beam.time
    columns.update({TIME_OFFSET.name: view(offsets, TIME_OFFSET.name)})
    beam.status = 0
    beam.stop_time = np.nan
    return beam


def at_stop_times(beam: E, comm: Any) -> E:
    columns = any_columns_of(beam)
    return at_own_times(beam, columns.device.holding_copy(columns["stop_time"], np.float64), comm)


def ended_by(p: E, stop: int | None, comm: Any) -> E:
    """A copy of the particles that a stop ended, moving again and each at its stop time."""

    def selected() -> E:
        status = any_columns_of(p)["status"].owner
        if stop is not None and checks.count("stop", stop) >= np.iinfo(np.int8).max:
            raise ValueError(f"stop is a place in the run's list of stops, from 0 to 126, not {stop}")
        return particles_at(p, select.true_indices(view(status > 0 if stop is None else status == stop + 1)))

    beam = collective.together(comm, selected)
    collective.require_same(comm, lambda: {"stop": stop})
    return at_stop_times(beam, comm)


def as_born(p: E, comm: Any) -> E:
    """A copy of the particles that have not stopped, each at its birth time."""
    collective.together(comm, lambda: _require_waiting(p))
    beam = collective.together(comm, lambda: remove_stopped(p))
    return at_own_times(beam, any_columns_of(beam)[BIRTH_TIME.name], comm)


@each_setting
def _require_waiting(p: E) -> None:
    columns = any_columns_of(p)
    if not columns.has_births:
        raise ValueError("these particles have no birth_time: use them as they are")
    if not births.all_waiting(columns):
        raise ValueError(
            "some of these particles have left their places of birth: call at_birth() before the run, "
            "or on those that still wait, as in p[p.status == -4].at_birth()"
        )
