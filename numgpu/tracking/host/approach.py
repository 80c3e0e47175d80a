"""Watch the particles that are on their way to a plane, and find any that will never reach it."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from numgpu import collective
from numgpu.errors import AccuracyError
from numgpu.numbers.by_setting import call_where, maximum, whole
from numgpu.numbers.roles import plain
from numgpu.particles import Particles, columns_of
from numgpu.particles.columns import PHASE_SPACE, UNBORN, BirthTimes, birth_time
from numgpu.physics.jitable import jitable
from numgpu.physics.kinematics import inverse_gamma
from numgpu.physics.primitives import C, dot, sqrt
from numgpu.runtime.access import Vectors, load
from numgpu.runtime.kernels import Reduction
from numgpu.runtime.records import Pointer, f8, i1, signature_of
from numgpu.surfaces.first_met import ARRIVED
from numgpu.surfaces.stops import Plane

DETOURS = 10
"""A particle may fly so many times the size of the job before it has to come nearer."""
_LEAST_GAIN = 0.01
"""Of its distance, in a leg that is at least as long as all before it."""
_WAITS = 1000
"""One at rest may stay so for so many times the time that light takes through the job."""
LONGEST = 1e9
"""In s."""
_ROUNDINGS = 64
"""More than `starts` moves a particle off a face."""
_COUNT, _DISTANCE, _SPEED, _STALLED = range(4)


class Approach(NamedTuple):
    """`distances` are those at the last look, and are renewed. `size` is the job's, in m.

    A particle arrives where it is if it is within `rounding` of the plane, as a part of its coordinates and
    of `flown`, the way in m that has brought it there. A negative `rounding` lets none arrive.
    """

    position: Vectors
    momentum: Vectors
    status: Pointer[i1]
    stop_time: Pointer[f8]
    births: BirthTimes
    distances: Pointer[f8]
    normal: tuple[f8, f8, f8]
    offset: f8
    start: f8
    now: f8
    size: f8
    rounding: f8
    flown: f8


@jitable
def _start(state: Pointer) -> None:
    state[_COUNT] = 0.0
    state[_DISTANCE] = 0.0
    state[_SPEED] = 0.0
    state[_STALLED] = -1.0


@jitable
def _add(state: Pointer, i: int, args: Approach) -> None:
    status = args.status[i]
    if status != 0 and status != UNBORN:
        return
    u = load(args.momentum, i)
    speed = C * sqrt(dot(u, u)) * inverse_gamma(u)
    x, normal = load(args.position, i), args.normal
    distance = abs(dot(x, normal) - args.offset)
    extent = abs(x[0] * normal[0]) + abs(x[1] * normal[1]) + abs(x[2] * normal[2]) + args.flown
    if args.rounding > 0.0 and distance <= args.rounding * extent and distance + speed < math.inf:
        args.status[i] = ARRIVED
        args.stop_time[i] = max(args.start, birth_time(args.births, i))
        return
    flown = args.now - max(args.start, birth_time(args.births, i))
    has_had_time = flown * (speed if speed > 0.0 else C / (_WAITS / DETOURS)) > DETOURS * args.size
    is_stalled = has_had_time and not distance < (1.0 - _LEAST_GAIN) * args.distances[i]
    if is_stalled or flown > LONGEST:
        state[_STALLED] = max(state[_STALLED], float(i))
    args.distances[i] = distance
    state[_COUNT] += 1.0
    if distance + speed < math.inf:
        state[_DISTANCE] = max(state[_DISTANCE], distance)
        state[_SPEED] = max(state[_SPEED], speed)


@jitable
def _merge(state: Pointer, other: Pointer) -> None:
    state[_COUNT] += other[_COUNT]
    for k in range(_DISTANCE, _STALLED + 1):
        state[k] = max(state[k], other[k])


@functools.cache
def approach_kernel(real: str) -> Reduction:
    return Reduction(f"approach_{real}", signature_of(Approach, plain(real)), "f8", 4, _start, _add, _merge)


class Watch:
    """Over all ranks, `count` particles are on their way, from at most `distance` at no more than `speed`."""

    def __init__(self, p: Particles, plane: Plane, comm: Any) -> None:
        self._p = p
        self._plane = plane
        self._comm = comm
        self._start = p.time
        columns = columns_of(p)
        self._distances = collective.together(comm, lambda: columns.device.new(columns.n, np.float64))
        self.look(math.inf)

    def admit(self, way: float) -> int:
        """Let those that start on the plane arrive, and count those of this rank. `way` is `flown`."""
        self.look(math.inf)
        before = self._count_here
        self.look(math.inf, _ROUNDINGS * float(np.finfo(self._p.dtype).eps), way)
        return before - self._count_here

    def look(self, size: float, rounding: float = -1.0, flown: float = 0.0) -> None:
        """Raise if a particle has had its time in a job of this size, and has come no nearer."""
        ranks = collective.from_all(self._comm, lambda: self._on_this_rank(size, rounding, flown))
        self.count = whole(sum(found[_COUNT] for found in ranks))
        self.distance = functools.reduce(maximum, [found[_DISTANCE] for found in ranks])
        self.speed = functools.reduce(maximum, [found[_SPEED] for found in ranks])

    def _on_this_rank(self, size: float, rounding: float, flown: float) -> list[float]:
        columns = columns_of(self._p)
        normal = self._plane.normal
        state = columns.position, columns.momentum, columns["status"], columns["stop_time"]
        place = self._distances, normal, dot(normal, self._plane.point)
        args = Approach(*state, columns.birth_times, *place, self._start, self._p.time, size, rounding, flown)
        found = columns.device.reduce(approach_kernel(columns.real), columns.n, args).tolist()
        self._count_here = whole(found[_COUNT])
        job = self._p, self._plane, self._start
        call_where(found[_STALLED] >= 0, _refuse_stalled, *job, whole(found[_STALLED]), self._count_here)
        return found


def _refuse_stalled(p: Particles, plane: Plane, start: float, i: int, count: int) -> None:
    x, u = np.array([getattr(p, name)[i] for name in PHASE_SPACE], float).reshape(2, 3)
    height = (x - plane.point) @ plane.normal
    if not u.any():
        why = "is at rest, and no force moves it"
    elif height * (u @ plane.normal) > 0:
        why = "flies away from it: it started beyond it, or a field has turned it back or traps it"
    else:
        why = "comes no nearer: a field traps it, or it flies along the plane"
    place = ", ".join(f"{part + 0.0:.4g}" for part in x)
    raise AccuracyError(
        f"after {p.time - start:.3g} s, {count:,} particle(s) have not reached {plane!r}. The one with the "
        f"id {p.id[i]}, at ({place}) m, {why}. Add a stop that ends such particles, such as a Plane behind a "
        "cathode, or pass duration= for as long as they need. p is as it was"
    )
